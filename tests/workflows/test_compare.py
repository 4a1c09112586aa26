import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

import seedcube
from seedcube import SeedcubeError, SeedSet, compare
from seedcube.models.base import Model
from seedcube.reports.drawing import Canvas
from seedcube.reports.page import Picture
from seedcube.seeds.seedset import Patch, PatchList
from seedcube.simulate.trays import write_trays
from seedcube.workflows import compare_tasks
from seedcube.workflows.compare_pipelines import make_models, plan_pipelines
from seedcube.workflows.config import configure

OPTIONS = {"models": ["lda", "knn"], "grid": {"select": ["full", "spa"], "preprocess": ["snv", "d1"]}}
SHORTENED = {
    "flax": {"model.steps.cars.runs": 4},
    "rice": {"model.iterations": 1, "model.crows": 3},
    "peanut": {"model.epochs": 30},
    "hawthorn": {"model.epochs": 10, "model.n_estimators": 5},
    "maize": {"models": ["tree", "svm", "rf", "xgboost"], "grid": {"n_estimators": 5, "C": 1}},
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Three classes that overlap, in four scans each."""
    random, codes = np.random.default_rng(0), np.arange(120) % 3
    values = 0.5 + 0.01 * random.normal(size=(120, 24)) + 0.015 * (np.arange(24) // 4 == codes[:, None])
    names = pd.DataFrame({"variety": np.array(["<b>a", "b", "丙"])[codes], "scan": np.arange(120) % 12})
    path = tmp_path_factory.mktemp("table") / "spectra.csv"
    names.join(pd.DataFrame(values, columns=400 + 20 * np.arange(24))).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def finished(table):
    return compare(table, out=table.parent / "out", jobs=1, **OPTIONS)


@pytest.fixture(scope="module")
def shuffled(tmp_path_factory):
    """Simulated seeds with their pixels, under labels that mean nothing."""
    folder = tmp_path_factory.mktemp("trays")
    write_trays(folder, 3, 4, 12, wavelengths=(400, 1720), bands=40, lines=90, samples=120)
    seeds = seedcube.load_seeds(folder)
    labels = np.random.default_rng(0).permutation(seeds.labels)
    return replace(seeds, pixels=PatchList(list(seeds.patches()))).with_columns(label=labels)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`compare` without its pictures, which take most of a small comparison's time."""
    monkeypatch.setattr(Canvas, "picture", lambda _, caption: Picture(b"", "image/svg+xml", caption))
    return lambda data, out="out", **options: compare(data, out=tmp_path / out, **{"jobs": 1, **options})


@pytest.fixture
def fits(monkeypatch):
    """Every fit, as the model and its seeds."""
    made, fit = [], Model.fit
    monkeypatch.setattr(Model, "fit", lambda model, seeds, how: made.append((model, seeds)) or fit(model, seeds, how))
    return made


def split_of(result):
    return json.loads((result.winner / "split.json").read_text())


def test_the_winner_leads_on_validation_seeds_and_is_an_ordinary_run(finished, table, tmp_path):
    results = finished.results
    best = results.iloc[0]
    assert results["validation_accuracy"].is_monotonic_decreasing
    assert not results["accuracy"].is_monotonic_decreasing
    assert results["winner"].tolist() == [True] + [False] * 7
    held = pd.read_csv(finished.winner / "predictions.csv")
    assert best["errors"] == (held["label"] != held["predicted"]).sum()
    assert best["f1"] == pytest.approx(f1_score(held["label"], held["predicted"], average="macro"))
    assert best["kappa"] == pytest.approx(cohen_kappa_score(held["label"], held["predicted"]))
    seedcube.predict(model=finished.winner, data=table, out=tmp_path / "lot")
    assert len(pd.read_csv(tmp_path / "lot/predictions.csv")) == 120
    again = seedcube.train(config=finished.winner, out=tmp_path / "again")
    assert again.accuracy == pytest.approx(best["accuracy"])


def test_the_report_shows_in_a_browser(finished, browser):
    page = browser.new_page(viewport={"width": 400, "height": 800})
    page.goto((finished.out / "report.html").as_uri())
    text = page.inner_text("body")
    for part in ("before and after", "Principal components", "SPA kept", "How often each band", "Confusion matrix"):
        assert part in text
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert page.locator("b").count() == 0


def test_every_pipeline_gets_the_same_splits_of_whole_scans(table, run, fits):
    result = run(table, **OPTIONS)
    seen = pd.Series([frozenset(seeds.table["seed_id"]) for _, seeds in fits[: 8 * 5]]).value_counts()
    assert seen.tolist() == [8] * 5  # the test, and four validation folds
    assert all(ids <= set(split_of(result)["train"]) and len(ids) % 10 == 0 for ids in seen.index)
    selectors = {model.features_.selectors[0] for model, _ in fits[: 8 * 5] if model.select == "spa"}
    assert len(selectors) == 2 * 5  # once for both models


@pytest.mark.parametrize(
    ("name", "count"), [("flax", 480), ("rice", 19), ("peanut", 7), ("hawthorn", 29), ("maize", 35)]
)
def test_each_recipe_plans_its_whole_comparison(name, count):
    assert len(make_models(plan_pipelines(configure("compare", experiment=name)))) == count


@pytest.mark.parametrize("name", SHORTENED)
def test_no_recipe_learns_from_its_test_seeds(name, shuffled, run, fits):
    """Shuffled labels score near chance, and other test seeds leave every fitted model as it was."""
    options = {"experiment": name, "validation_folds": 1, **SHORTENED[name]}
    first = run(shuffled, **options)
    count, accuracies = 2 * len(first.results), first.results["accuracy"]
    assert not first.failed
    assert abs(accuracies.mean() - 1 / 3) < 0.13
    assert accuracies.max() < 0.65
    before = fits[:count]
    fits.clear()

    tested = shuffled.table["seed_id"].isin(split_of(first)["test"]).to_numpy()
    spectra = np.where(tested[:, None], shuffled.spectra[:, ::-1] / 2, shuffled.spectra)
    patches = [
        Patch(patch.values[::-1] ** 2, patch.mask) if changed else patch
        for patch, changed in zip(shuffled.patches(), tested, strict=True)
    ]
    second = run(replace(shuffled, spectra=spectra, pixels=PatchList(patches)), "second", **options)
    probe = shuffled[:4]
    for (model, _), (other, _) in zip(before, fits[:count], strict=True):
        assert model.describe() == other.describe()
        assert np.array_equal(model.predict_proba(probe), other.predict_proba(probe))
    unchanged = ["pipeline", "validation_accuracy"]
    assert first.results[unchanged].equals(second.results[unchanged])
    assert not accuracies.equals(second.results["accuracy"])


def test_the_maize_networks_report_their_cost_and_attention(shuffled, run):
    small = {"model.pretrained": False, "model.size": 32, "model.learning_rate": 0.001, "trainer.max_epochs": 1}
    result = run(shuffled, experiment="maize", models=["resnet18"], **small)
    row, page = result.results.iloc[0], (result.out / "report.html").read_text(encoding="utf-8")
    assert row["parameters"] == pytest.approx(11.18e6, abs=1e4)
    assert row["accuracy"] < 0.6
    assert row["accuracy"] == pytest.approx(
        json.loads((result.winner / "metrics.json").read_text())["test"]["accuracy"]
    )
    assert "GFLOPs a seed" in page
    assert "resnet18: Where the network looks" in page
    assert not list(result.out.rglob("*.ckpt"))


def test_a_table_runs_the_part_that_needs_no_pixels(table, run):
    result = run(without_scans(table), experiment="rice", models=["svm"], grid={"C": 1, "gamma": 1})
    assert set(result.results["features"]) == {"spectra"}
    assert "4 of the 12 pipelines need the seeds' pixels" in result.summary()
    assert result.details["split"]["kind"] == "kennard_stone"


def without_scans(table):
    seeds = seedcube.load_seeds(table)
    return SeedSet.from_arrays(seeds.spectra, seeds.labels, seeds.wavelengths)


def test_folds_count_the_bands_and_pick_a_winner_each(table, run):
    result = run(table, models=["lda", "tree"], grid={"select": "even", "steps.even.count": 2}, folds=4)
    bands = pd.read_csv(result.out / "bands.csv")
    assert bands[["wavelength", "chosen", "fits"]].to_numpy().tolist() == [[400, 4, 4], [860, 4, 4]]
    assert f"Quote {result.details['nested_accuracy']:.1%}" in result.summary()


def test_an_outside_set_a_germination_sheet_and_a_pipeline_that_fails(table, run, tmp_path):
    rows = pd.read_csv(table)
    rows[rows["scan"] < 9].to_csv(tmp_path / "known.csv", index=False)
    rows[rows["scan"] >= 9].to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "sheet.csv").write_text("variety,day 1,day 2,mass\nb,9,2,3\nb,7,2,3\n")
    options = {"test": tmp_path / "new.csv", "germination": tmp_path / "sheet.csv"}
    result = run(tmp_path / "known.csv", models=["lda"], grid={"range": [[400, 700], [1000, 1100]]}, **options)
    assert result.details["split"]["kind"] == "outside"
    assert len(result.results) == 1
    assert "holds no band" in result.details["failures"][0]
    vigour = pd.read_csv(result.out / "vigour.csv").dropna()
    assert vigour[["label", "GI", "VI"]].drop_duplicates().to_numpy().tolist() == [["b", 9, 27]]


def test_resumes_after_sigkill_without_repeating_a_task(finished, table, run, tmp_path, monkeypatch):
    script = f"""
import os, signal, seedcube
from seedcube.workflows import compare_tasks
run_task, done = compare_tasks.run_task, []
def dying(task):
    if len(done) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    done.append(task)
    return run_task(task)
compare_tasks.run_task = dying
seedcube.compare({str(table)!r}, out="out", jobs=1, **{OPTIONS})
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    assert not (tmp_path / "out/results.csv").exists()
    done, run_task = [], compare_tasks.run_task
    monkeypatch.setattr(compare_tasks, "run_task", lambda task: done.append(task) or run_task(task))
    assert compare(resume=tmp_path / "out").results.equals(finished.results)
    assert len(done) == 6 * 5 - 3
    with pytest.raises(SeedcubeError, match="overwrite=true"):
        run(table, **OPTIONS)


def test_threads_give_the_results_of_one_process(finished, table, run):
    assert run(table, jobs=2, **OPTIONS).results.equals(finished.results)


def test_a_cluster_that_loses_a_worker_gives_the_results_of_one_process(finished, table, run, tmp_path):
    distributed = pytest.importorskip("distributed")

    def die_once(mark):
        from seedcube.models.classical.linear import LDA

        learn = LDA._learn

        def dying(*arguments):
            try:
                os.mkdir(mark)
            except FileExistsError:
                return learn(*arguments)
            os.kill(os.getpid(), 9)

        LDA._learn = dying

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster:
        with distributed.Client(cluster) as client:
            client.run(die_once, str(tmp_path / "killed"))
        result = run(table, cluster=cluster.scheduler_address, **OPTIONS)
    assert (tmp_path / "killed").exists()
    assert result.results.equals(finished.results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say what to compare"),
        ({"experiment": "flax", "models": ["svm"]}, "has no model 'svm'"),
        ({"models": ["lda"], "grid": {"k": [1, 3]}}, "grid.k is a key of none"),
        ({"models": ["knn"], "grid": {"k": [1, 0]}}, "k=0"),
        ({"models": ["knn"], "grid": {"k": list(range(1, 102)), "p": list(range(100))}}, "10,000 pipelines"),
        ({"models": ["lda"], "grid": {"features": "glcm"}}, "need the seeds' pixels"),
    ],
)
def test_mistakes_are_named_and_leave_no_folder(options, message, table, run, tmp_path):
    with pytest.raises(SeedcubeError, match=message):
        run(table, **options)
    assert not (tmp_path / "out").exists()
