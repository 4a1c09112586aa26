"""Nearest neighbours by eight distances. Each is a Minkowski distance after a map of the features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper
from scipy.spatial.distance import cdist
from sklearn.covariance import ledoit_wolf

from seedcube.deploy.graph import Graph, Tensor
from seedcube.models.classical.base import Classical, Lesson, in_batches, settings
from seedcube.models.classical.scaling import Affine, Scaling
from seedcube.models.classical.sharing import shared
from seedcube.models.classical.tuning import Examples
from seedcube.spectra import checks
from seedcube.spectra.distances import squared_distances
from seedcube.spectra.preprocessing import TINY, Matrix
from seedcube.spectra.selection import standard_deviations

METRICS = ("cityblock", "chebyshev", "correlation", "cosine", "euclidean", "mahalanobis", "minkowski", "seuclidean")
CANDIDATES = (1, 3, 5, 7, 9, 15, 25)
MOST_POINTS = 10_000


@dataclass(frozen=True, eq=False)
class Space:
    """The remembered seeds, placed so that the metric is the Minkowski distance of this `power`."""

    points: Matrix
    targets: NDArray[np.intp]
    affine: Affine | None
    centred: bool
    unit: bool
    power: float

    @cached_property
    def floor(self) -> float:
        """A squared distance below this is rounding error, by which equal seeds must not be ordered."""
        return 1e-11 * float(np.vdot(self.points, self.points)) / len(self.points)

    def place(self, values: Matrix) -> Matrix:
        values = values if self.affine is None else self.affine(values)
        values = values - values.mean(axis=1, keepdims=True) if self.centred else values
        return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), TINY) if self.unit else values

    def distances(self, placed: Matrix) -> NDArray[np.float32]:
        """In float32, so that distances that differ only by rounding tie here as they do in the model file."""
        if self.power == 2:
            found = np.maximum(squared_distances(placed, self.points), self.floor)
        elif self.power in (1, np.inf):
            found = cdist(placed, self.points, "cityblock" if self.power == 1 else "chebyshev")
        else:
            found = np.array([self._powers(np.abs(self.points - row)) for row in placed]).reshape(-1, len(self.points))
        return found.astype(np.float32)

    def _powers(self, gaps: Matrix) -> Matrix:
        sums = np.einsum("pf,pf->p", gaps * gaps, gaps) if self.power == 3 else (gaps**self.power).sum(axis=1)
        return sums ** (1 / self.power)

    def to_onnx(self, graph: Graph, x: Tensor, k: int) -> Tensor:
        """(seeds, k) numbers of the nearest points. A scan over the seeds keeps memory apart from the batch size."""
        x = x if self.affine is None else self.affine.to_onnx(graph, x)
        x = graph.op("Sub", x, graph.reduce("Mean", x)) if self.centred else x
        x = (
            graph.op("Div", x, graph.op("Max", graph.op("Sqrt", graph.reduce("SumSquare", x)), TINY))
            if self.unit
            else x
        )
        nodes: list[NodeProto] = []

        def op(kind: str, *operands: object, **attributes: object) -> Tensor:
            names = [each if isinstance(each, str) else graph.constant(np.asarray(each)) for each in operands]
            outputs = [f"{x}_{len(nodes)}_{index}" for index in range(2 if kind == "TopK" else 1)]
            nodes.append(helper.make_node(kind, names, outputs, None, None, None, None, **attributes))
            return outputs[-1]

        row, last = f"{x}_row", np.array([-1], np.int64)
        if self.power == 2:
            cross = op("Add", op("MatMul", row, -2 * self.points.T), (self.points**2).sum(axis=1))
            found = op("Max", op("Add", cross, op("ReduceSumSquare", row)), self.floor)
        else:
            gaps = op("Abs", op("Sub", self.points, row))
            if self.power in (1, np.inf):
                found = op("ReduceSum" if self.power == 1 else "ReduceMax", gaps, last, keepdims=0)
            else:
                found = op("Pow", op("ReduceSum", op("Pow", gaps, self.power), last, keepdims=0), 1 / self.power)
        nearest = op("TopK", op("Cast", found, to=TensorProto.FLOAT), np.array([k], np.int64), largest=0)
        takes = helper.make_tensor_value_info(row, TensorProto.DOUBLE, [self.points.shape[1]])
        gives = helper.make_tensor_value_info(nearest, TensorProto.INT64, [k])
        return graph.op("Scan", x, body=helper.make_graph(nodes, "nearest", [takes], [gives]), num_scan_inputs=1)


@shared
def fit_space(examples: Examples, metric: str, p: float, seed: int) -> Space:
    examples = examples.sample(MOST_POINTS, seed)
    values, affine = examples.values, None
    if metric == "seuclidean":
        affine = Scaling("standard").fit(examples)
    elif metric == "mahalanobis":
        deviations = standard_deviations(values)
        few = len(values) < 2 * values.shape[1]  # too few for the sample covariance to be trusted, or inverted
        standard = values / deviations
        covariance = ledoit_wolf(standard)[0] if few else np.atleast_2d(np.cov(standard, rowvar=False))
        variances, axes = np.linalg.eigh(covariance)
        affine = Affine(values.mean(axis=0), axes / deviations[:, None] / np.sqrt(np.maximum(variances, 1e-10)))
    power = {"cityblock": 1.0, "chebyshev": np.inf, "minkowski": float(p)}.get(metric, 2.0)
    rules = (examples.targets, affine, metric == "correlation", metric in ("correlation", "cosine"), power)
    return Space(Space(values, *rules).place(values), *rules)


@shared
def neighbours(space: Space, values: Matrix, count: int) -> NDArray[np.intp]:
    """(seeds, count) classes of the nearest points, nearest first. Of equally near points, the earlier comes first."""
    count = min(count, len(space.points))

    def nearest(batch: Matrix) -> NDArray[np.intp]:
        # Non-negative floats order as their bits do, which leaves room for the point's number as a tie-break.
        keys = space.distances(space.place(batch)).view(np.uint32).astype(np.int64) << 32
        keys |= np.arange(len(space.points))
        keys.partition(count - 1, axis=1)
        return space.targets[np.sort(keys[:, :count], axis=1) & 0xFFFFFFFF]

    return in_batches(nearest, values, 256)


def votes(nearest: NDArray[np.intp], classes: int) -> Matrix:
    cells = nearest + classes * np.arange(len(nearest))[:, None]
    return np.bincount(cells.ravel(), minlength=len(nearest) * classes).reshape(-1, classes) / nearest.shape[1]


@settings
class KNN(Classical):
    """Probabilities are shares of the k votes, and a tie goes to the first class. `k=None` cross-validates it."""

    k: int | None = None
    metric: str = "euclidean"
    p: float = 3

    def _check(self) -> None:
        checks.choice("metric", self.metric, METRICS)
        checks.number("p", self.p, 1, 20, may_be_low=True)
        if self.k is not None:
            checks.whole("k", self.k)

    def _learn(self, lesson: Lesson) -> None:
        rule = (self.metric.lower(), self.p, lesson.fitting.seed)
        self.space_ = fit_space(lesson.examples, *rule)
        k = self.k
        if k is None:
            hits = np.zeros(len(CANDIDATES))
            for train, test in lesson.folds():
                nearest = neighbours(fit_space(train, *rule), test.values, CANDIDATES[-1])
                hits += [(votes(nearest[:, :k], test.classes).argmax(axis=1) == test.targets).sum() for k in CANDIDATES]
            k = CANDIDATES[int(np.flatnonzero(hits == hits.max())[-1])]
        self.chosen_["k"] = self.k_ = min(k, len(self.space_.points))
        if len(self.space_.points) < len(lesson.examples):
            self.chosen_["note"] = f"KNN remembers a sample of about {MOST_POINTS:,} of the training seeds."

    def _classify(self, values: Matrix) -> Matrix:
        return votes(neighbours(self.space_, values, max(self.k_, CANDIDATES[-1]))[:, : self.k_], len(self.classes_))

    def _write(self, graph: Graph, x: Tensor) -> Tensor:
        classes = graph.op("Gather", self.space_.targets.astype(np.int32), self.space_.to_onnx(graph, x, self.k_))
        each = graph.op("Unsqueeze", classes, np.array([2], np.int64))
        matches = graph.cast(graph.op("Equal", each, np.arange(len(self.classes_), dtype=np.int32)), np.float64)
        return graph.reduce("Mean", matches, axis=1, keepdims=False)
