"""A few wavelengths that keep the classes apart, for a multispectral device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from seedcube.evaluation.splits import Split
from seedcube.models.auto.heads import Space, Targets, fit_linear
from seedcube.models.auto.search import DRIFT
from seedcube.models.auto.views import Matrix
from seedcube.spectra.whitening import class_means, has_repeated_scans, within_class_covariance

Bands = NDArray[np.intp]
NOISE_FLOORS = (1e-9, 1e-6, 1e-3)
CURVE_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32)


@dataclass(frozen=True)
class BandChoice:
    bands: Bands  # ascending
    method: str
    curve: dict[int, float]  # validation accuracy of LDA by number of bands


def choose_bands(
    spectra: Matrix, targets: Targets, groups: NDArray[np.str_], folds: list[Split], count: int
) -> BandChoice:
    """Validate each way of choosing, with the choice made inside every fold; then apply the best to all seeds."""
    total = spectra.shape[1]
    counts = sorted({count, *(each for each in (*CURVE_COUNTS, 2 * count) if each <= total)})
    drifts = (0.0, DRIFT) if has_repeated_scans(targets, groups) else (0.0,)
    spectra = spectra / max(float(np.sqrt(spectra.var(axis=0).mean())), 1e-12)

    def ways(rows: Bands, drift: float) -> dict[str, Callable[[int], Bands]]:
        within = within_class_covariance(spectra[rows], targets[rows], groups[rows], drift)[0]
        means = class_means(spectra[rows], targets[rows])
        between = np.cov(means.T, bias=True).reshape(total, total)
        orders = {floor: _stepwise(within, between, floor, counts[-1]) for floor in NOISE_FLOORS}
        stepwise = {f"stepwise, noise floor {floor:.0e}": partial(_first, order) for floor, order in orders.items()}
        return {"evenly spaced": partial(_evenly_spaced, total), **stepwise}

    right: dict[tuple[str, float], dict[int, int]] = {}
    for train, test in folds:
        for drift in drifts:
            for method, choose in ways(train, drift).items():
                hits = right.setdefault((method, drift), dict.fromkeys(counts, 0))
                for each in counts:
                    chosen = spectra[:, choose(each)]
                    head = fit_linear(Space(chosen[train], targets[train], groups[train], drift), NOISE_FLOORS[0])
                    hits[each] += int((head.scores(chosen[test]).argmax(axis=1) == targets[test]).sum())
    method, drift = max(right, key=lambda way: right[way][count])
    validated = sum(len(fold.test) for fold in folds)
    bands = np.sort(ways(np.arange(len(targets)), drift)[method](count))
    return BandChoice(bands, method, {each: hits / validated for each, hits in right[method, drift].items()})


def _first(order: Bands, count: int) -> Bands:
    return order[:count]


def _evenly_spaced(total: int, count: int) -> Bands:
    return ((np.arange(count) + 0.5) * total / count).astype(np.intp)


def _stepwise(within: Matrix, between: Matrix, floor: float, count: int) -> Bands:
    """Add the band that most lowers Wilks' lambda: the greatest total over within variance, given those chosen."""
    bands = len(within)
    noisy = within + floor * np.eye(bands)
    covariances = np.stack([noisy, noisy + between])
    factors = np.zeros((2, count, bands))
    left = np.diagonal(covariances, axis1=1, axis2=2).copy()
    order: list[int] = []
    for step in range(count):
        ratios = left[1] / left[0]
        ratios[order] = -np.inf
        order.append(best := int(ratios.argmax()))
        explained = np.einsum("ks,ksb->kb", factors[:, :step, best], factors[:, :step])
        factors[:, step] = (covariances[:, best] - explained) / np.sqrt(left[:, best, None])
        left = np.maximum(left - factors[:, step] ** 2, floor)
    return np.array(order)
