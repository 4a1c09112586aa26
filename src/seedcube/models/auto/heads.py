"""Classifiers in a space whitened by the scatter within classes. Each gives a score a class, on a scale of its own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import cho_factor, cho_solve

from seedcube.deploy.graph import Graph, Tensor
from seedcube.models.auto.views import Matrix
from seedcube.spectra.distances import squared_distances
from seedcube.spectra.whitening import WithinClass, class_means

Targets = NDArray[np.intp]
MOST_LANDMARKS = 2000
MOST_CLUSTERED = 300
SEEDS_A_CLUSTER = 4
SEEDS_A_DIRECTION = 4
CLUSTER_SHRINKAGE = 3e-6
GRADIENT_SEEDS = 200
GRADIENT_OUTPUTS = 24
CHUNK = 4096


class Space:
    """Training seeds in one view, decomposed once for every shrinkage."""

    def __init__(self, features: Matrix, targets: Targets, groups: NDArray[np.str_], drift: float) -> None:
        self.targets, self.classes = targets, int(targets.max()) + 1
        self.scatter = WithinClass(features, targets, groups, drift)
        self.rotated = (features - self.scatter.mean) @ self.scatter.directions
        self.spread = self.rotated.var(axis=0)

    def whitened(self, shrinkage: float) -> tuple[Matrix, Matrix]:
        """The whitened seeds and the projection that makes them. `shrinkage` is a share of the view's variance."""
        kept = self.spread >= min(0.02 * shrinkage, self.spread.max())  # the rest would shrink to nothing
        gains = 1 / np.sqrt(self.scatter.variances[kept] + shrinkage)
        return self.rotated[:, kept] * gains, self.scatter.directions[:, kept] * gains


@dataclass(frozen=True)
class _Distances:
    """Squared distances to fixed points, after an affine map."""

    centre: Matrix
    projection: Matrix
    points: Matrix

    def __call__(self, features: Matrix) -> Matrix:
        return squared_distances((features - self.centre) @ self.projection, self.points)

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        return graph.squared_distances(graph.affine(x, self.projection, -self.centre @ self.projection), self.points)


@dataclass(frozen=True)
class Centres:
    """Heavy-tailed clusters with one shared shape: LDA with one a class, mixture discriminant analysis with more."""

    distances: _Distances
    clusters: int  # a class; the points are in order of class
    radius: float  # the usual squared distance of a seed from its centre

    def scores(self, features: Matrix) -> Matrix:
        fit = -self.radius / 3 * np.log(self.distances(features) + 0.1 * self.radius)
        fit = fit.reshape(len(features), -1, self.clusters)
        best = fit.max(axis=2)
        return best + np.log(np.exp(fit - best[:, :, None]).sum(axis=2))

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        logs = graph.op("Log", graph.op("Add", self.distances.to_onnx(graph, x), 0.1 * self.radius))
        fit = graph.op("Reshape", graph.op("Mul", logs, -self.radius / 3), np.array([0, -1, self.clusters]))
        return graph.reduce("LogSumExp", fit, keepdims=False)


class KernelShape(NamedTuple):
    sharpness: float = 2.0  # the mean squared distance between seeds, in kernel widths
    penalty: float = 0.03
    focus: bool = False  # first stretch the space along the directions in which a trial fit changes fastest
    laplace: bool = False  # exp(-distance), whose long tail suits classes with outliers; otherwise Gaussian


@dataclass(frozen=True)
class KernelRidge:
    """Ridge regression of one-hot classes on a kernel, whose width is part of the projection."""

    distances: _Distances
    weights: Matrix
    laplace: bool

    def scores(self, features: Matrix) -> Matrix:
        return _kernel(self.distances(features), self.laplace) @ self.weights

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        squared = self.distances.to_onnx(graph, x)
        kernel = graph.op("Exp", graph.op("Neg", graph.op("Sqrt", squared) if self.laplace else squared))
        return graph.op("MatMul", kernel, self.weights)


@dataclass(frozen=True)
class Linear:
    weights: Matrix
    bias: Matrix

    def scores(self, features: Matrix) -> Matrix:
        return features @ self.weights + self.bias

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        return graph.affine(x, self.weights, self.bias)


Head = Centres | KernelRidge | Linear


def fit_linear(space: Space, shrinkage: float) -> Linear:
    """LDA whose scores have about unit spread within a class, so that several can vote as equals.

    It needs no tuning: `shrinkage` is raised to the variance of the first direction that the seeds are too few to fix.
    """
    loose = space.scatter.variances[::-1][len(space.targets) // SEEDS_A_DIRECTION :]
    seeds, projection = space.whitened(loose.max(initial=shrinkage))
    centres = class_means(seeds, space.targets, space.classes)
    size = max(float(np.sqrt(centres.var(axis=0).sum())), 1e-12)
    weights = projection @ centres.T / size
    return Linear(weights, -space.scatter.mean @ weights - (centres**2).sum(axis=1) / (2 * size))


def fit_centres(space: Space, shrinkage: float, clusters: int = 1) -> Centres:
    seeds, projection = space.whitened(shrinkage)
    member = space.targets
    if clusters > 1:
        # Clusters are sought among the strong directions, where lots, sides and sittings differ.
        member = _subclasses(space.whitened(max(shrinkage, CLUSTER_SHRINKAGE))[0], space.targets, clusters)
    centres = class_means(seeds, member, space.classes * clusters)
    empty = np.bincount(member, minlength=len(centres)) == 0
    centres[empty] = np.repeat(class_means(seeds, space.targets, space.classes), clusters, axis=0)[empty]
    residuals = seeds - centres[member]
    if clusters > 1:
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        reshape = axes / np.sqrt(np.maximum(variances, 0) + 0.25)
        projection, centres, residuals = projection @ reshape, centres @ reshape, residuals @ reshape
    radius = max(float((residuals**2).sum(axis=1).mean()), 1e-3)
    return Centres(_Distances(space.scatter.mean, projection, centres), clusters, radius)


def fit_kernel(space: Space, shrinkage: float, shape: KernelShape) -> KernelRidge:
    sharpness, penalty, focus, laplace = shape
    seeds, projection = space.whitened(shrinkage)
    onehot = np.eye(space.classes)[space.targets] - 1 / space.classes
    landmarks = np.random.default_rng(0).permutation(len(seeds))[:MOST_LANDMARKS]
    if focus:
        stretch = _gradient_stretch(seeds[landmarks], onehot[landmarks])
        seeds, projection = seeds @ stretch, projection @ stretch
    scale = _kernel_scale(seeds, sharpness)
    points = seeds[landmarks] * scale
    gram = _kernel(squared_distances(points, points), laplace)
    if len(seeds) <= MOST_LANDMARKS:
        weights = _solve(gram, penalty, onehot[landmarks])
    else:
        # Nystrom: every seed is fitted, but through the landmarks, so memory does not grow with the seeds.
        normal, moment = penalty * gram, np.zeros((len(points), space.classes))
        for start in range(0, len(seeds), CHUNK):
            kernel = _kernel(squared_distances(seeds[start : start + CHUNK] * scale, points), laplace)
            normal += kernel.T @ kernel
            moment += kernel.T @ onehot[start : start + CHUNK]
        weights = _solve(normal, 1e-9 * normal.diagonal().mean(), moment)
    return KernelRidge(_Distances(space.scatter.mean, projection * scale, points), weights, laplace)


def _kernel(squared: Matrix, laplace: bool = False) -> Matrix:
    """The kernel of these squared distances, which are used up."""
    if laplace:
        np.sqrt(squared, out=squared)
    return np.exp(np.negative(squared, out=squared), out=squared)


def _kernel_scale(seeds: Matrix, sharpness: float) -> float:
    """The factor that makes the mean squared distance between seeds equal to `sharpness`."""
    return float(np.sqrt(sharpness / max(2 * seeds.var(axis=0).sum(), 1e-30)))


def _gradient_stretch(seeds: Matrix, onehot: Matrix) -> Matrix:
    """A root of the mean outer product of a kernel fit's gradients, as in recursive feature machines."""
    points = seeds * _kernel_scale(seeds, 2.0)
    gram = _kernel(squared_distances(points, points))
    near = gram[:GRADIENT_SEEDS].copy()
    if onehot.shape[1] > GRADIENT_OUTPUTS:
        onehot = onehot @ np.random.default_rng(0).normal(size=(onehot.shape[1], GRADIENT_OUTPUTS))
    outer = np.zeros((points.shape[1],) * 2)
    for weights in _solve(gram, 0.03, onehot).T:
        pull = near * weights
        gradients = pull @ points - pull.sum(axis=1, keepdims=True) * points[: len(near)]
        outer += gradients.T @ gradients
    strengths, axes = np.linalg.eigh(outer)
    return axes * np.maximum(strengths / max(strengths.mean(), 1e-30), 1e-6) ** 0.35


def _subclasses(seeds: Matrix, targets: Targets, clusters: int) -> Targets:
    """Ward's clusters of each class, numbered class by class; a small class gets fewer."""
    member = targets * clusters
    for target in range(targets.max() + 1):
        rows = np.flatnonzero(targets == target)
        count = min(clusters, len(rows) // SEEDS_A_CLUSTER)
        if count > 1:
            sample = seeds[rows[:: -(-len(rows) // MOST_CLUSTERED)]]
            found = fcluster(linkage(sample, "ward"), count, "maxclust") - 1
            member[rows] += squared_distances(seeds[rows], class_means(sample, found, found.max() + 1)).argmin(axis=1)
    return member


def _solve(gram: Matrix, penalty: float, right: Matrix) -> Matrix:
    """Ridge weights; `gram` is used up."""
    gram.flat[:: len(gram) + 1] += penalty
    return cho_solve(cho_factor(gram.T, overwrite_a=True, check_finite=False), right, check_finite=False)
