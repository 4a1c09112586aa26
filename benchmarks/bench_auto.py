"""The default model's accuracy and time, beside scikit-learn tuned on the same folds."""

import os
import subprocess
import sys
import tempfile

import numpy as np
from harness import Row, real_data, seconds, show
from peers.tuned_sklearn import FAMILIES, tune

from seedcube import SeedSet
from seedcube.evaluation.splits import plan_splits
from seedcube.models.auto.model import Auto
from seedcube.workflows.config import configure
from seedcube.workflows.study import prepare

os.environ["PYTHONWARNINGS"] = "ignore"  # the peer's workers warn that PLS has not converged
NEAR = "within a point of the peer, or above"


def studies():
    tables = real_data() / "tables"
    coffee = {"labels": tables / "SensoryQuality_RoastedCoffee.xlsx", "label": "Class"}
    olive = {"label": "Provenance", "group": "Sample Number:"}
    for name, file, options, target, with_peer in [
        ("Barley, 5 folds", "Barley.data.csv", {}, "90", False),
        ("Chickpea, 5 folds", "Chickpea.data.csv", {}, "97.5", False),
        ("Wheat, each scan held out", "wheat-scans.csv", {"label": "variety", "folds": 10}, "80", False),
        ("Olive oil, 5 folds by sample", "Olive_Oils_Quadrum.csv", olive, NEAR, True),
        ("Purees, 5 folds", "MIR_Fruit_purees.csv", {}, NEAR, True),
        ("Coffee, 5 folds by sample", "RawSpectra_RoastedCoffee.xlsx", coffee, NEAR, True),
    ]:
        study = prepare(configure("train", data=tables / file, **{"folds": 5} | options))
        yield name, study.seeds, study.plan.splits, target, with_peer


def accuracy(seeds, splits, fit_predict):
    right = [fit_predict(seeds[train], seeds[test]) == seeds.labels[test] for train, test in splits]
    return 100 * np.concatenate(right).mean()


def auto(training, test):
    return Auto().fit(training).predict(test)


def peer(family):
    def fit_predict(training, test):
        return tune(family, training.spectra, training.labels, training.groups).predict(test.spectra.astype(float))

    return fit_predict


def without_signal(drift):
    """Four classes of 25 scans, which differ by nothing but noise and each scan's own offset."""
    rng = np.random.default_rng(0)
    scans = np.repeat(np.arange(100), 8)
    spectra = 0.5 + 0.01 * (rng.normal(size=(800, 100)) + rng.normal(0, drift, (100, 100))[scans])
    return SeedSet.from_arrays(spectra, scans % 4, groups=scans)


def barley_times():
    path = real_data() / "tables" / "Barley.data.csv"
    with tempfile.TemporaryDirectory() as out:
        line = [sys.executable, "-m", "seedcube", "train", f"data={path}", f"out={out}", "overwrite=true"]
        ours = seconds(lambda: subprocess.run(line, check=True, capture_output=True), 2)
    study = prepare(configure("train", data=path))
    training = study.seeds[study.plan.splits[0].train]
    grid = seconds(lambda: [tune(family, training.spectra, training.labels, training.groups) for family in FAMILIES], 1)
    yield Row("`auto` fitted on barley", seconds(lambda: Auto().fit(training), 2), "s", grid, "grid search", "2x")
    yield Row("`seedcube train`: that fit, a test, a refit, report and export", ours, "s", grid, "grid search", "30 s")


def measure():
    yield from barley_times()
    for name, seeds, splits, target, with_peer in studies():
        peers = {family: accuracy(seeds, splits, peer(family)) for family in FAMILIES if with_peer}
        best = max(peers, key=peers.get, default="")
        yield Row(name, accuracy(seeds, splits, auto), "%", peers.get(best), f"tuned {best}", target, True)
    for name, drift in [("Pure noise (simulated)", 0), ("Labels that follow only the scan (simulated)", 3)]:
        seeds = without_signal(drift)
        yield Row(name, accuracy(seeds, plan_splits(seeds, folds=5).splits, auto), "%", target="chance, 25")


if __name__ == "__main__":
    show(measure())
