import errno
import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import seedcube
from seedcube import SeedcubeError
from seedcube.workflows.runs import Run


@pytest.fixture(scope="module")
def run(spectra_csv, tmp_path_factory):
    return seedcube.train(spectra_csv, model="lda", out=tmp_path_factory.mktemp("run"))


def test_a_run_holds_the_designed_files(run):
    metrics = json.loads((run.out / "metrics.json").read_text())
    predictions = pd.read_csv(run.out / "predictions.csv")
    assert metrics["split"]["kind"] == "group"
    assert list(predictions.columns[:4]) == ["seed_id", "label", "predicted", "confidence"]
    assert predictions["seed_id"].is_monotonic_increasing
    assert metrics["test"]["accuracy"] == (predictions["label"] == predictions["predicted"]).mean() > 0.9
    assert "refitted on all 144 seeds" in run.report.read_text()


def test_the_model_file_runs_in_bare_onnx_runtime(run, spectra_csv):
    table = pd.read_csv(spectra_csv)
    session = onnxruntime.InferenceSession(run.model_file)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["seedcube"])["classes"]
    (probabilities,) = session.run(["probabilities"], {"spectra": table.iloc[:, 2:].to_numpy(np.float32)})
    assert (np.array(classes)[probabilities.argmax(axis=1)] == table["variety"]).mean() > 0.95


def test_a_run_gives_back_the_seeds_of_its_split(run):
    training, held_out = Run.open(run.out).seeds()
    assert held_out.table["seed_id"].tolist() == pd.read_csv(run.out / "predictions.csv", dtype=str)["seed_id"].tolist()
    assert not set(training.groups) & set(held_out.groups)


def test_its_config_repeats_a_run(run, tmp_path):
    again = seedcube.train(config=run.out / "config.yaml", out=tmp_path)
    assert again.metrics == run.metrics
    assert again.model_file.read_bytes() == run.model_file.read_bytes()


def test_a_finished_run_is_kept(run, spectra_csv):
    with pytest.raises(SeedcubeError, match="overwrite=true"):
        seedcube.train(spectra_csv, out=run.out)
    assert seedcube.train(resume=run.out).metrics == run.metrics


def test_labels_that_follow_only_the_scan_score_chance_and_the_gap_is_shown(make_seeds, tmp_path):
    seeds = make_seeds(classes=2, scans=15, seeds=8, bands=60, signal=0, drift=3)
    result = seedcube.train(seeds, model="knn", folds=5, out=tmp_path)
    assert result.accuracy < 0.7
    assert result.metrics["random_split"]["accuracy"] > 0.95
    assert "cannot tell the model from always guessing" in result.summary()


def test_one_scan_a_class_says_that_new_scans_were_not_tested(make_seeds, tmp_path):
    result = seedcube.train(make_seeds(scans=1, seeds=20), model="lda", out=tmp_path)
    assert not result.metrics["split"]["new_scans_tested"]
    assert "New scans were not tested" in result.summary()
    assert "New scans were not tested" in result.report.read_text()


def test_an_outside_set_is_never_trained_on(make_table, spectra_csv, tmp_path):
    def trained_with(seed):
        make_table(signal=4, seed=seed).to_csv(tmp_path / f"{seed}.csv", index=False)
        return seedcube.train(spectra_csv, test=tmp_path / f"{seed}.csv", model="lda", out=tmp_path / str(seed))

    first, second = trained_with(1), trained_with(2)
    assert first.metrics["split"]["kind"] == "outside"
    assert first.metrics["test"]["seeds"] == 144
    one, other = (seedcube.load_model(each.model_file).predict(spectra_csv) for each in (first, second))
    assert one["confidence"].tolist() == other["confidence"].tolist()


def test_scans_that_an_outside_set_repeats_are_not_trained_on(spectra_csv, tmp_path):
    pd.read_csv(spectra_csv).groupby("variety").head(5).to_csv(tmp_path / "some.csv", index=False)
    result = seedcube.train(spectra_csv, test=tmp_path / "some.csv", model="lda", out=tmp_path / "run")
    assert "36 seeds of data= were not trained on" in result.summary()
    with pytest.raises(SeedcubeError, match="repeats the seeds"):
        seedcube.train(spectra_csv, test=spectra_csv, model="lda", out=tmp_path / "same")


def test_a_run_that_met_a_full_disk_is_not_taken_for_whole_and_resumes(run, spectra_csv, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr("seedcube.workflows.train.write_page", full)
        seedcube.train(spectra_csv, model="lda", out=tmp_path)
    assert not (tmp_path / "model.onnx").exists()
    with pytest.raises(SeedcubeError, match="unfinished"):
        Run.open(tmp_path)
    with pytest.raises(SeedcubeError, match="differs"):
        seedcube.train(resume=tmp_path, seed=1)
    assert seedcube.train(resume=tmp_path).metrics == run.metrics


def test_of_two_runs_into_one_folder_one_finishes_and_one_is_refused(spectra_csv, tmp_path, pytestconfig):
    script = [sys.executable, pytestconfig.rootpath / "train.py", f"data={spectra_csv}", "model=lda", f"out={tmp_path}"]
    both = [subprocess.Popen([*script, f"seed={seed}"], stderr=subprocess.PIPE, text=True) for seed in (0, 1)]
    errors = [process.communicate()[1] for process in both]
    statuses = [process.returncode for process in both]
    assert sorted(statuses) == [0, 1]
    assert "another out=" in errors[statuses.index(1)]
    assert Run.open(tmp_path).config["seed"] == statuses.index(0)


def test_wheat_gets_the_figure_of_new_scans(real_data, tmp_path):
    options = {"model": "lda", "model.drift": 0, "label": "variety", "folds": 10}
    result = seedcube.train(real_data / "tables" / "wheat-scans.csv", out=tmp_path, **options)
    assert result.accuracy < 0.8
    assert result.metrics["random_split"]["accuracy"] > 0.97
    assert "10 held-out scans" in result.summary()
