import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.signal import savgol_filter
from scipy.stats import zscore
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import minmax_scale
from sklearn.utils.estimator_checks import check_estimator

from seedcube import SeedcubeError, spectra
from seedcube.spectra.pls import fit_pls, held_out_predictions
from seedcube.spectra.selection import principal_axes

OPTIONS = {"CARS": {"runs": 3, "folds": 2}, "BandUnion": {"selectors": [spectra.SPA(2), spectra.EvenBands(1)]}}
VALUES = np.random.default_rng(0).random((30, 40)) + np.sin(np.arange(40) / 5) + 1


@pytest.mark.parametrize("name", spectra.__all__)
def test_passes_scikit_learns_checks(name):
    check_estimator(getattr(spectra, name)(**OPTIONS.get(name, {})), on_skip=None)


@pytest.mark.parametrize("options", [(11, 2, 0), (13, 2, 1), (7, 3, 2)])
def test_savitzky_golay_is_scipys(options):
    assert np.allclose(spectra.SavitzkyGolay(*options).fit_transform(VALUES), savgol_filter(VALUES, *options))


def test_row_transforms_follow_their_definitions():
    assert np.allclose(spectra.SNV().fit_transform(VALUES), zscore(VALUES, axis=1))
    assert np.allclose(spectra.MinMax().fit_transform(VALUES), minmax_scale(VALUES, axis=1))
    assert np.allclose(spectra.Absorbance().fit_transform([[1, 0.1, 0.01, -0.2]]), [[0, 1, 2, 4]])


def test_msc_regresses_each_spectrum_on_the_training_mean():
    known, new = VALUES[:20], VALUES[20:]
    slopes, offsets = np.polyfit(known.mean(axis=0), new.T, 1)
    assert np.allclose(spectra.MSC().fit(known).transform(new), (new - offsets[:, None]) / slopes[:, None])


@given(arrays(float, (4, 9), elements=st.floats(-1, 2)))
def test_any_spectrum_stays_finite_and_is_transformed_on_its_own(values):
    for kind in (spectra.SNV, spectra.MSC, spectra.MinMax, spectra.Absorbance, spectra.SavitzkyGolay):
        step = kind().fit(VALUES[:, :9])
        assert np.isfinite(step.transform(values)).all()
        assert np.allclose(step.transform(np.vstack([values, VALUES[:1, :9]]))[-1], step.transform(VALUES[:1, :9]))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (spectra.SavitzkyGolay(10), "window_length=10 is even"),
        (spectra.SavitzkyGolay(5, 1, 2), "polyorder=1"),
        (spectra.SPA(0), "max_bands=0"),
        (spectra.CARS(sample=2), "sample=2"),
        (spectra.WavelengthRange(400, 900), "runs from 1 to 40"),
    ],
)
def test_bad_settings_are_named(estimator, message):
    with pytest.raises(SeedcubeError, match=message):
        estimator.fit(VALUES, np.arange(30) % 2)


def test_range_and_controls():
    assert spectra.WavelengthRange(410, 430, 400 + 10 * np.arange(40)).fit(VALUES).bands_.tolist() == [1, 2, 3]
    assert spectra.EvenBands(4).fit(VALUES).bands_.tolist() == [0, 13, 26, 39]
    first, again, other = (spectra.RandomBands(9, seed).fit(VALUES).bands_.tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert len(first) == 9


@pytest.mark.parametrize("values", [VALUES, VALUES.T])
def test_principal_axes_are_scikit_learns(values):
    axes, shares = principal_axes(values, 3)
    pca = PCA(3, svd_solver="full").fit(values)
    assert np.allclose(axes, pca.components_)
    assert np.allclose(shares, pca.explained_variance_ratio_)


def test_loading_peaks_finds_a_planted_peak_and_trough():
    bands, random = np.arange(60), np.random.default_rng(0)
    loading = np.exp(-((bands - 15) ** 2) / 9) - 0.7 * np.exp(-((bands - 41) ** 2) / 9)
    values = random.normal(size=(50, 1)) * loading + random.normal(0, 1e-4, (50, 60))
    assert spectra.LoadingPeaks(1).fit(values).bands_.tolist() == [15, 41]


def test_batched_pls_is_scikit_learns_on_each_subset():
    targets, held = np.eye(3)[np.arange(30) % 3], (np.arange(30) // 10 == np.arange(3)[:, None]).astype(float)
    found = held_out_predictions(fit_pls(VALUES - VALUES.mean(axis=0), targets, 1 - held, 4), held)[-1]
    for rows in held > 0:
        pls = PLSRegression(4, scale=False, tol=1e-14, max_iter=5000).fit(VALUES[~rows], targets[~rows])
        assert np.allclose(found[rows], pls.predict(VALUES[rows]), atol=1e-5)


def test_selectors_work_in_a_scikit_learn_pipeline():
    labels = np.arange(90) % 3
    values = np.random.default_rng(0).normal(size=(90, 20)) + 6 * (labels[:, None] * 7 == np.arange(20))
    pipeline = make_pipeline(spectra.CARS(runs=10, folds=3), spectra.SPA(max_bands=5), LinearDiscriminantAnalysis())
    assert cross_val_score(pipeline, values, labels, cv=3).mean() > 0.9
