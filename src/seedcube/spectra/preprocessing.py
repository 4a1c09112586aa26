"""Transforms of each spectrum on its own. A flat spectrum stays finite in all of them."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from seedcube.errors import SeedcubeError
from seedcube.spectra import checks

Matrix = NDArray[np.float64]
TINY = 1e-12  # the least divisor


class RowTransform(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC):
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        self._learn(validate_data(self, X, dtype=np.float64))
        return self

    def transform(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self)
        return self._apply(validate_data(self, X, dtype=np.float64, reset=False))

    def _learn(self, spectra: Matrix) -> None:
        """Check the settings, and learn what the transform needs from (seeds, bands) spectra."""

    @abstractmethod
    def _apply(self, spectra: Matrix) -> Matrix: ...


class SavitzkyGolay(RowTransform):
    """SciPy's `savgol_filter`, per band step. A window longer than the spectrum shrinks to fit it."""

    def __init__(self, window_length: int = 11, polyorder: int = 2, deriv: int = 0) -> None:
        self.window_length = window_length
        self.polyorder = polyorder
        self.deriv = deriv

    def _learn(self, spectra: Matrix) -> None:
        from scipy.signal import savgol_filter  # a tenth of a second that most models do not need

        deriv = checks.whole("deriv", self.deriv, 0)
        order = checks.whole("polyorder", self.polyorder, deriv)
        if checks.whole("window_length", self.window_length, order + 1) % 2 == 0:
            raise SeedcubeError(f"window_length={self.window_length} is even. Give an odd number of bands.")
        bands = spectra.shape[1]
        window = min(self.window_length, bands - 1 + bands % 2)
        if window <= deriv:
            raise SeedcubeError(f"Derivative {deriv} needs more bands than these {bands} feature(s).")
        self.matrix_ = savgol_filter(np.eye(bands), window, min(order, window - 1), deriv)

    def _apply(self, spectra: Matrix) -> Matrix:
        return spectra @ self.matrix_


class SNV(RowTransform):
    """Standard normal variate: each spectrum gets mean 0 and standard deviation 1."""

    def _apply(self, spectra: Matrix) -> Matrix:
        centred = spectra - spectra.mean(axis=1, keepdims=True)
        centred /= np.maximum(centred.std(axis=1, keepdims=True), TINY)
        return centred


class MSC(RowTransform):
    """Multiplicative scatter correction: removes each spectrum's offset and slope against the training mean."""

    def _learn(self, spectra: Matrix) -> None:
        self.reference_ = spectra.mean(axis=0)
        shape = self.reference_ - self.reference_.mean()
        self.slope_weights_ = shape[:, None] / max(float(shape @ shape), TINY**2)

    def _apply(self, spectra: Matrix) -> Matrix:
        centred = spectra - spectra.mean(axis=1, keepdims=True)
        slope = centred @ self.slope_weights_
        return centred / np.where(np.abs(slope) < TINY, 1, slope) + self.reference_.mean()


class MinMax(RowTransform):
    """Each spectrum stretched from 0 to 1."""

    def _apply(self, spectra: Matrix) -> Matrix:
        lifted = spectra - spectra.min(axis=1, keepdims=True)
        lifted /= np.maximum(lifted.max(axis=1, keepdims=True), TINY)
        return lifted


class Absorbance(RowTransform):
    """log10(1 / reflectance). Reflectance below `floor`, as noise gives in dark bands, counts as `floor`."""

    def __init__(self, floor: float = 1e-4) -> None:
        self.floor = floor

    def _learn(self, spectra: Matrix) -> None:
        checks.number("floor", self.floor)

    def _apply(self, spectra: Matrix) -> Matrix:
        return -np.log10(np.maximum(spectra, self.floor))
