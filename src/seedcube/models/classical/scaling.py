"""The last step before a classifier: an affine map that puts the features on a common footing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seedcube.deploy.graph import Graph, Tensor
from seedcube.models.classical.sharing import shared
from seedcube.models.classical.tuning import TUNING_SEEDS, Choice, Examples, Fold, choose
from seedcube.spectra.distances import squared_distances
from seedcube.spectra.preprocessing import TINY, Matrix
from seedcube.spectra.scatter import Scatter
from seedcube.spectra.selection import standard_deviations

SCALES = ("auto", "none", "standard", "minmax", "whiten", "discriminant")
SHRINKAGES = (1e-10, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.5, 1.0)
SPARE_AXES = 3  # beside the discriminant axes, for what is not linear


@dataclass(frozen=True, eq=False)
class Affine:
    """(x - centre) times `weights`: a matrix, or a factor for each feature."""

    centre: Matrix
    weights: Matrix

    def __call__(self, values: Matrix) -> Matrix:
        centred = values - self.centre
        return centred @ self.weights if self.weights.ndim == 2 else np.multiply(centred, self.weights, out=centred)

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        return graph.op("MatMul" if self.weights.ndim == 2 else "Mul", graph.op("Sub", x, self.centre), self.weights)


class Scaling(NamedTuple):
    """A kind of scaling with its one setting, to be fitted afresh on each fold."""

    kind: str
    shrinkage: float = 1.0
    drift: float = 0.0

    def fit(self, examples: Examples) -> Affine:
        values = examples.values
        if self.kind == "none":
            return Affine(np.zeros(values.shape[1]), np.ones(values.shape[1]))
        if self.kind == "standard":
            return Affine(values.mean(axis=0), 1 / standard_deviations(values))
        if self.kind == "minmax":
            spans = np.ptp(values, axis=0)
            return Affine(values.min(axis=0), 1 / np.where(spans > TINY * np.abs(values[0]), spans, 1))
        spread = scatter(examples, self.drift)
        components = examples.classes - 1 + SPARE_AXES if self.kind == "discriminant" else None
        return Affine(spread.centre, spread.whitening(self.shrinkage, components))

    def fold(self, fold: Fold) -> Fold:
        affine = self.fit(fold.train)
        return Fold(*(part.with_values(affine(part.values)) for part in fold))


@shared
def scatter(examples: Examples, drift: float) -> Scatter:
    """Groups of one or two seeds, such as a seed's repeats, are no scans: their means differ as seeds do."""
    names, scans = np.unique(examples.groups, return_inverse=True)
    scanned = drift > 0 and names[0] != "" and 3 * len(names) <= len(examples)
    return Scatter.of(examples.values, examples.targets, examples.classes, scans if scanned else None, drift)


@shared
def tuning_folds(examples: Examples, most: int, count: int, seed: int) -> list[Fold]:
    return examples.sample(most, seed).folds(count, seed)


@shared
def choose_scaling(examples: Examples, kind: str, drift: float, seed: int) -> Scaling:
    """`auto` is `discriminant`, unless the nearest seed in standardised features judges better than LDA."""
    if kind not in ("auto", "whiten", "discriminant"):
        return Scaling(kind, drift=drift)
    found = choose_shrinkage(examples, SHRINKAGES, drift, seed)
    if kind == "auto":
        hits = []
        for train, test in map(Scaling("standard").fold, tuning_folds(examples, TUNING_SEEDS, 5, seed)):
            hits.append(train.targets[squared_distances(test.values, train.values).argmin(axis=1)] == test.targets)
        kind = "standard" if np.concatenate(hits).mean() > found.accuracy else "discriminant"
    return Scaling(kind, SHRINKAGES[found.candidate], drift)


@shared
def choose_shrinkage(examples: Examples, shrinkages: tuple[float, ...], drift: float, seed: int) -> Choice:
    """By cross-validated LDA. One decomposition a fold serves every shrinkage."""
    folds = tuning_folds(examples, TUNING_SEEDS, 5, seed)
    scores = []
    for train, test in folds:
        spread = scatter(train, drift)
        rules = [discriminants(spread, shrinkage) for shrinkage in shrinkages]
        scores.append(np.array([(test.values - spread.centre) @ weights + bias for weights, bias in rules]))
    return choose(scores, folds)


def discriminants(spread: Scatter, shrinkage: float) -> tuple[Matrix, Matrix]:
    """LDA's (features, classes) weights on centred features, and its bias."""
    gains = spread.gains(shrinkage)
    means = spread.means @ spread.axes * gains
    return spread.axes @ (means * gains).T, np.log(np.maximum(spread.shares, TINY)) - (means**2).sum(axis=1) / 2
