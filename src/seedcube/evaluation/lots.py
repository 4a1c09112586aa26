"""A lot's purity, corrected for the model's known errors, and whether it meets a minimum.

With a share q of seeds called the declared class, a sensitivity s, and a rate f at which other seeds are called so,
purity is (q - f) / (s - f) (Rogan and Gladen 1978). All three are estimates. Each bound of the interval is a quantile
of that formula under their confidence distributions, so it is the exact (Clopper-Pearson) one for a model whose error
rates are known to be zero, and wider the fewer seeds were held out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, betaincinv, fdtri

TAIL = 0.025
DRAWS = 20_000
FALSE_ALARMS = 0.05  # the share of known seeds that a model calls unknown
MOST_SEEDS = 100_000  # no lot test is larger
MOST_RIVALS = 30
Verdict = Literal["pass", "fail", "undecided"]


@dataclass(frozen=True)
class Purity:
    seeds: int
    accepted: int  # counted as the declared class
    counted: float  # their share
    counted_interval: tuple[float, float]  # exact, for a model that never errs
    purity: float
    interval: tuple[float, float]
    sensitivity: float | None  # None where no seed of the class was held out
    minimum: float | None = None
    verdict: Verdict | None = None
    more_seeds: int | None = None  # None where more seeds would not settle it


def assess_purity(
    predicted: ArrayLike,
    declared: int,
    confusion: ArrayLike,
    minimum: float | None = None,
    *,
    unknown: ArrayLike | None = None,
    foreign: ArrayLike | None = None,
) -> Purity:
    """`predicted` and `declared` are positions in `confusion`, which holds held-out counts, true by predicted.

    `foreign` seeds are impurities whatever they are called. Other `unknown` seeds count as they are called while
    they are no more than the model's false alarms would explain; the excess counts against the lot.
    """
    called = np.asarray(predicted)
    flagged, alien = (np.zeros(len(called), bool) if each is None else np.asarray(each) for each in (unknown, foreign))
    held_out = np.asarray(confusion, np.float64)
    counts = np.bincount(called[~alien], minlength=len(held_out))
    most, doubted = int(counts[declared]), int((flagged & ~alien & (called == declared)).sum())
    excessive = doubted > 0 and bdtr(doubted - 1, most, FALSE_ALARMS) > 0.95
    accepted = most - doubted + int((most - doubted) * FALSE_ALARMS / (1 - FALSE_ALARMS)) if excessive else most
    rates, seeds = _ErrorRates(held_out, declared, counts, int(alien.sum())), len(called)

    def decide(size: int) -> tuple[tuple[float, float], Verdict | None]:
        corrected = rates.interval(accepted * size / seeds, most * size / seeds, size)
        # No correction makes a lot purer than if every seed that is not foreign had counted.
        low, high = map(min, corrected, exact_interval(size * (1 - alien.mean()), size), strict=True)
        verdict = minimum and ("pass" if low >= minimum else "fail" if high < minimum else "undecided")
        return (low, high), verdict or None  # type: ignore[return-value]

    interval, verdict = decide(seeds)
    more = None
    if verdict == "undecided" and seeds < MOST_SEEDS and decide(MOST_SEEDS)[1] != "undecided":
        too_few, enough = seeds, MOST_SEEDS
        while enough > too_few * 1.01 + 1:
            middle = int(np.ceil(np.sqrt(too_few * enough)))
            too_few, enough = (middle, enough) if decide(middle)[1] == "undecided" else (too_few, middle)
        more = enough - seeds
    estimate = float(np.clip(min(rates.correct(accepted / seeds), 1 - alien.mean()), *interval))
    exact = exact_interval(accepted, seeds)
    return Purity(
        seeds, accepted, accepted / seeds, exact, estimate, interval, rates.sensitivity, minimum, verdict, more
    )


def exact_interval(hits: float, count: float) -> tuple[float, float]:
    """The Clopper-Pearson 95% interval of a share."""
    low = betaincinv(hits, count - hits + 1, TAIL) if hits > 0 else 0
    return float(low), float(betaincinv(hits + 1, count - hits, 1 - TAIL) if hits < count else 1)


def effective_confusion(confusion: ArrayLike, evaluation: Mapping[str, Any]) -> NDArray[np.float64]:
    """Held-out counts, shrunk to what they say of one lot where errors come scan by scan rather than seed by seed.

    What they say of the average scan is read from the run's interval for accuracy, which resampled whole scans. A lot
    then departs from that average as a scan does, however many seeds are tested.
    """
    counts = np.asarray(confusion, np.float64)
    right, total = np.trace(counts), counts.sum()
    if total - right < 5 or not evaluation.get("interval"):  # too few errors to show how they cluster
        return counts
    counts = counts * min(np.ptp(exact_interval(right, total)) / np.ptp(evaluation["interval"]), 1) ** 2
    return counts / (1 + counts.sum(axis=1, keepdims=True) * evaluation.get("scan_correlation", 0))


def scan_correlation(predictions: pd.DataFrame) -> float:
    """How much of the variance in being right lies between scans of a class, from held-out label, predicted and group.

    It is the intraclass correlation's upper 90% bound, because few scans often agree by chance.
    """
    rows = predictions[predictions["group"] != ""]
    right = (rows["label"] == rows["predicted"]).astype(float)
    by_scan = right.groupby([rows["label"], rows["group"]])
    scans, classes = by_scan.ngroups, rows["label"].nunique()
    if scans - classes < 2 or len(rows) < 2 * scans or right.all() or not right.any():
        return 0.0
    scan_means = by_scan.transform("mean")
    between = ((scan_means - right.groupby(rows["label"]).transform("mean")) ** 2).sum() / (scans - classes)
    between /= fdtri(scans - classes, len(rows) - scans, 0.1)
    within = ((right - scan_means) ** 2).sum() / (len(rows) - scans)
    return float(max(between - within, 0) / max(between + (len(rows) / scans - 1) * within, 1e-12))


class _ErrorRates:
    """How often the declared class is recognised, and how often this lot's other seeds are taken for it."""

    def __init__(self, confusion: NDArray[np.float64], declared: int, counts: NDArray[np.intp], foreign: int) -> None:
        sizes, taken = confusion.sum(axis=1), confusion[:, declared]
        others = np.delete(np.arange(len(sizes)), declared)
        others = others[sizes[others] > 0] if sizes[others].any() else others
        rivals = others[np.lexsort((-taken[others], -counts[others]))][:MOST_RIVALS]
        # The lot's impurities are a mixture of classes, in about the proportions in which they were seen.
        seen = counts[rivals] + 1 / len(rivals)
        recall = (confusion.diagonal()[rivals] + 0.5) / (sizes[rivals] + 0.5)
        random = np.random.default_rng(0)
        mixture = random.gamma(seen, size=(DRAWS, len(rivals))) / recall
        mixture /= mixture.sum(axis=1, keepdims=True) + foreign

        def draw(rows: Any, extra_hit: float, extra_miss: float) -> NDArray[np.float64]:
            return _beta(random, taken[rows] + extra_hit, sizes[rows] - taken[rows] + extra_miss)

        # The lower bound passes a lot, so it takes the exact distributions. The upper takes Jeffreys's, which are
        # narrower where no error was seen.
        self._for_low = draw(declared, 1, 0), (mixture * draw(rivals, 1, 0)).sum(axis=1)
        self._for_high = draw(declared, 0.5, 0.5), (mixture * draw(rivals, 0.5, 0.5) * (taken[rivals] > 0)).sum(axis=1)
        self.sensitivity = float(taken[declared] / sizes[declared]) if sizes[declared] else None
        self._mistaken = float(mixture.mean(axis=0) @ (taken[rivals] / np.maximum(sizes[rivals], 1e-9)))

    def correct(self, share: float) -> float:
        if self.sensitivity is None or self.sensitivity <= self._mistaken:
            return share
        return (share - self._mistaken) / (self.sensitivity - self._mistaken)

    def interval(self, fewest: float, most: float, seeds: int) -> tuple[float, float]:
        """Bounds on purity, where between `fewest` and `most` of the seeds count as the declared class."""
        random = np.random.default_rng(1)
        bounds = []
        for shares, (sensitivity, mistaken), side in (
            (_beta(random, fewest, seeds - fewest + 1), self._for_low, 0),
            (_beta(random, most + 1, seeds - most), self._for_high, 1),
        ):
            informative = sensitivity > mistaken
            purity = np.where(informative, (shares - mistaken) / np.where(informative, sensitivity - mistaken, 1), side)
            bounds.append(float(np.clip(np.quantile(purity, abs(side - TAIL)), 0, 1)))
        # No correction makes a sample more telling than one without a single pure seed.
        return bounds[0], max(*bounds, exact_interval(0, seeds)[1])


def _beta(random: np.random.Generator, hits: ArrayLike, misses: ArrayLike) -> NDArray[np.float64]:
    """DRAWS values for each pair of counts; a count of zero puts them all at the other end."""
    return random.beta(np.maximum(hits, 1e-9), np.maximum(misses, 1e-9), (DRAWS, *np.shape(hits)))
