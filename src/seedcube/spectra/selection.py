"""What wavelength selectors share, and the simple ones."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from seedcube.errors import SeedcubeError
from seedcube.spectra import checks
from seedcube.spectra.preprocessing import TINY, Matrix

Folds = Sequence[tuple[ArrayLike, ArrayLike]]  # (training rows, validation rows), as scikit-learn's `cv` takes them


class BandSelector(SelectorMixin, BaseEstimator):
    """After `fit`, `bands_` holds the chosen columns in ascending order."""

    _supervised = False

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        if self._supervised:
            X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=3)
        else:
            X = validate_data(self, X, dtype=np.float64)
        self.bands_: NDArray[np.intp] = np.unique(self._choose(np.asarray(X), y)).astype(np.intp)
        return self

    @abstractmethod
    def _choose(self, spectra: Matrix, y: Any) -> ArrayLike: ...

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.bands_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._supervised
        return tags


def responses(y: NDArray[Any]) -> Matrix:
    """What a selector regresses on: a measured quantity as it is, or one-hot classes in order of first appearance."""
    if y.dtype.kind == "f" and type_of_target(y) == "continuous":
        return y[:, None].astype(np.float64)
    _, first, codes = np.unique(y, return_index=True, return_inverse=True)
    return (codes[:, None] == np.argsort(first)).astype(np.float64)


def fold_masks(folds: int | Folds, targets: Matrix, random_state: Any) -> tuple[Matrix, Matrix]:
    """(folds, seeds) masks of the training rows and of the validation rows. A count deals out each class in turn."""
    rows = np.arange(len(targets))
    if isinstance(folds, list | tuple):
        training, validation = ([np.isin(rows, fold[part]) for fold in folds] for part in (0, 1))
        return np.array(training, dtype=np.float64), np.array(validation, dtype=np.float64)
    count = min(checks.whole("folds", folds, 2), len(rows))
    order = np.lexsort([check_random_state(random_state).permutation(rows), targets.argmax(axis=1)])
    held = (np.argsort(order) % count == np.arange(count)[:, None]).astype(np.float64)
    return 1 - held, held


def standard_deviations(values: Matrix) -> Matrix:
    """Each column's, or 1 where the column is constant but for rounding."""
    deviations = values.std(axis=0)
    return np.where(deviations > TINY * np.maximum(np.abs(values[0]), TINY), deviations, 1)


class WavelengthRange(BandSelector):
    """The bands from `low` to `high`, inclusive. Without `wavelengths`, bands are numbered from 1."""

    def __init__(self, low: float = -np.inf, high: float = np.inf, wavelengths: ArrayLike | None = None) -> None:
        self.low = low
        self.high = high
        self.wavelengths = wavelengths

    def _choose(self, spectra: Matrix, y: Any) -> ArrayLike:
        grid = np.arange(1, spectra.shape[1] + 1) if self.wavelengths is None else np.asarray(self.wavelengths)
        if grid.shape != spectra.shape[1:]:
            raise SeedcubeError(f"There are {grid.size} wavelengths for {spectra.shape[1]} bands. Give one a band.")
        inside = np.flatnonzero((grid >= self.low) & (grid <= self.high))
        if not len(inside):
            raise SeedcubeError(
                f"range=[{self.low:g},{self.high:g}] holds no band: the data runs from {grid.min():g} to "
                f"{grid.max():g}. Give a range within that."
            )
        return inside


class EvenBands(BandSelector):
    """`count` evenly spaced bands: the control that a selector has to beat."""

    def __init__(self, count: int = 20) -> None:
        self.count = count

    def _choose(self, spectra: Matrix, y: Any) -> ArrayLike:
        bands = spectra.shape[1]
        return np.linspace(0, bands - 1, min(checks.whole("count", self.count), bands)).round()


class RandomBands(BandSelector):
    """`count` bands drawn at random: a second control."""

    def __init__(self, count: int = 20, random_state: Any = 0) -> None:
        self.count = count
        self.random_state = random_state

    def _choose(self, spectra: Matrix, y: Any) -> ArrayLike:
        return check_random_state(self.random_state).permutation(spectra.shape[1])[: checks.whole("count", self.count)]


class LoadingPeaks(BandSelector):
    """The most prominent peaks and troughs of the first principal components' loadings, and each one's extreme."""

    def __init__(self, n_components: int = 3, max_bands: int = 10, prominence: float = 0.05) -> None:
        self.n_components = n_components
        self.max_bands = max_bands
        self.prominence = prominence

    def _choose(self, spectra: Matrix, y: Any) -> ArrayLike:
        from scipy.signal import find_peaks  # a tenth of a second that most models do not need

        least = checks.number("prominence", self.prominence, 0, 1)
        self.loadings_ = principal_axes(spectra, checks.whole("n_components", self.n_components))[0]
        strength = np.zeros(spectra.shape[1])
        for loading in self.loadings_:
            relative = loading / max(np.ptp(loading), TINY)
            for curve in (relative, -relative):
                peaks, found = find_peaks(curve, prominence=least)
                strength[peaks] = np.maximum(strength[peaks], found["prominences"])
            extreme = np.abs(loading).argmax()  # a loading that only rises has no peak
            strength[extreme] = max(strength[extreme], least)
        ranked = np.argsort(-strength, kind="stable")[: checks.whole("max_bands", self.max_bands)]
        return ranked[strength[ranked] > 0]


def principal_axes(values: Matrix, count: int) -> tuple[Matrix, Matrix]:
    """(components, columns) loadings, each with its largest weight positive, and their shares of the variance."""
    centred = values - values.mean(axis=0)
    if len(centred) > centred.shape[1]:
        variances, axes = np.linalg.eigh(centred.T @ centred)
        variances, axes = variances[::-1], axes.T[::-1]
    else:
        _, singular, axes = np.linalg.svd(centred, full_matrices=False)
        variances = singular**2
    axes = axes[:count]
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    return axes * signs[:, None], variances[:count] / max(variances.sum(), TINY**2)


class BandUnion(BandSelector):
    """Every band that any of the `selectors` chooses."""

    _supervised = True

    def __init__(self, selectors: Sequence[BandSelector]) -> None:
        self.selectors = selectors

    def _choose(self, spectra: Matrix, y: Any) -> ArrayLike:
        self.selectors_ = [clone(selector).fit(spectra, y) for selector in self.selectors]
        return np.concatenate([selector.bands_ for selector in self.selectors_])
