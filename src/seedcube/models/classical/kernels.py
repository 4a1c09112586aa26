"""Classifiers that weigh a kernel against remembered points, and the RBF network, which is the simplest of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from seedcube.deploy.graph import Graph, Tensor
from seedcube.models.classical.base import Classical, Lesson, in_batches, settings
from seedcube.models.classical.tuning import Examples, choose
from seedcube.spectra import checks
from seedcube.spectra.distances import squared_distances
from seedcube.spectra.preprocessing import TINY, Matrix

WIDTHS = (0.03, 0.2, 1.0, 5.0)  # gamma, times the mean squared distance from the centre
RIDGES = (1e-6, 1e-4, 1e-2, 1.0)


@dataclass(frozen=True, eq=False)
class Expansion:
    """kernel(x, points) @ weights + bias. With no `gamma` the kernel is linear, and folded into the weights."""

    points: Matrix
    gamma: float | None
    weights: Matrix
    bias: Matrix

    def __call__(self, values: Matrix) -> Matrix:
        return (values if self.gamma is None else gaussian(values, self.points, self.gamma)) @ self.weights + self.bias

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        if self.gamma is not None:
            x = graph.op("Exp", graph.op("Mul", graph.squared_distances(x, self.points), -float(self.gamma)))
        return graph.affine(x, self.weights, self.bias)


def gaussian(values: Matrix, points: Matrix, gamma: float) -> Matrix:
    squares = squared_distances(values, points)
    return np.exp(np.multiply(squares, -gamma, out=squares), out=squares)


def spread(values: Matrix) -> float:
    """The mean squared distance from the centre."""
    return max(float(values.var(axis=0).sum()), TINY**2)


def least_squares(
    examples: Examples, points: Matrix, gamma: float | None, ridges: tuple[float, ...]
) -> list[Expansion]:
    """Regress one-hot classes on the kernel, for each ridge, in memory that does not grow with the seeds."""

    def design(values: Matrix) -> Matrix:
        return values if gamma is None else gaussian(values, points, gamma)

    centre, targets = design(points).mean(axis=0), examples.one_hot
    gram, cross = np.zeros((len(centre) + 1,) * 2), np.zeros((len(centre) + 1, examples.classes))
    for start in range(0, len(examples), 2000):
        rows = design(examples.values[start : start + 2000]) - centre
        rows = np.column_stack([rows, np.ones(len(rows))])
        gram += rows.T @ rows
        cross += rows.T @ targets[start : start + 2000]
    penalty = np.diag(np.append(np.full(len(centre), gram.diagonal()[:-1].mean() + TINY), 0))
    solutions: list[Matrix] = [np.linalg.solve(gram + ridge * penalty, cross).astype(float) for ridge in ridges]
    return [Expansion(points, gamma, each[:-1], each[-1] - centre @ each[:-1]) for each in solutions]


def tuned_least_squares(lesson: Lesson, centres: int, gammas: list[float | None]) -> tuple[Expansion, float]:
    """The best width and ridge on about `centres` of the seeds as points, and the sharpness of its scores."""
    seed, folds = lesson.fitting.seed, lesson.folds(3)
    scores = []
    for train, test in folds:
        points = train.sample(centres, seed).values
        scores.append(
            np.array([fit(test.values) for gamma in gammas for fit in least_squares(train, points, gamma, RIDGES)])
        )
    found = choose(scores, folds)
    gamma, ridge = divmod(found.candidate, len(RIDGES))
    points = lesson.examples.sample(centres, seed).values
    return least_squares(lesson.examples, points, gammas[gamma], (RIDGES[ridge],))[0], found.sharpness


@settings
class RBFNetwork(Classical):
    """Gaussian units on `centres` of the training seeds, and a linear output layer. `gamma=None` cross-validates it."""

    centres: int = 500
    gamma: float | None = None

    def _check(self) -> None:
        checks.whole("centres", self.centres, 2, 5000)
        if self.gamma is not None:
            checks.number("gamma", self.gamma)

    def _learn(self, lesson: Lesson) -> None:
        unit = spread(lesson.examples.values)
        gammas: list[float | None] = [self.gamma] if self.gamma else [width / unit for width in WIDTHS]
        self.expansion_, self.sharpness_ = tuned_least_squares(lesson, self.centres, gammas)
        self.chosen_.update(gamma=self.expansion_.gamma, centres=len(self.expansion_.points))

    def _classify(self, values: Matrix) -> Matrix:
        return softmax(in_batches(self.expansion_, values) * self.sharpness_, axis=1)

    def _write(self, graph: Graph, x: Tensor) -> Tensor:
        return graph.op("Softmax", graph.op("Mul", self.expansion_.to_onnx(graph, x), self.sharpness_))
