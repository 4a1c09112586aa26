"""Whitening by the covariance within classes. What tells varieties apart lies in directions of tiny variance."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Whitening(NamedTuple):
    """The affine map `(spectra - mean) @ matrix`, which needs float64."""

    mean: NDArray[np.float64]  # (bands,)
    matrix: NDArray[np.float64]  # (bands, bands), symmetric, so that the result still runs along the wavelengths

    def apply(self, spectra: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(spectra, np.float64) - self.mean) @ self.matrix


class WithinClass:
    """The scatter of (seeds, bands) spectra around their class means, decomposed once for any shrinkage.

    With `groups`, `drift` times the covariance of the groups' means around their class mean is added, so that
    whatever changes from scan to scan is damped.
    """

    def __init__(self, spectra: ArrayLike, labels: ArrayLike, groups: ArrayLike | None = None, drift: float = 0.0):
        values = np.asarray(spectra, np.float64)
        classes = np.unique(labels, return_inverse=True)[1]
        residuals = values - _means(values, classes)[classes]
        covariance = residuals.T @ residuals / len(values)
        if groups is not None and drift:
            scans = np.unique(groups, return_inverse=True)[1]
            cells = np.unique(classes * (scans.max() + 1) + scans, return_inverse=True)[1]
            offsets = _means(residuals, cells)[cells]
            covariance += drift * offsets.T @ offsets / len(values)
        variances, self.directions = np.linalg.eigh(covariance)
        self.variances = np.maximum(variances, 0)
        self.mean = values.mean(axis=0)
        self.scale = float(residuals.var(axis=0).mean()) or 1.0

    def whitening(self, shrinkage: float) -> Whitening:
        """`shrinkage`, a share of the bands' mean variance, is added to the variance in every direction."""
        gains = 1 / np.sqrt(self.variances + shrinkage * self.scale)
        return Whitening(self.mean, (self.directions * gains) @ self.directions.T)


def _means(values: NDArray[np.float64], codes: NDArray[Any]) -> NDArray[np.float64]:
    sums = np.zeros((codes.max() + 1, values.shape[1]))
    np.add.at(sums, codes, values)
    return sums / np.bincount(codes)[:, None]
