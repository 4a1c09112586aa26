from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))


@pytest.mark.parametrize(
    ("path", "printed"),
    list(zip(NOTEBOOKS, ["180 seeds from 6 scans", "8 pipelines", "Purity of variety_a"], strict=True)),
    ids=[path.stem for path in NOTEBOOKS],
)
def test_a_notebook_runs(path, printed, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600, startup_timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert printed in "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
