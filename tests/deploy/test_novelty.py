import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import seedcube
from seedcube.deploy.graph import Graph
from seedcube.deploy.novelty import Novelty, unknown_threshold


@given(st.integers(1, 60), st.integers(2, 5), st.integers(1, 25), st.sampled_from([1e-3, 1, 1e4]))
def test_the_graph_gives_the_score_of_any_embedding(features, classes, size, scale):
    random = np.random.default_rng([features, classes, size])
    labels = np.repeat(np.arange(classes), size)
    points = (scale * (random.normal(size=(len(labels) + 5, features)) + 10)).astype(np.float32)
    points[:, 1::7] = scale  # features that never vary
    shares = random.dirichlet([1] * classes, len(points)).astype(np.float32)
    novelty, graph = Novelty.fit(points[5:], labels), Graph()
    score = novelty.to_onnx(graph, graph.input("x", [features]), graph.input("p", [classes]))
    session = onnxruntime.InferenceSession(graph.build({"y": (score, [])}).SerializeToString())
    expected = novelty.score(points, shares)
    assert np.isfinite(expected).all()
    (actual,) = session.run(None, {"x": points, "p": shares})
    np.testing.assert_allclose(actual, expected, rtol=0.01, atol=1e-3)


@pytest.mark.parametrize("held_out", [19, 60, 400])
def test_the_threshold_flags_at_most_one_further_seed_in_twenty(held_out):
    flagged = np.mean([1 - unknown_threshold(scores) for scores in np.random.default_rng(0).random((2000, held_out))])
    assert 0.045 < flagged < 0.053


def test_the_refitted_model_flags_few_seeds_of_new_scans(spectral_run, new_seeds):
    assert seedcube.load_model(spectral_run)(new_seeds(10))["unknown"].mean() <= 0.08


def test_about_one_known_kernel_in_twenty_is_flagged_on_real_new_scans(real_data):
    wheat, flagged = seedcube.load_seeds(real_data / "tables/wheat-scans.csv"), []
    for scan in np.unique(wheat.groups):
        old, new = wheat[wheat.groups != scan], wheat[wheat.groups == scan]
        novelty = Novelty.fit(old.spectra[::2], old.labels[::2], old.groups[::2])
        flagged.extend(novelty.score(new.spectra, np.ones((len(new), 1))) > novelty.least_threshold)
    assert 0.01 < np.mean(flagged) < 0.1


@pytest.fixture(scope="module")
def barley(real_data):
    return seedcube.load_seeds(real_data / "tables/Barley.data.csv")


def test_a_barley_model_flags_chickpea_and_drift_but_not_barley(barley, real_data, tmp_path):
    held_out = np.arange(len(barley)) % 3 == 0
    model = seedcube.load_model(seedcube.train(barley[~held_out], model="lda", out=tmp_path / "run").out)
    spectra, grid = barley.spectra[held_out], barley.wavelengths
    assert 0.01 <= model(spectra)["unknown"].mean() <= 0.08
    assert model(real_data / "tables/Chickpea.data.csv")["unknown"].mean() >= 0.95
    assert model([np.interp(grid + 1, grid, each) for each in spectra])["unknown"].mean() >= 0.95
    assert model(spectra * np.linspace(0.98, 1.02, len(grid)))["unknown"].mean() >= 0.95


def test_cultivars_left_out_of_training_score_higher(barley):
    new = np.isin(barley.labels, np.unique(barley.labels)[::4])
    test = new | (np.arange(len(barley)) % 3 == 0)
    scores = Novelty.fit(barley.spectra[~test], barley.labels[~test]).score(barley.spectra[test], [[1]])
    assert roc_auc_score(new[test], scores) > 0.75
