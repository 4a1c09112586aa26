import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

from seedcube.spectra.whitening import WithinClass


@pytest.fixture
def classes():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 3
    mixing = np.logspace(0, -4, 6)[:, None] * rng.normal(size=(6, 6))
    return (rng.normal(size=(300, 6)) + rng.normal(size=(3, 6))[labels]) @ mixing, labels


def test_the_nearest_whitened_class_mean_is_linear_discriminant_analysis(classes):
    spectra, labels = classes
    white = WithinClass(spectra, labels).whitening(0).apply(spectra)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(spectra, labels).predict(spectra)
    assert (NearestCentroid().fit(white, labels).predict(white) == expected).all()


def test_drift_between_scans_is_damped(classes):
    spectra, labels = classes
    scans = np.arange(300) % 12
    drift = np.eye(6)[0]
    drifted = spectra + np.random.default_rng(1).normal(size=12)[scans, None] * drift
    plain, damped = (WithinClass(drifted, labels, scans, weight).whitening(1e-9).matrix for weight in (0, 100))
    assert np.linalg.norm(drift @ damped) < 0.15 * np.linalg.norm(drift @ plain)


def test_constant_spectra_and_more_bands_than_seeds_stay_finite():
    for spectra in (np.ones((4, 9)), np.random.default_rng(0).normal(size=(4, 9))):
        assert np.isfinite(WithinClass(spectra, [0, 0, 1, 1]).whitening(1e-8).apply(spectra)).all()
