"""What a 1D network sees of a spectrum: its logarithm, whitened by the scatter within classes.

Varieties differ in directions of tiny variance, which gradient descent does not find in the spectra as measured.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.extmath import randomized_svd

from seedcube.deploy.graph import Graph, Tensor
from seedcube.evaluation.splits import inner_folds, sample_rows
from seedcube.spectra.whitening import WithinClass, has_repeated_scans, within_class_covariance

Matrix = NDArray[np.float64]
Targets = NDArray[np.intp]
SHRINKAGES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
DRIFTS = (0.0, 10.0, 100.0)
MOST_DIRECTIONS = 160
MOST_SEEDS = 10_000
TUNING_SEEDS = 750
TUNING_FOLDS = 3
AS_GOOD = 1.04


@dataclass(frozen=True)
class Conditioning:
    """`(log(spectra) - mean) @ into @ back`, in float64. The result runs along the wavelengths, with variance 1."""

    floor: float | None  # the least value under the logarithm; None where spectra are not positive, and take none
    mean: Matrix
    into: Matrix  # (bands, directions)
    back: Matrix  # (directions, bands)
    noise: float  # one standard deviation within a class, after `into`
    shrinkage: float
    drift: float

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        if self.floor is not None:
            x = graph.op("Log", graph.op("Max", x, self.floor))
        whitened = graph.cast(graph.op("MatMul", graph.op("Sub", x, self.mean), self.into), np.float32)
        return graph.op("MatMul", whitened, self.back.astype(np.float32))


def fit_conditioning(
    spectra: NDArray[np.float32],
    targets: Targets,
    groups: NDArray[np.str_],
    augment: Callable[[Matrix], Matrix],
    shrinkage: float | None,
    seed: int,
) -> Conditioning:
    """Whatever `augment` changes counts as scatter too, or whitening would blow it up."""
    rows = sample_rows(targets, MOST_SEEDS, seed)
    values, targets, groups = spectra[rows].astype(np.float64), targets[rows], groups[rows]
    least = 0.02 * float(np.median(np.abs(values)))
    floor = least if least > 0 and (values > least).mean() > 0.99 else None
    values = augment(values) if floor is None else np.log(np.maximum(augment(values), floor))
    mean = values.mean(axis=0)
    axes = randomized_svd(values - mean, MOST_DIRECTIONS, n_iter=1, power_iteration_normalizer="QR", random_state=0)[2]
    scores = (values - mean) @ axes.T
    shrinkage, drift = _tune(scores, targets, groups, SHRINKAGES if shrinkage is None else (shrinkage,), seed)
    matrix = WithinClass(scores, targets, groups, drift).whitening(shrinkage).matrix
    whitened = scores @ matrix
    size = float(np.sqrt(whitened.var(axis=0).sum() / len(mean))) or 1.0
    # The means of small scans scatter in every direction, so drift can leave all of them far below 1.
    spread = float(np.sqrt(np.linalg.eigvalsh(within_class_covariance(whitened, targets)[0])[-1])) if drift else 1.0
    return Conditioning(floor, mean, axes.T @ matrix / size, axes, spread / size, shrinkage, drift)


def _tune(
    values: Matrix, targets: Targets, groups: NDArray[np.str_], shrinkages: tuple[float, ...], seed: int
) -> tuple[float, float]:
    """The shrinkage and drift under which kernel ridge, a quick stand-in for the network, does best on unseen scans."""
    rows = sample_rows(targets, TUNING_SEEDS, seed)
    values, targets, groups = values[rows], targets[rows], groups[rows]
    if np.bincount(targets).max() < TUNING_FOLDS:
        return shrinkages[0], 0.0
    onehot = np.eye(targets.max() + 1)[targets]
    weights = 1 / np.bincount(targets)[targets]
    drifts = DRIFTS if has_repeated_scans(targets, groups) else DRIFTS[:1]
    errors = dict.fromkeys(product(shrinkages, drifts), 0.0)
    for (train, test), drift in product(inner_folds(targets, groups, TUNING_FOLDS, seed), drifts):
        scatter = WithinClass(values[train], targets[train], groups[train], drift)
        for shrinkage in shrinkages:
            whitened = scatter.whitening(shrinkage).apply(values)
            ridge = KernelRidge(alpha=0.03, kernel="rbf", gamma=1 / max(whitened[train].var(axis=0).sum(), 1e-30))
            guessed = ridge.fit(whitened[train], onehot[train]).predict(whitened[test])
            errors[shrinkage, drift] += weights[test] @ ((guessed - onehot[test]) ** 2).sum(axis=1)
    # Of those that are about as good, the first: the most shrinkage, which a network learns best from, and no drift.
    return next(choice for choice, error in errors.items() if error <= AS_GOOD * min(errors.values()))
