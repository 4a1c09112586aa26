"""Discriminant axes: the scatter of features of any units between and within classes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedcube.spectra.preprocessing import Matrix
from seedcube.spectra.selection import standard_deviations
from seedcube.spectra.whitening import class_means, within_class_covariance


class Scatter(NamedTuple):
    """The class means, and the principal axes of the standardised variation around them."""

    centre: Matrix  # (features,)
    means: Matrix  # (classes, features), less the centre
    shares: Matrix  # (classes,): zero for a class that has no rows
    axes: Matrix  # (features, axes)
    variances: Matrix  # (axes,)

    @classmethod
    def of(
        cls, values: Matrix, codes: NDArray[np.intp], classes: int, scans: NDArray[np.intp] | None, drift: float
    ) -> Scatter:
        """With `scans`, the scatter of their means counts `drift` times more, which damps what changes between them."""
        centre, deviations = values.mean(axis=0), standard_deviations(values)
        counts = np.bincount(codes, minlength=classes)
        standard = values - centre
        means = class_means(standard, codes, classes)
        standard /= deviations
        basis = None
        if 1.5 * len(values) < values.shape[1]:  # few seeds span few of the bands' dimensions
            basis = np.linalg.qr(standard.T)[0]
            standard = standard @ basis
        variances, axes = np.linalg.eigh(within_class_covariance(standard, codes, scans, drift)[0])
        axes = axes if basis is None else basis @ axes
        return cls(centre, means, counts / len(values), axes / deviations[:, None], np.maximum(variances, 0))

    def gains(self, shrinkage: float) -> Matrix:
        """What to multiply each axis by, with the covariance shrunk this far towards the identity."""
        return 1 / np.sqrt((1 - shrinkage) * self.variances + shrinkage)

    def whitening(self, shrinkage: float, components: int | None = None) -> Matrix:
        """(features, components). The first components are the discriminant axes; the next vary most."""
        gains = self.gains(shrinkage)
        weights = self.axes * gains
        if components is None:
            return weights
        means = self.means @ weights
        total = (means.T * self.shares) @ means + np.diag(self.variances * gains**2)
        return weights @ np.linalg.eigh(total)[1][:, ::-1][:, :components]
