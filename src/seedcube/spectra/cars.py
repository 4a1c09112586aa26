"""Competitive adaptive reweighted sampling (Li et al. 2009)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from seedcube.spectra import checks
from seedcube.spectra.pls import fit_pls, held_out_predictions
from seedcube.spectra.preprocessing import Matrix
from seedcube.spectra.selection import BandSelector, Folds, fold_masks, responses, standard_deviations


class CARS(BandSelector):
    """Thins the bands run by run, by the size of their PLS coefficients, and keeps the run that cross-validates best.

    `folds` is a count, or a list of row numbers as for scikit-learn's `cv`; each run fits on a `sample` of the rows.
    After `fit`, `subsets_`, `errors_` (RMSECV) and `coefficients_` have a row a run; `best_run_` counts from 0.
    """

    _supervised = True

    def __init__(
        self,
        runs: int = 50,
        folds: int | Folds = 10,
        n_components: int = 10,
        sample: float = 0.8,
        scale: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.runs = runs
        self.folds = folds
        self.n_components = n_components
        self.sample = sample
        self.scale = scale
        self.random_state = random_state

    def _choose(self, spectra: Matrix, y: Any) -> ArrayLike:
        runs, (rows, bands) = checks.whole("runs", self.runs, 2, 10_000), spectra.shape
        components = min(checks.whole("n_components", self.n_components), rows - 1)
        sampled = max(2, round(checks.number("sample", self.sample, 0, 1) * rows))
        random = check_random_state(self.random_state)
        targets = responses(y)
        training, held = fold_masks(self.folds, targets, random)
        truth = targets[held.nonzero()[1]]
        values = (spectra - spectra.mean(axis=0)) / (standard_deviations(spectra) if self.scale else 1)
        quotas = np.geomspace(bands, min(2, bands), runs).round().astype(int)

        self.subsets_ = np.zeros((runs, bands), bool)
        self.coefficients_, self.errors_ = np.zeros((runs, bands)), np.zeros(runs)
        alive = np.arange(bands)
        for run in range(runs + 1):
            # One batch cross-validates the bands that the last run kept, and weighs them for this run.
            masks = np.vstack([training, random.permutation(rows) < sampled])
            pls = fit_pls(values[:, alive], targets, masks, min(components, len(alive)))
            if run:
                self.errors_[run - 1] = np.sqrt(
                    ((held_out_predictions(pls, held) - truth) ** 2).mean(axis=(1, 2)).min()
                )
            if run == runs:
                break
            weights = np.linalg.norm(pls.coefficients(-1), axis=1)
            self.coefficients_[run, alive] = weights
            top = np.argsort(-weights, kind="stable")[: quotas[run]]
            chances = weights[top] + 1e-300
            alive = np.unique(random.choice(alive[top], bands, p=chances / chances.sum()))
            self.subsets_[run, alive] = True
        self.best_run_ = int(np.argmax(self.errors_ <= self.errors_.min() * (1 + 1e-9)))
        return np.flatnonzero(self.subsets_[self.best_run_])
