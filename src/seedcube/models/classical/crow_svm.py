"""An RBF support vector machine whose C and gamma are found by crow search."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray
from sklearn.svm import _libsvm

from seedcube.models.classical.base import Lesson, Progress, settings
from seedcube.models.classical.kernels import spread
from seedcube.models.classical.svm import KernelClassifier
from seedcube.models.classical.tuning import Fold
from seedcube.spectra import checks
from seedcube.spectra.distances import squared_distances
from seedcube.spectra.preprocessing import Matrix
from seedcube.swarm.crows import crow_search
from seedcube.swarm.search import Search

SEARCH_SEEDS = 600
DECIMALS = 1  # of log10 C and log10 gamma: steps of 26%, finer than cross-validation can tell apart


class FoldErrors:
    """The cross-validated error rate at (log10 C, log10 gamma). Distances are computed once, and no fit twice."""

    def __init__(self, folds: Sequence[Fold]) -> None:
        self.folds = folds
        self.squares = [
            squared_distances(np.vstack([train.values, test.values]), train.values) for train, test in folds
        ]
        self.seeds = sum(len(test) for _, test in folds)
        self.known: dict[tuple[float, float, int], int] = {}

    def __call__(self, position: Matrix, bar: float) -> float:
        cost, gamma = settings_at(position)
        errors = 0
        for fold in range(len(self.folds)):
            if errors / self.seeds >= bar:
                break
            if (cost, gamma, fold) not in self.known:
                self.known[cost, gamma, fold] = self._errors(cost, gamma, fold)
            errors += self.known[cost, gamma, fold]
        return errors / self.seeds

    def _errors(self, cost: float, gamma: float, fold: int) -> int:
        train, test = self.folds[fold]
        kernel = np.exp(np.maximum(-gamma * self.squares[fold], -80))  # LIBSVM's cache is float32, slow when denormal
        # SVC's checks of its input take longer than these small fits, and hold the interpreter's lock.
        _libsvm.set_verbosity_wrap(0)
        solved = _libsvm.fit(kernel[: len(train)], train.targets.astype(np.float64), kernel="precomputed", C=cost)
        predicted = _libsvm.predict(kernel[len(train) :], *solved[:7], kernel="precomputed")
        return int((predicted != test.targets).sum())


def settings_at(position: Matrix) -> tuple[float, float]:
    cost, gamma = 10 ** position.round(DECIMALS)
    return float(cost), float(gamma)


def search_svm(folds: Sequence[Fold], costs: Sequence[float], gammas: Sequence[float], **options: float) -> Search:
    """Search between these limits, on logarithmic scales. `options` go to `crow_search`."""
    errors = FoldErrors(folds)
    low, high = np.log10([costs, gammas]).T
    with ThreadPoolExecutor(cpu_count()) as pool:

        def judge(positions: Matrix, bars: Matrix) -> NDArray[np.float64]:
            return np.array(list(pool.map(errors, positions, bars)))

        return crow_search(judge, low, high, **options)  # type: ignore[arg-type]


@settings
class CrowSVM(KernelClassifier):
    """Fitness is accuracy over `folds` of the training seeds. `gamma_range=None` follows the features' spread."""

    C_range: Sequence[float] = (0.01, 20000)
    gamma_range: Sequence[float] | None = None
    crows: int = 15
    iterations: int = 100
    flight: float = 2.5
    awareness: float = 0.1
    folds: int = 5

    def _check(self) -> None:
        checks.span("C_range", self.C_range)
        if self.gamma_range is not None:
            checks.span("gamma_range", self.gamma_range)
        checks.whole("crows", self.crows, 2)
        checks.whole("iterations", self.iterations)
        checks.whole("folds", self.folds, 2)
        checks.number("flight", self.flight)
        checks.number("awareness", self.awareness, 0, 1, may_be_low=True)

    def _learn(self, lesson: Lesson) -> None:
        unit = spread(lesson.examples.values)
        self.search_ = search_svm(
            lesson.folds(self.folds, SEARCH_SEEDS),
            sorted(self.C_range),
            sorted(self.gamma_range or (0.003 / unit, 30 / unit)),
            crows=self.crows,
            iterations=self.iterations,
            flight=self.flight,
            awareness=self.awareness,
            seed=lesson.fitting.seed,
        )
        cost, gamma = settings_at(self.search_.position)
        self._fit_best(lesson, [gamma], (cost,))
        self.chosen_["fitness"] = 1 - self.search_.cost

    def progress(self) -> Progress:
        curve = ("Iteration", "Best fitness", (1 - self.search_.history).tolist())
        return Progress("Crow search. Fitness is cross-validated accuracy within the training seeds.", [curve])
