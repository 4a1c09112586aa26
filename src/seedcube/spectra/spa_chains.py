"""SPA's hot loop. A chain is a pivoted Cholesky factorisation of the Gram matrix. Carrying the targets and the
validation rows through it as further columns gives the validation error of every nested regression as well."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from seedcube.spectra.preprocessing import Matrix

EXHAUSTED = 1e-12  # a band with less than this share of its variance left adds only rounding error


class Regressions:
    """Of centred training (rows, bands) on (rows, classes) targets, judged against the validation rows' `truth`."""

    def __init__(self, training: Matrix, targets: Matrix, validation: Matrix, truth: Matrix) -> None:
        bands = training.shape[1]
        if len(validation) > bands + targets.shape[1]:  # a rotation keeps every residual's norm, in fewer rows
            validation, truth = np.hsplit(np.linalg.qr(np.hstack([validation, truth]), mode="r"), [bands])
        self.table = np.ascontiguousarray(np.hstack([training.T @ training, training.T @ targets, validation.T]))
        self.truth = np.ascontiguousarray(truth.T)

    def chains(self, beginnings: NDArray[np.intp], length: int) -> tuple[NDArray[np.intp], Matrix]:
        """Continue each row of bands to `length`. Gives the chains, and each prefix's squared validation error."""
        chains = np.full((len(beginnings), length), -1, np.intp)
        chains[:, : beginnings.shape[1]] = beginnings
        squares = np.full(chains.shape, np.inf)
        _continue(self.table, self.truth, chains, squares)
        return np.maximum(chains, 0), squares


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _continue(table: Matrix, truth: Matrix, chains: NDArray[np.intp], squares: Matrix) -> None:
    """Fill in the bands that are negative, and `squares` for as long as the chain's bands are independent."""
    (bands, width), (classes, rows) = table.shape, truth.shape
    factor, residuals = np.empty((chains.shape[1], width)), np.empty((classes, rows))
    left, weights = np.empty(bands), np.empty(chains.shape[1])
    for chain in range(len(chains)):
        for band in range(bands):
            left[band] = table[band, band]
        for step in range(chains.shape[1]):
            if chains[chain, step] < 0:
                chains[chain, step] = left.argmax()
            pivot = chains[chain, step]
            if left[pivot] <= EXHAUSTED * table[pivot, pivot]:
                break
            for earlier in range(step):
                weights[earlier] = factor[earlier, pivot]
            row, own, gain = factor[step], table[pivot], 1 / np.sqrt(left[pivot])
            explained = weights[:step] @ factor[:step]
            for column in range(width):
                row[column] = (own[column] - explained[column]) * gain
            for band in range(bands):
                left[band] -= row[band] ** 2
            left[pivot] = -1
            scores, total = row[bands + classes :], 0.0
            for target in range(classes):
                before, after, weight = (residuals if step else truth)[target], residuals[target], row[bands + target]
                for at in range(rows):
                    residual = after[at] = before[at] - weight * scores[at]
                    total += residual * residual
            squares[chain, step] = total
