import subprocess
import sys
import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from seedcube import SeedcubeError, SeedSet, load_seeds
from seedcube.models.classical import knn, svm, trees
from seedcube.models.classical.crow_svm import CrowSVM, FoldErrors
from seedcube.models.classical.kernels import RBFNetwork
from seedcube.models.classical.linear import LDA, PLSDA
from seedcube.models.classical.tuning import Examples
from seedcube.workflows.config import build, model_config

NAMES = ["lda", "plsda", "knn", "svm", "csa_svm", "rbf_net", "tree", "rf", "xgboost", "bp", "pso_bp", "bp_rf"]
SHORTER = {"csa_svm": {"iterations": 5}, "rf": {"n_estimators": 30}}


def overlapping(count, seed=0):
    """Classes that no model separates, so that agreement with another library means something."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 3
    mixing = np.random.default_rng(9).normal(size=(6, 6))
    return SeedSet.from_arrays((random.normal(size=(count, 6)) + np.eye(6)[labels]) @ mixing, labels)


@pytest.mark.parametrize("name", NAMES)
def test_every_model_learns_and_exports(name, make_seeds, assert_exports):
    model = build(model_config(name, **SHORTER.get(name, {})))
    for classes in (2, 3):
        fitted, new = clone(model).fit(make_seeds(classes=classes)), make_seeds(classes=classes, seed=1)
        assert (fitted.predict(new) == new.labels).mean() > 0.9
        assert_exports(fitted, new)


@pytest.mark.parametrize("metric", knn.METRICS)
@pytest.mark.parametrize("k", [1, 4])
def test_knn_is_scikit_learns_on_scipys_distances(metric, k, assert_exports):
    known, new = overlapping(90), overlapping(60, 1)
    points = known.spectra.astype(float)
    options = {
        "minkowski": {"p": 3},
        "seuclidean": {"V": points.var(axis=0)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(points.T))},
    }.get(metric, {})
    theirs = KNeighborsClassifier(k, metric="precomputed").fit(np.zeros((90, 90)), known.labels)
    distances = cdist(new.spectra, points, metric, **options)
    model = knn.KNN(k=k, metric=metric, scale="none").fit(known)
    assert np.allclose(model.predict_proba(new), theirs.predict_proba(distances))
    assert np.array_equal(model.predict(new), theirs.predict(distances))  # a tie goes to the first class
    assert_exports(model, new)


@pytest.mark.parametrize("metric", knn.METRICS)
def test_knn_exports_where_distances_tie(metric, assert_exports):
    """By correlation, all spectra of two bands are alike or opposite."""
    seeds = overlapping(30)
    twice = SeedSet.from_arrays(np.tile(seeds.spectra[:, :2], (2, 1)), np.r_[seeds.labels, np.roll(seeds.labels, 1)])
    assert_exports(knn.KNN(k=3, metric=metric, scale="standard").fit(twice), twice)


def test_mahalanobis_with_more_bands_than_seeds(make_seeds):
    model, new = knn.KNN(k=1, metric="mahalanobis", scale="none").fit(make_seeds(30, 80)), make_seeds(30, 80, seed=1)
    assert (model.predict(new) == new.labels).mean() > 0.7


@pytest.mark.parametrize("options", [{"kernel": "rbf", "C": 3, "gamma": 0.05}, {"kernel": "linear", "C": 0.1}])
def test_svm_picks_libsvms_class_wherever_one_wins_every_duel(options, assert_exports):
    known, new = overlapping(120), overlapping(200, 1)
    theirs = SVC(**options).fit(known.spectra, known.labels)
    clear = theirs.decision_function(new.spectra).max(axis=1) > 1.5
    model = svm.SVM(scale="none", **options).fit(known)
    assert clear.mean() > 0.9
    assert np.array_equal(model.predict(new)[clear], theirs.predict(new.spectra)[clear])
    assert_exports(model, new)


def test_crow_fitness_is_scikit_learns_cross_validation():
    seeds = overlapping(90)
    examples = Examples(seeds.spectra.astype(float), seeds.labels.astype(np.intp), seeds.groups, 3)
    errors = FoldErrors(examples.folds(5, 0))
    for powers in ([0.0, -1.0], [2.0, -2.0], [-1.0, 1.0]):
        svc = SVC(C=10 ** powers[0], gamma=10 ** powers[1])
        accuracy = cross_val_score(svc, examples.values, examples.targets, cv=examples.splits(5, 0)).mean()
        assert errors(np.array(powers), np.inf) == pytest.approx(1 - accuracy)


def test_lda_and_plsda_are_scikit_learns():
    known, new = overlapping(120), overlapping(200, 1)
    lda = LinearDiscriminantAnalysis().fit(known.spectra, known.labels)
    assert np.array_equal(LDA(shrinkage=1e-12).fit(known).predict(new), lda.predict(new.spectra))
    pls = PLSRegression(3, scale=False, tol=1e-12).fit(known.spectra, np.eye(3)[known.labels.astype(int)])
    ours = PLSDA(n_components=3, scale="none").fit(known).predict_proba(new)
    assert np.array_equal(ours.argmax(axis=1), pls.predict(new.spectra).argmax(axis=1))


def test_damping_drift_helps_on_real_scans_that_were_not_seen(real_data):
    seeds = load_seeds(real_data / "tables/wheat-scans.csv")[::3]
    hits = {0: 0, 30: 0}
    for drift, scan in product(hits, set(seeds.groups)):
        held = seeds.groups == scan
        model = LDA(drift=drift, shrinkage=1e-4).fit(seeds[~held])
        hits[drift] += (model.predict(seeds[held]) == seeds.labels[held]).sum() / len(seeds)
    assert hits[30] > hits[0] + 0.02, hits


@pytest.mark.parametrize(("model", "least"), [(LDA(), 0.88), (knn.KNN(), 0.88), (PLSDA(), 0.78)])
def test_accuracy_on_real_chickpeas(real_data, model, least):
    seeds = load_seeds(real_data / "tables/Chickpea.data.csv")
    held = np.arange(len(seeds)) % 4 == 0
    assert (model.fit(seeds[~held]).predict(seeds[held]) == seeds.labels[held]).mean() > least


@pytest.mark.parametrize("model", [svm.SVM(), CrowSVM(iterations=1, crows=2), knn.KNN(), RBFNetwork(centres=50)])
def test_large_data_changes_the_method_and_needs_no_square_matrix(model, make_seeds, assert_exports, monkeypatch):
    monkeypatch.setattr(svm, "LANDMARKS", 50)
    seeds, new = make_seeds(30_000, 8), make_seeds(100, 8, seed=1)
    tracemalloc.start()
    try:
        model.fit(seeds)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6  # the distances between all these seeds would take 7,200 MB
    assert isinstance(model, RBFNetwork) or "note" in model.describe()
    assert (model.predict(new) == new.labels).mean() > 0.95
    assert_exports(model, new)


@pytest.mark.parametrize("model", [LDA(), PLSDA(), knn.KNN(), svm.SVM(), RBFNetwork(), trees.Tree()])
def test_two_seeds_a_class_and_a_dead_band(model, make_seeds, assert_exports):
    seeds = make_seeds(6, 5)
    seeds = replace(seeds, spectra=seeds.spectra * np.float32([0, 1, 1, 1, 1]))
    assert_exports(model.fit(seeds), make_seeds(9, 5))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (knn.KNN(metric="manhatan"), "metric=manhatan"),
        (knn.KNN(k=0), "k=0"),
        (svm.SVM(kernel="linear", gamma=1), "no gamma"),
        (CrowSVM(C_range=5), "two numbers"),
        (LDA(preprocess="smv"), "snv"),
        (LDA(select=["pca", "spa"]), "alone and last"),
        (LDA(steps={"spa": {"max_band": 3}}), "max_bands"),
        (LDA(range=[1100, 1700]), "runs from 400 to 1000"),
        (LDA(features="glcm"), "needs the seeds' pixels"),
    ],
)
def test_bad_settings_are_named(model, message, make_seeds):
    with pytest.raises(SeedcubeError, match=message):
        model.fit(make_seeds())


def test_classical_models_import_neither_torch_nor_lightning(tmp_path):
    script = f"""
import sys, numpy as np, seedcube
seeds = seedcube.SeedSet.from_arrays(np.random.default_rng(0).random((24, 5)), np.arange(24) % 2)
seedcube.compare(seeds, models={NAMES[:9]}, grid=dict(iterations=1, n_estimators=2), validation_folds=1, out="out")
print(sorted({{"torch", "lightning"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
