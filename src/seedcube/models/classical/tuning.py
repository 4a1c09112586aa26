"""Cross-validation inside the training seeds, by which a model chooses its settings and calibrates its confidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from seedcube.evaluation.splits import inner_folds, sample_rows
from seedcube.spectra.preprocessing import TINY, Matrix

TUNING_SEEDS = 3000


@dataclass(frozen=True, eq=False)
class Examples:
    values: Matrix  # (seeds, features)
    targets: NDArray[np.intp]  # below `classes`
    groups: NDArray[np.str_]
    classes: int

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def one_hot(self) -> Matrix:
        return np.eye(self.classes)[self.targets]

    def with_values(self, values: Matrix) -> Examples:
        return replace(self, values=values)

    def take(self, rows: NDArray[np.intp]) -> Examples:
        return Examples(self.values[rows], self.targets[rows], self.groups[rows], self.classes)

    def sample(self, most: int, seed: int) -> Examples:
        return self if len(self) <= most else self.take(sample_rows(self.targets, most, seed))

    def splits(self, count: int, seed: int) -> Sequence[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        if np.bincount(self.targets).max() < 2:  # with one seed a class there is nothing to hold out
            return [(np.arange(len(self)), np.arange(len(self)))]
        return inner_folds(self.targets, self.groups, count, seed)

    def folds(self, count: int, seed: int) -> list[Fold]:
        return [Fold(self.take(train), self.take(test)) for train, test in self.splits(count, seed)]


class Fold(NamedTuple):
    train: Examples
    test: Examples


class Choice(NamedTuple):
    candidate: int
    accuracy: float
    sharpness: float  # what to multiply the scores by before a softmax


def choose(scores: Sequence[Matrix], folds: Sequence[Fold]) -> Choice:
    """The best candidate, from each fold's (candidates, held-out seeds, classes) scores.

    Accuracy decides. Among candidates too close for it to tell apart, the log loss of calibrated probabilities does.
    """
    pooled = np.concatenate(scores, axis=1)
    targets = np.concatenate([fold.test.targets for fold in folds])
    accuracies = (pooled.argmax(axis=2) == targets).mean(axis=1)
    best = accuracies.max()
    near = np.argsort(-accuracies, kind="stable")[:6]
    near = near[accuracies[near] >= best - np.sqrt(best * (1 - best) / len(targets)) / 2]
    calibrations = [calibrate(pooled[candidate], targets) for candidate in near]
    winner = int(np.argmin([loss for loss, _ in calibrations]))
    return Choice(int(near[winner]), float(accuracies[near[winner]]), calibrations[winner][1])


def calibrate(scores: Matrix, targets: NDArray[np.intp]) -> tuple[float, float]:
    """The least log loss of softmax(sharpness x scores), and that sharpness."""
    gaps = scores - scores.max(axis=1, keepdims=True)
    unit = max(float(np.median(scores.std(axis=1))), TINY)
    # One imagined error keeps the sharpness finite when every held-out seed is right (Platt 1999), and a floor under
    # each probability keeps one wild spectrum from flattening all the rest.
    doubt, rivals = 1 / (len(targets) + 2), np.partition(gaps, -2, axis=1)[:, -2]
    own = gaps[np.arange(len(targets)), targets]

    def loss(power: float) -> float:
        sharpness = np.exp(power) / unit
        totals = np.exp(np.maximum(gaps * sharpness, -50)).sum(axis=1)
        right = np.log(np.exp(own * sharpness) / totals + doubt / scores.shape[1])
        return float(-right.mean() - doubt * np.median(rivals * sharpness - np.log(totals)))

    coarse = min(np.arange(-4.0, 8), key=loss)
    found = minimize_scalar(loss, bounds=(coarse - 1, coarse + 1), method="bounded", options={"xatol": 0.05})
    return float(found.fun), float(np.exp(found.x) / unit)
