"""Support vector machines, one for each pair of classes, solved by LIBSVM."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.svm import SVC

from seedcube.deploy.graph import Graph, Tensor
from seedcube.errors import SeedcubeError
from seedcube.models.classical.base import Classical, Lesson, in_batches, settings
from seedcube.models.classical.kernels import WIDTHS, Expansion, gaussian, spread, tuned_least_squares
from seedcube.models.classical.tuning import Examples, choose
from seedcube.spectra import checks
from seedcube.spectra.preprocessing import Matrix

COSTS = (1.0, 10.0, 100.0, 1000.0)
TUNING_SEEDS = 1500
TUNING_TOLERANCE = 0.2  # of a margin: enough to rank settings, in a sixth of the steps that a large C takes
MOST_SEEDS = 6000  # LIBSVM's time grows with their square or worse
MOST_CLASSES = 100  # and the model with the square of these
LANDMARKS = 1500
CHANGED_METHOD = (
    f"Past {MOST_SEEDS:,} seeds or {MOST_CLASSES} classes, an SVM is fitted by least squares, and C has no effect."
)


@dataclass(frozen=True, eq=False)
class Machine:
    """With `duels`, the expansion gives each pair's margin, and a class scores its margin over its closest rival.

    That picks the class that LIBSVM's vote picks whenever one beats all the others, and is a graded confidence too.
    """

    expansion: Expansion
    duels: NDArray[np.intp] | None = None  # (classes, classes - 1) columns of the expansion
    signs: Matrix | None = None

    def scores(self, values: Matrix) -> Matrix:
        margins = self.expansion(values)
        if self.duels is None or self.signs is None:
            return margins
        return (margins[:, self.duels] * self.signs).min(axis=2)

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        margins = self.expansion.to_onnx(graph, x)
        if self.duels is None or self.signs is None:
            return margins
        return graph.reduce("Min", graph.op("Mul", graph.columns(margins, self.duels), self.signs), keepdims=False)


def fit_machines(examples: Examples, gamma: float | None, costs: tuple[float, ...], tol: float = 1e-3) -> list[Machine]:
    """One for each C, from one kernel matrix. No `gamma` means the linear kernel."""
    values, count = examples.values, examples.classes
    kernel = values @ values.T if gamma is None else gaussian(values, values, gamma)
    machines = []
    for cost in costs:
        solved = SVC(C=cost, kernel="precomputed", tol=tol).fit(kernel, examples.targets)
        owners, points = examples.targets[solved.support_], values[solved.support_]
        weights = np.zeros((len(points), len(solved.intercept_)))
        duels, signs = np.zeros((count, count - 1), np.intp), np.zeros((count, count - 1))
        sign = -1 if count == 2 else 1  # scikit-learn turns a lone pair's margin towards the second class
        for pair, (first, second) in enumerate(combinations(range(count), 2)):
            for own, rival, side in ((first, second - 1, sign), (second, first, -sign)):
                weights[owners == own, pair] = solved.dual_coef_[rival, owners == own]
                duels[own, rival], signs[own, rival] = pair, side
        weights = points.T @ weights if gamma is None else weights
        machines.append(Machine(Expansion(points, gamma, weights, solved.intercept_), duels, signs))
    return machines


class KernelClassifier(Classical):
    def _fit_best(self, lesson: Lesson, gammas: list[float | None], costs: tuple[float, ...]) -> None:
        """Past LIBSVM's reach, a least-squares machine on a sample of landmarks takes over, and learns every seed."""
        if len(lesson.examples) > MOST_SEEDS or lesson.examples.classes > MOST_CLASSES:
            expansion, self.sharpness_ = tuned_least_squares(lesson, LANDMARKS, gammas)
            self.machine_ = Machine(expansion)
            self.chosen_.update(gamma=expansion.gamma, note=CHANGED_METHOD)
            return
        folds = lesson.folds(4, TUNING_SEEDS)
        scores = []
        for train, test in folds:
            machines = [each for gamma in gammas for each in fit_machines(train, gamma, costs, TUNING_TOLERANCE)]
            scores.append(np.array([machine.scores(test.values) for machine in machines]))
        found = choose(scores, folds)
        gamma, cost = list(product(gammas, costs))[found.candidate]
        self.machine_, self.sharpness_ = fit_machines(lesson.examples, gamma, (cost,))[0], found.sharpness
        self.chosen_.update(C=cost, gamma=gamma)

    def _classify(self, values: Matrix) -> Matrix:
        return softmax(in_batches(self.machine_.scores, values) * self.sharpness_, axis=1)

    def _write(self, graph: Graph, x: Tensor) -> Tensor:
        return graph.op("Softmax", graph.op("Mul", self.machine_.to_onnx(graph, x), self.sharpness_))


@settings
class SVM(KernelClassifier):
    """`C` and `gamma` are cross-validated where they are None."""

    kernel: str = "rbf"
    C: float | None = None
    gamma: float | None = None

    def _check(self) -> None:
        if checks.choice("kernel", self.kernel, ("rbf", "linear")) == "linear" and self.gamma is not None:
            raise SeedcubeError("kernel=linear has no gamma. Leave gamma out, or use kernel=rbf.")
        for name, value in (("C", self.C), ("gamma", self.gamma)):
            if value is not None:
                checks.number(name, value, 0, 1e6)

    def _learn(self, lesson: Lesson) -> None:
        unit = spread(lesson.examples.values)
        if self.kernel.lower() == "linear":
            self._fit_best(lesson, [None], (self.C,) if self.C else tuple(cost / unit for cost in COSTS))
        else:
            gammas: list[float | None] = [self.gamma] if self.gamma else [width / unit for width in WIDTHS]
            self._fit_best(lesson, gammas, (self.C,) if self.C else COSTS)
