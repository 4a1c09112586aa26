"""How unlike every known class a seed is, and the score above which it is called unknown.

The score joins two distances in the model's embedding. One is Mahalanobis's, under the covariance that all classes
share, along the principal and the discriminant directions. The other is to each class's own principal subspace, and
takes in everything that those directions leave out. Together they find new cultivars better than either alone.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from seedcube.deploy.graph import Graph, Tensor
from seedcube.errors import SeedcubeError
from seedcube.evaluation.lots import FALSE_ALARMS
from seedcube.evaluation.splits import inner_folds, sample_rows
from seedcube.spectra.whitening import class_means

Floats = NDArray[np.float64]
MOST_SEEDS, SEEDS_A_CLASS = 3000, 30
SEARCHED, KEPT, SHARED, OWN, DISCRIMINANTS = 80, 32, 16, 10, 32  # numbers of directions
PRIOR_SEEDS = 3  # the weight of all classes' spread in each class's own
CROWDING, DOUBT = 0.25, 0.25  # exponents for lying between classes, and for a low top probability
TINY = 1e-12


class _Shared(NamedTuple):
    whitening: Floats  # (projected, features)
    centres: Floats  # (classes, features)


class _Own(NamedTuple):
    centres: Floats  # (classes, kept)
    axes: Floats  # (kept, classes * rank), zero where a class has too few seeds
    offsets: Floats  # (classes * rank,): each centre along its axes
    inside: Floats  # (classes, rank): weights that give the mean square of standardised scores
    outside: Floats  # (classes,): the usual squared residual


@dataclass(frozen=True)
class Novelty:
    """Scores are positive, and about 1 or less for a typical known seed."""

    mean: Floats
    projection: NDArray[np.float32]  # (embedding, projected): orthonormal principal axes, then discriminants
    shared: _Shared
    own: _Own
    least_threshold: float = 0.0  # what cross-validation over the training scans says that a new scan needs

    @classmethod
    def fit(cls, embedding: ArrayLike, labels: ArrayLike, groups: ArrayLike | None = None) -> Self:
        targets = np.unique(np.asarray(labels), return_inverse=True)[1]
        rows = sample_rows(targets, max(MOST_SEEDS, SEEDS_A_CLASS * int(targets.max() + 1)))
        points, targets = np.asarray(embedding)[rows].astype(np.float64), targets[rows]
        scans = np.full(len(rows), "") if groups is None else np.asarray(groups)[rows]
        if not np.isfinite(points).all():
            raise SeedcubeError("The model's features are not all numbers. Try another preprocessing or model.")
        fitted = cls._fit(points, targets)
        if np.bincount(targets).max() < 3:
            return fitted
        scores = np.full(len(points), np.nan)
        for train, test in inner_folds(targets, scans, 5):
            scores[test] = cls._fit(points[train], targets[train]).score(points[test], np.ones((len(test), 1)))
        scored = np.isfinite(scores)
        return replace(fitted, least_threshold=_limit_for_a_new_scan(scores[scored], scans[scored]))

    @classmethod
    def _fit(cls, points: Floats, targets: NDArray[np.intp]) -> Self:
        mean = points.mean(axis=0)
        centred = points - mean
        freedom = max(len(points) - int(targets.max()) - 1, 1)
        axes = _principal_axes(centred, min(SEARCHED, max(freedom // 3, 1)))
        kept = min(KEPT, axes.shape[1])
        whitening, centres = _whiten(centred @ axes, targets, 1e-9)
        between = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)[2]
        discriminants = axes @ whitening @ between[: min(len(centres) - 1, DISCRIMINANTS)].T
        # Rounded before anything is fitted on it, because the model file stores it so.
        projection = np.hstack([axes[:, :kept], discriminants]).astype(np.float32)
        projected = centred @ projection

        spread = projected.std(axis=0)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        scale[SHARED:kept] = 0
        whitening, centres = _whiten(projected * scale, targets, 1e-4)
        used = max(min(SHARED + discriminants.shape[1], axes.shape[1]), 1)
        shared = _Shared(scale[:, None] * whitening / np.sqrt(used), centres / np.sqrt(used))
        return cls(mean, projection, shared, _own_subspaces(centred, projected[:, :kept], targets))

    def score(self, embedding: ArrayLike, probabilities: ArrayLike) -> Floats:
        """A score for each of (seeds, features), given the model's (seeds, classes) probabilities."""
        points = np.asarray(embedding)
        blocks = [self._distance(points[start : start + 4096]) for start in range(0, len(points), 4096)]
        return np.concatenate([np.empty(0), *blocks]) * np.exp(DOUBT * (1 - np.asarray(probabilities).max(axis=1)))

    def _distance(self, points: NDArray[Any]) -> Floats:
        own = self.own
        centred = points - self.mean
        projected = centred @ self.projection
        shared = _squared_distances(projected @ self.shared.whitening, self.shared.centres) + TINY
        nearest = shared.min(axis=1)

        principal = projected[:, : own.centres.shape[1]]
        along = ((principal @ own.axes - own.offsets) ** 2).reshape(len(points), *own.inside.shape)
        whole = (centred**2).sum(axis=1, keepdims=True) - 2 * principal @ own.centres.T + (own.centres**2).sum(axis=1)
        residual = np.maximum(whole - along.sum(axis=2), 0) / own.outside
        subspace = ((along * own.inside).sum(axis=2) ** 2 + residual**2).min(axis=1)
        return nearest**0.5 * subspace**0.25 * (nearest / shared.mean(axis=1)) ** CROWDING

    def to_onnx(self, graph: Graph, embedding: Tensor, probabilities: Tensor) -> Tensor:
        """`score`, as a (seeds,) tensor."""
        top = graph.reduce("Max", graph.cast(probabilities, np.float64), keepdims=False)
        doubt = graph.op("Exp", graph.op("Mul", graph.op("Sub", 1.0, top), DOUBT))
        return graph.op("Mul", self.distance_to_onnx(graph, embedding), doubt)

    def distance_to_onnx(self, graph: Graph, embedding: Tensor) -> Tensor:
        """The score of a seed whose class is not in doubt."""
        op, own = graph.op, self.own

        def stored(weights: NDArray[Any]) -> Tensor:
            return graph.cast(graph.constant(weights.astype(np.float32)), np.float64)

        centred = op("Sub", graph.cast(embedding, np.float64), self.mean)
        projected = op("MatMul", centred, stored(self.projection))
        whitened = op("MatMul", projected, self.shared.whitening)
        shared = op("Add", graph.squared_distances(whitened, self.shared.centres), TINY)
        nearest = graph.reduce("Min", shared, keepdims=False)

        principal = graph.columns(projected, range(own.centres.shape[1]))
        along = op("Sub", op("MatMul", principal, stored(own.axes)), own.offsets)
        along = op("Reshape", op("Mul", along, along), np.array([-1, *own.inside.shape]))
        cross = graph.affine(principal, -2 * own.centres.T, (own.centres**2).sum(axis=1))
        whole = op("Add", cross, graph.reduce("Sum", op("Mul", centred, centred)))
        residual = op("Max", op("Sub", whole, graph.reduce("Sum", along, keepdims=False)), 0.0)
        residual = op("Div", residual, own.outside)
        inside = graph.reduce("Sum", op("Mul", along, own.inside), keepdims=False)
        subspace = graph.reduce(
            "Min", op("Add", op("Mul", inside, inside), op("Mul", residual, residual)), keepdims=False
        )

        crowding = op("Div", nearest, graph.reduce("Mean", shared, keepdims=False))
        return op("Mul", op("Mul", op("Pow", nearest, 0.5), op("Pow", subspace, 0.25)), op("Pow", crowding, CROWDING))


def unknown_threshold(held_out_scores: ArrayLike) -> float:
    """The score that about 5% of further known seeds exceed: the conformal quantile, or the largest of too few."""
    scores = np.sort(np.asarray(held_out_scores, np.float64))
    return (
        float(scores[min(int(np.ceil((len(scores) + 1) * (1 - FALSE_ALARMS))), len(scores)) - 1])
        if len(scores)
        else 0.0
    )


def _limit_for_a_new_scan(scores: Floats, scans: NDArray[Any]) -> float:
    """A tray drifts as a whole, so a few scans say less about the next than their many seeds suggest."""
    limit = unknown_threshold(scores)
    names, index = np.unique(scans, return_inverse=True)
    if len(names) < 3:
        return limit
    logs, sizes = np.log(scores + TINY), np.bincount(index)
    means = np.bincount(index, logs) / sizes
    within = ((logs - means[index]) ** 2).sum() / max(len(logs) - len(names), 1)
    between = max(means.var(ddof=1) - within * np.mean(1 / sizes), 0)
    normal, student = stdtrit(np.inf, 1 - FALSE_ALARMS), stdtrit(len(names) - 1, 1 - FALSE_ALARMS)
    known = np.sqrt(normal**2 * (within + between))
    predicted = np.sqrt(normal**2 * within + student**2 * between * (1 + 1 / len(names)))
    return float(limit * np.exp(predicted - known))


def _principal_axes(centred: Floats, count: int) -> Floats:
    """(features, count) leading axes, by subspace iteration, which costs no more than a few passes over the seeds."""
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], min(count + 10, *centred.shape)))
    for _ in range(2):
        basis = np.linalg.qr(centred.T @ np.linalg.qr(centred @ basis)[0])[0]
    return basis @ np.linalg.svd(centred @ basis, full_matrices=False)[2][:count].T


def _whiten(points: Floats, targets: NDArray[np.intp], shrinkage: float) -> tuple[Floats, Floats]:
    """The matrix that makes the scatter within classes a sphere, and the class means under it."""
    means = class_means(points, targets)
    _, singular, directions = np.linalg.svd(points - means[targets], full_matrices=False)
    variances = singular**2 / max(len(points) - len(means), 1)
    floor = shrinkage * variances.mean() + TINY * (points.var(axis=0).mean() or 1)
    whitening = directions.T / np.sqrt(variances + floor)
    return whitening, means @ whitening


def _own_subspaces(centred: Floats, principal: Floats, targets: NDArray[np.intp]) -> _Own:
    centres, sizes = class_means(principal, targets), np.bincount(targets)
    kept = principal.shape[1]
    rank = max(min(OWN, kept // 2, 1000 // len(sizes)), 1)
    axes, inside = np.zeros((kept, len(sizes), rank)), np.zeros((len(sizes), rank))
    residuals = (centred**2).sum(axis=1) - (principal**2).sum(axis=1)
    floor = 1e-8 * ((centred**2).sum(axis=1).mean() or 1)
    for target, size in enumerate(sizes):
        rows = targets == target
        around = principal[rows] - centres[target]
        _, singular, directions = np.linalg.svd(around, full_matrices=False)
        own = min(rank, (size - 1) // 3, kept - 1)
        axes[:, target, :own] = directions[:own].T.astype(np.float32)
        inside[target, :own] = 1 / (own * (singular[:own] ** 2 / size + floor))
        residuals[rows] += (around**2).sum(axis=1) - ((around @ axes[:, target]) ** 2).sum(axis=1)
    residuals = np.maximum(residuals, 0)
    outside = (np.bincount(targets, residuals) + PRIOR_SEEDS * residuals.mean()) / (sizes + PRIOR_SEEDS) + floor
    offsets = np.einsum("ck,kcr->cr", centres, axes).ravel()
    return _Own(centres, axes.reshape(kept, -1), offsets, inside, outside)


def _squared_distances(points: Floats, centres: Floats) -> Floats:
    return np.maximum((points**2).sum(axis=1, keepdims=True) - 2 * points @ centres.T + (centres**2).sum(axis=1), 0)
