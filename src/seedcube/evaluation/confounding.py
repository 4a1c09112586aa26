"""Signs that a class can be told by something other than the seed."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from seedcube.evaluation.splits import inner_folds
from seedcube.seeds.seedset import SeedSet

OCCASIONS = re.compile(r"day|date|session|batch|year|season|operator|instrument|folder|日期|批次", re.IGNORECASE)
DATE_IN_NAME = r"(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-2]\d|3[01])(?!\d)"
PURE = 0.98
MOST_BACKGROUND_SEEDS = 4000


@dataclass(frozen=True)
class Coincidence:
    """Every value of `factor` holds one class only."""

    factor: str
    values: int
    straddles: bool  # a value has seeds both in training and in the test, so the test does not guard against it


@dataclass(frozen=True)
class BackgroundTest:
    accuracy: float  # the mean of the classes' recall
    chance: float
    predicts_class: bool


def coincidences(seeds: SeedSet, tests: list[np.ndarray]) -> list[Coincidence]:
    """The factors (scan, day, folder and the like) with which class coincides; `tests` are each split's test rows."""
    found = []
    groupings: set[bytes] = set()
    for factor, values in _factors(seeds.table).items():
        known = (values != "").to_numpy()
        codes = pd.factorize(values)[0]
        count = len(set(codes[known].tolist()))
        if known.mean() < 0.5 or not 1 < count <= known.sum() / 2:
            continue
        if factor == "scan" or factor.startswith("folder"):
            if codes.tobytes() in groupings:  # a folder for each scan says nothing that the scans have not
                continue
            groupings.add(codes.tobytes())
        pairs = pd.DataFrame({"value": codes, "label": seeds.labels})[known].value_counts()
        if pairs.groupby("value").max().sum() >= PURE * known.sum():
            shared = (np.isin(codes[test][known[test]], np.delete(codes, test)).any() for test in tests)
            found.append(Coincidence(factor, count, any(shared)))
    return found


def background_test(seeds: SeedSet, seed: int = 0) -> BackgroundTest | None:
    """Cross-validate a classifier on the ground beside each seed; None where no ground was recorded."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    if seeds.background is None:
        return None
    ground = seeds.background[:, seeds.usable].astype(np.float64)
    rows = np.flatnonzero(np.isfinite(ground).all(axis=1))
    rows = np.random.default_rng(seed).permutation(rows)[:MOST_BACKGROUND_SEEDS]
    ground, labels, groups = ground[rows], seeds.labels[rows], seeds.groups[rows]
    classes, sizes = np.unique(labels, return_counts=True)
    if len(classes) < 2 or sizes.min() < 5 or not ground.std(axis=0).any():
        return None
    right = np.full(len(rows), np.nan)
    for train, test in inner_folds(labels, groups, 5, seed):
        # A ground that was masked to a constant has no variance to invert.
        jitter = np.random.default_rng(seed).normal(0, 1e-6 * ground.std(), ground[train].shape)
        model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.05, priors=np.ones(len(classes)) / len(classes))
        right[test] = model.fit(ground[train] + jitter, labels[train]).predict(ground[test]) == labels[test]
    by_unit = pd.Series(right).groupby([labels, groups]).mean().dropna()
    accuracy, chance, units = float(by_unit.groupby(level=0).mean().mean()), 1 / len(classes), len(by_unit)
    # Seeds of one scan share their ground, so the evidence is counted in scans.
    luck = special.betainc(max(accuracy * units, 1e-9), units * (1 - accuracy) + 1, chance)
    convincing = luck < 0.02 or (accuracy >= 0.95 and luck < 0.1)
    return BackgroundTest(accuracy, chance, bool(convincing and accuracy > chance + 0.1))


def _factors(table: pd.DataFrame) -> dict[str, pd.Series]:
    scans = table["scan"].astype(str)
    factors = {"scan": scans, "folder": scans.str.extract(r"^([^/]*)/", expand=False).fillna("")}
    if (factors["folder"] == table["label"]).all():
        del factors["folder"]  # the folder is where the label came from
    factors["day"] = scans.str.extract(DATE_IN_NAME).fillna("").sum(axis=1)
    named = {name: table[name].fillna("").astype(str) for name in table if OCCASIONS.search(str(name))}
    return factors | {name: values for name, values in named.items() if (values != table["label"]).any()}
