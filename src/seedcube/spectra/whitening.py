"""Whitening by the covariance within classes. What tells varieties apart lies in directions of tiny variance."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csc_array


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
        covariance, self.scale = within_class_covariance(values, labels, groups, drift)
        variances, self.directions = np.linalg.eigh(covariance)
        self.variances = np.maximum(variances, 0)
        self.mean = values.mean(axis=0)

    def whitening(self, shrinkage: float) -> Whitening:
        """`shrinkage`, a share of the bands' mean variance, is added to the variance in every direction."""
        gains = 1 / np.sqrt(self.variances + shrinkage * self.scale)
        return Whitening(self.mean, (self.directions * gains) @ self.directions.T)


def within_class_covariance(
    values: NDArray[np.float64], labels: ArrayLike, groups: ArrayLike | None = None, drift: float = 0.0
) -> tuple[NDArray[np.float64], float]:
    """The covariance that WithinClass decomposes, and the bands' mean variance before any drift is added."""
    classes = np.unique(labels, return_inverse=True)[1]
    residuals = values - class_means(values, classes)[classes]
    covariance = residuals.T @ residuals / len(values)
    scale = float(covariance.diagonal().mean()) or 1.0
    if groups is not None and drift:
        scans = np.unique(groups, return_inverse=True)[1]
        cells = np.unique(classes * (scans.max() + 1) + scans, return_inverse=True)[1]
        offsets = class_means(residuals, cells)
        covariance += drift * (offsets.T * np.bincount(cells)) @ offsets / len(values)
    return covariance, scale


def class_means(values: NDArray[np.float64], codes: NDArray[Any], count: int = 0) -> NDArray[np.float64]:
    """The mean row of each code from 0 up, for at least `count` codes; zero where a code has no rows."""
    sizes = np.bincount(codes, minlength=count)
    members = csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=(len(sizes), len(codes)))
    return members @ values / np.maximum(sizes, 1)[:, None]


def has_repeated_scans(targets: NDArray[np.intp], groups: NDArray[np.str_]) -> bool:
    """Whether some class has several scans of several seeds, so that drift between scans can be seen."""
    cells = len(set(zip(groups.tolist(), targets.tolist(), strict=True)))
    return bool((groups != "").all() and targets.max() + 1 < cells <= 0.75 * len(targets))
