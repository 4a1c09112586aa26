import pandas as pd
import pytest

from seedcube.workflows.runs import Run
from seedcube.workflows.sweep import sweep


@pytest.mark.parametrize(
    "launcher", [[], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]]
)
def test_a_sweep_ends_in_one_table(spectra_csv, tmp_path, launcher):
    out = tmp_path / "扫描 (1)"
    result = sweep([f"data={spectra_csv}", "model=lda", "seed=0,1", f"out={out}", *launcher])
    table = pd.read_csv(out / "results.csv")
    assert not result.failed
    assert table["seed"].tolist() == [0, 1]
    assert table["accuracy"].tolist() == pytest.approx(
        [Run.open(out / run).metrics["test"]["accuracy"] for run in "01"]
    )


def test_a_failed_job_spares_the_others_and_a_repeat_keeps_what_is_finished(spectra_csv, tmp_path):
    words = [f"data={spectra_csv}", "model=lda", "folds=1,2", f"out={tmp_path}"]
    result = sweep(words)
    assert result.failed
    assert "Run 0 failed: " in result.summary()
    finished = (tmp_path / "1" / "model.onnx").stat().st_mtime_ns
    (tmp_path / "results.csv").unlink()
    assert sweep(words).table["accuracy"][1] == result.table["accuracy"][1]
    assert (tmp_path / "1" / "model.onnx").stat().st_mtime_ns == finished
