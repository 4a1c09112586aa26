"""The successive projections algorithm (Araujo et al. 2001), with the pruning of Galvao et al. (2008)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtri

from seedcube.spectra import checks
from seedcube.spectra.preprocessing import Matrix
from seedcube.spectra.selection import BandSelector, Folds, fold_masks, responses, standard_deviations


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
        from seedcube.spectra.spa_chains import Regressions  # numba, which most models do not need

        longest = checks.whole("max_bands", self.max_bands)
        shortest = min(checks.whole("min_bands", self.min_bands), longest)
        targets = responses(y)
        training, validation = (masks[0] > 0 for masks in fold_masks(self.folds, targets, self.random_state))
        values, targets = spectra - spectra[training].mean(axis=0), targets - targets[training].mean(axis=0)
        if self.scale:
            values /= standard_deviations(spectra[training])
        regressions = Regressions(values[training], targets[training], values[validation], targets[validation])

        bands = spectra.shape[1]
        longest = max(1, min(longest, bands, int(training.sum()) - 1))
        chains, squares = regressions.chains(np.arange(bands)[:, None], longest)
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
        nested = regressions.chains(ranked[None], len(ranked))[1][0, shortest - 1 :]
        critical = fdtri(validation.sum(), validation.sum(), 0.75)
        return ranked[: shortest + np.argmax(nested <= critical * nested.min())]
