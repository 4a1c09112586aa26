"""The successive projections algorithm (Araujo et al. 2001), with the pruning of Galvao et al. (2008)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import fdtri

from seedcube.spectra import checks
from seedcube.spectra.preprocessing import Matrix
from seedcube.spectra.selection import BandSelector, Folds, fold_masks, responses, standard_deviations

EXHAUSTED = 1e-12  # a band with less than this share of its variance left adds only rounding error
CACHE_BYTES = 8_000_000  # chains advance together in batches that stay in the processor's cache


class SPA(BandSelector):
    """Chooses bands with little collinearity, from every starting band, by the validation error of a regression.

    The first of `folds` (a count, or a list of row numbers as for scikit-learn's `cv`) is the validation set.
    After `fit`, `chain_` is the best chain before pruning and `errors_[k - 1]` the least RMSE of any k bands tried.
    """

    _supervised = True

    def __init__(
        self,
        max_bands: int = 40,
        min_bands: int = 1,
        scale: bool = True,
        prune: bool = True,
        folds: int | Folds = 3,
        random_state: Any = 0,
    ) -> None:
        self.max_bands = max_bands
        self.min_bands = min_bands
        self.scale = scale
        self.prune = prune
        self.folds = folds
        self.random_state = random_state

    def _choose(self, spectra: Matrix, y: Any) -> ArrayLike:
        longest = checks.whole("max_bands", self.max_bands)
        shortest = min(checks.whole("min_bands", self.min_bands), longest)
        targets = responses(y)
        training, validation = (masks[0] > 0 for masks in fold_masks(self.folds, targets, self.random_state))
        values, targets = spectra - spectra[training].mean(axis=0), targets - targets[training].mean(axis=0)
        if self.scale:
            values /= standard_deviations(spectra[training])
        regressions = _Regressions(values[training], targets[training], values[validation], targets[validation])

        bands = spectra.shape[1]
        longest = max(1, min(longest, bands, int(training.sum()) - 1))
        batch = max(1, CACHE_BYTES // (8 * longest * regressions.table.shape[1]))
        batches = [
            regressions.chains(starts, longest) for starts in np.split(np.arange(bands), range(batch, bands, batch))
        ]
        chains, squares = (np.concatenate(part) for part in zip(*batches, strict=True))
        self.errors_ = np.sqrt(squares.min(axis=0) / targets[validation].size)

        shortest = max(1, min(shortest, int(np.isfinite(self.errors_).sum())))
        allowed = squares[:, shortest - 1 :]
        # Chains from different starts reach the same bands, so equal errors must not be ordered by their rounding.
        start, extra = np.argwhere(allowed <= allowed.min() * (1 + 1e-9))[0]
        self.chain_ = chains[start, : shortest + extra]
        if not self.prune:
            return self.chain_
        chosen = values[training][:, self.chain_]
        coefficients = np.linalg.lstsq(chosen, targets[training], rcond=None)[0]
        ranked = self.chain_[np.argsort(-np.linalg.norm(coefficients, axis=1) * chosen.std(axis=0), kind="stable")]
        nested = regressions.chains(ranked[:1], len(ranked), ranked)[1][0, shortest - 1 :]
        critical = fdtri(validation.sum(), validation.sum(), 0.75)
        return ranked[: shortest + np.argmax(nested <= critical * nested.min())]


class _Regressions:
    """A chain is a pivoted Cholesky factorisation of the Gram matrix. Carrying the targets and the validation rows
    through it as further columns gives the validation error of every nested regression as well."""

    def __init__(self, training: Matrix, targets: Matrix, validation: Matrix, truth: Matrix) -> None:
        self.bands, self.classes = training.shape[1], targets.shape[1]
        if len(validation) > self.bands + self.classes:  # a rotation keeps every residual's norm, in fewer rows
            validation, truth = np.hsplit(np.linalg.qr(np.hstack([validation, truth]), mode="r"), [self.bands])
        self.table = np.hstack([training.T @ training, training.T @ targets, validation.T])
        self.truth = truth

    def chains(
        self, starts: NDArray[np.intp], length: int, order: NDArray[np.intp] | None = None
    ) -> tuple[NDArray[np.intp], Matrix]:
        """(starts, length) bands, and the squared validation error of each prefix. `order` dictates the bands."""
        each = np.arange(len(starts))
        variances = self.table.diagonal()
        floor = EXHAUSTED * variances
        left = np.tile(variances, (len(starts), 1))
        factor = np.empty((len(starts), length, self.table.shape[1]))
        chains = np.empty((len(starts), length), np.intp)
        norms = np.empty((len(starts), length))
        for step in range(length):
            pivot = order[step : step + 1] if order is not None else left.argmax(axis=1) if step else starts
            chains[:, step] = pivot
            remaining = left[each, pivot]
            norms[:, step] = np.where(remaining > floor[pivot], remaining, np.inf)
            row = self.table[pivot] - (factor[each, :step, pivot][:, None] @ factor[:, :step])[:, 0]
            row /= np.sqrt(norms[:, step, None])
            factor[:, step] = row
            left -= row[:, : self.bands] ** 2
            left[each, pivot] = -np.inf

        # A prefix predicts the sum of the outer products of its `scores` and `weights`; expand the square.
        weights, scores = np.split(factor[:, :, self.bands :], [self.classes], axis=2)
        cross = (scores @ scores.swapaxes(1, 2)) * (weights @ weights.swapaxes(1, 2))
        gains = (cross * (2 * np.tri(length) - np.eye(length))).sum(axis=2)
        gains -= 2 * ((scores @ self.truth) * weights).sum(axis=2)
        squares = np.maximum((self.truth**2).sum() + gains.cumsum(axis=1), 0)
        return chains, np.where(np.isinf(norms.cumsum(axis=1)), np.inf, squares)
