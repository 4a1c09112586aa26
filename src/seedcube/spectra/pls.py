"""Partial least squares on many subsets of the same rows at once, which is what cross-validation needs."""

from typing import NamedTuple

import numpy as np

from seedcube.spectra.preprocessing import Matrix


class PLS(NamedTuple):
    """With k components, subset s predicts `means[s] + scores[s, :k].T @ loadings[s, :k]` for every row."""

    rotations: Matrix  # (subsets, components, bands)
    scores: Matrix  # (subsets, components, rows)
    loadings: Matrix  # (subsets, components, targets)
    means: Matrix  # (subsets, targets)

    def coefficients(self, subset: int, components: int | None = None) -> Matrix:
        """(bands, targets), for centred values."""
        return self.rotations[subset, :components].T @ self.loadings[subset, :components]


def fit_pls(values: Matrix, targets: Matrix, masks: Matrix, components: int) -> PLS:
    """Fit PLS2 (Dayal and MacGregor 1997) on the rows under each of the (subsets, rows) masks.

    `values` should be roughly centred already, so that centring each subset loses no digits.
    """
    subsets, (rows, bands) = len(masks), values.shape
    shares = masks / masks.sum(axis=1, keepdims=True)
    means = shares @ targets
    centred = (targets.T - means[:, :, None]) * masks[:, None]
    cross = (centred.reshape(-1, rows) @ values).reshape(subsets, -1, bands)
    rotations, projections = np.zeros((2, subsets, components, bands))
    scores, loadings = np.zeros((subsets, components, rows)), np.zeros((subsets, components, targets.shape[1]))
    exhausted = 1e-20 * np.vdot(values, values)
    for step in range(components):
        direction = np.linalg.eigh(cross @ cross.swapaxes(1, 2))[1][:, None, :, -1]
        weight = direction @ cross
        weight /= np.sqrt(weight @ weight.swapaxes(1, 2)) + 1e-300
        rotation = (weight - (weight @ projections[:, :step].swapaxes(1, 2)) @ rotations[:, :step])[:, 0]
        score = rotation @ values.T
        score -= np.einsum("sr,sr->s", score, shares)[:, None]
        fitted = score * masks
        size = np.einsum("sr,sr->s", fitted, fitted)[:, None]
        size[size <= exhausted] = np.inf
        covariance = cross @ rotation[:, :, None]
        rotations[:, step], scores[:, step] = rotation, score
        projections[:, step], loadings[:, step] = fitted @ values / size, covariance[:, :, 0] / size
        cross -= covariance * projections[:, step, None]
    return PLS(rotations, scores, loadings, means)


def held_out_predictions(pls: PLS, held: Matrix) -> Matrix:
    """(components, rows, targets): each held-out row, in the order of `held.nonzero()`, by its own subset's models."""
    subset, row = held.nonzero()
    terms = pls.scores[subset, :, row][:, :, None] * pls.loadings[subset]
    return terms.swapaxes(0, 1).cumsum(axis=0) + pls.means[subset]
