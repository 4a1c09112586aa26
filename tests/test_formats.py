"""What a release stored must open in every later one. Never regenerate these simulated fixtures; add a folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seedcube
from seedcube.workflows.runs import Run

STORED = Path(__file__).parent / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def seeds():
    return seedcube.load_seeds(STORED / "seeds")


def test_a_seed_set_opens_whole(seeds):
    table, spectra = (pd.read_csv(STORED / "seeds" / name) for name in ("seeds.csv", "spectra.csv"))
    assert seeds.table["seed_id"].tolist() == table["seed_id"].tolist()
    assert seeds.labels.tolist() == ["variety_a"] * 8 + ["variety_b"] * 8
    assert seeds.wavelengths.tolist() == [400, 520, 640, 760, 880, 1000]
    assert np.allclose(seeds.spectra, spectra.iloc[:, 1:], atol=1e-6)
    pixels = [values[:, mask] for values, mask in seeds.patches(range(6))]
    assert [each.shape[1] for each in pixels] == table["area"].tolist()
    assert np.allclose([each.mean(axis=1) for each in pixels], seeds.spectra, atol=1e-4)
    assert np.allclose([np.median(each, axis=1) for each in pixels], seeds.quantiles[:, 2], atol=1e-3)


@pytest.mark.parametrize("name", ["auto", "network"])
def test_a_run_gives_its_stored_predictions(name, seeds):
    run = Run.open(STORED / name)
    stored = pd.read_csv(run.folder / "predictions.csv")
    again = seedcube.load_model(run.evaluated_model_file)(run.seeds(STORED / "seeds")[1])
    assert again["predicted"].tolist() == stored["predicted"].tolist()
    assert np.allclose(again["confidence"], stored["confidence"], atol=5e-3)
    assert seedcube.load_model(run.folder).predict(seeds)["predicted"].tolist() == seeds.labels.tolist()


def test_runs_are_explained_exported_and_repeated(tmp_path):
    data = STORED / "seeds"
    explained = seedcube.explain([STORED / "network", STORED / "auto"], data=data, out=tmp_path / "why")
    stored = pd.read_csv(STORED / "network" / "attention.csv")
    assert np.allclose(explained.attention["network"].table["base"], stored["base"], atol=0.01)
    assert seedcube.export(STORED / "auto", data=data, out=tmp_path / "phone").mobile.after.accuracy == 1
    assert seedcube.train(data, config=STORED / "auto", out=tmp_path / "again").accuracy == 1


def test_a_model_file_alone_labels_seeds(seeds):
    first = seedcube.load_model(STORED / "lda.onnx")(seeds).iloc[0]
    assert (first["predicted"], first["unknown"]) == ("variety_a", False)
    assert [first["confidence"], first["novelty"]] == pytest.approx([0.8184, 0.089], abs=1e-3)


@pytest.mark.parametrize(("name", "opener"), [("seeds", seedcube.load_seeds), ("auto", Run.open)])
def test_a_newer_format_asks_for_an_upgrade(name, opener, tmp_path):
    manifest = shutil.copytree(STORED / name, tmp_path / name) / "seedcube.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    with pytest.raises(seedcube.SeedcubeError, match="Upgrade Seedcube"):
        opener(manifest.parent)
