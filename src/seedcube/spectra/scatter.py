"""Discriminant axes: the scatter of features of any units between and within classes."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from seedcube.spectra import checks
from seedcube.spectra.preprocessing import Matrix
from seedcube.spectra.selection import standard_deviations


class Scatter(NamedTuple):
    """The class means, and the principal axes of the standardised variation around them."""

    centre: Matrix  # (features,)
    means: Matrix  # (classes, features), less the centre
    shares: Matrix  # (classes,): zero for a class that has no rows
    axes: Matrix  # (features, axes)
    variances: Matrix  # (axes,)

    @classmethod
    def of(cls, values: Matrix, codes: NDArray[np.intp], classes: int, extra: Matrix | None = None) -> "Scatter":
        """`extra` are further residuals, for variation that should count for more than its share."""
        centre, deviations = values.mean(axis=0), standard_deviations(values)
        counts = np.bincount(codes, minlength=classes)
        residuals = values - centre
        means = (codes == np.arange(classes)[:, None]) @ residuals / np.maximum(counts, 1)[:, None]
        residuals -= means[codes]
        residuals = residuals if extra is None else np.vstack([residuals, extra])
        residuals /= deviations
        basis = None
        if 1.5 * (len(residuals) + classes) < values.shape[1]:  # few seeds span few of the bands' dimensions
            basis = np.linalg.qr(np.vstack([residuals, means / deviations]).T)[0]
            residuals = residuals @ basis
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(values))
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


class ClassWhitener(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Maps features so that each class is a round cloud, and optionally keeps the `n_components` that vary most."""

    def __init__(self, shrinkage: float = 1e-6, n_components: int | None = None) -> None:
        self.shrinkage = shrinkage
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, labels = validate_data(self, X, y, dtype=np.float64)
        classes, codes = np.unique(labels, return_inverse=True)
        components = None if self.n_components is None else checks.whole("n_components", self.n_components)
        scatter = Scatter.of(values, codes, len(classes))
        self.mean_ = scatter.centre
        self.weights_ = scatter.whitening(checks.number("shrinkage", self.shrinkage, 0, 1), components)
        self._n_features_out = self.weights_.shape[1]
        return self

    def transform(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self)
        return (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) @ self.weights_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
