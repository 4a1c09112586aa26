"""Which seeds train and which test. What must not straddle a split is a unit: a scan, a group, or a seed's copies."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

from seedcube.errors import SeedcubeError, listing, suggest
from seedcube.seeds.seedset import SeedSet

Rows = NDArray[np.intp]
KINDS = ("auto", "group", "random", "kennard_stone")
FEWEST_SEEDS = 3
MOST_CLASSES = 1000
MOST_KENNARD_STONE = 10_000
NOT_NEW_SCANS = "New scans were not tested"


class Split(NamedTuple):
    train: Rows
    test: Rows


@dataclass(frozen=True)
class Plan:
    kind: str  # group, random, kennard_stone or outside
    splits: list[Split]
    units: Rows  # a number for each seed; equal numbers never straddle a split
    notes: tuple[str, ...] = ()


def plan_splits(
    seeds: SeedSet,
    kind: str = "auto",
    folds: int | None = None,
    test_size: float = 0.25,
    seed: int = 0,
    *,
    named_group: bool = False,
) -> Plan:
    """One hold-out, or `folds` of them. `named_group` says that the user chose the groups, so they are binding."""
    _check_options(kind, folds, test_size)
    labels, copies = seeds.labels, copy_numbers(seeds.spectra[:, seeds.usable])
    check_classes(labels, copies)
    groups = group_units(seeds.groups, copies)
    grouped = bool((seeds.groups != "").any())
    lone = _lone_classes(labels, groups)
    # Lone classes can only be trained on. Where they are most classes, what is left would say too little.
    feasible = grouped and len(set(labels)) - len(lone) >= max(2, len(lone))
    if not feasible and (kind == "group" or (named_group and kind != "random")):
        cause = f"{listing(lone)} each lie in a single one" if grouped else "the data names none"
        raise SeedcubeError(
            f"Whole scans or groups cannot be held out: {cause}. "
            "Add scans, name other groups with group=COLUMN, or use split=random, which does not test new scans."
        )
    notes = []
    if (repeated := len(copies) - len(set(copies.tolist()))) > 0:
        notes.append(f"{repeated} seeds repeat another seed's spectrum exactly; copies stay on one side of the split.")
    if kind in ("auto", "group") and feasible:
        kind, units = "group", groups
    elif kind == "auto":
        kind, units = "random", group_units(np.where(np.isin(labels, lone), -1 - copies, groups), copies)
        if grouped:
            notes.append(f"{NOT_NEW_SCANS}: {listing(lone)} have one scan each, so the split is by seed.")
        else:
            notes.append(f"{NOT_NEW_SCANS}: the data names no scans, so the split is by seed.")
    elif kind == "kennard_stone" and named_group:
        units = groups
    else:
        units = copies
        notes.append(f"{NOT_NEW_SCANS}: split={kind} puts seeds of one scan on both sides.")
    if kind == "kennard_stone":
        notes.append("Kennard-Stone trains on the extreme seeds and tests on the typical ones, which favours a model.")
        splits = _splits(labels, units, [_kennard_stone_test(seeds, units, test_size)])
    elif folds:
        splits = _deal(labels, units, folds, seed)
    else:
        splits = _splits(labels, units, [_hold_out(labels, units, test_size, seed)])
    if not splits:
        raise SeedcubeError("No scan can be held out without losing a class. Add scans, or use split=random.")
    if folds and len(splits) < folds:
        notes.append(f"The data allows only {len(splits)} of the {folds} folds.")
    tested = np.concatenate([split.test for split in splits])
    if untested := sorted(set(labels) - set(labels[tested])):
        notes.append(f"Not tested, for want of another scan to hold out: {listing(untested, 20)}.")
    return Plan(kind, splits, units, tuple(notes))


def inner_folds(labels: ArrayLike, groups: ArrayLike | None, folds: int, seed: int = 0) -> list[Split]:
    """Up to `folds` stratified folds for a model's own use. Every class trains in each.

    Groups stay whole, except those of a class that has only one, which could otherwise never be validated.
    """
    labels = np.asarray(labels)
    alone = np.arange(len(labels))
    units = alone if groups is None else _numbers(np.asarray(groups))
    divided = np.isin(units, units[np.isin(labels, _lone_classes(labels, units))])
    splits = _deal(labels, _numbers(np.where(divided, -1 - alone, units)), folds, seed)
    if not splits:
        raise SeedcubeError("There are too few training seeds to hold any out for validation. Add seeds.")
    return splits


def sample_rows(labels: ArrayLike, most: int, seed: int = 0) -> Rows:
    """About `most` rows, in order. Classes keep their shares, except that a small one keeps enough to be learned."""
    classes = _numbers(np.asarray(labels))
    if len(classes) <= most:
        return np.arange(len(classes))
    order, sizes = _shuffled(classes, seed), np.bincount(classes)
    quotas = np.maximum(sizes * most // len(classes), max(most // (2 * len(sizes)), FEWEST_SEEDS))
    ranks = np.arange(len(classes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(order[ranks < quotas[classes[order]]])


def check_classes(labels: NDArray[np.str_], copies: Rows) -> None:
    """Refuse classes that cannot be both learned and tested."""
    sizes = pd.Series(copies).groupby(labels).nunique()
    if len(sizes) < 2:
        raise SeedcubeError(
            f"The data has a single class ({listing(sizes.index)}), and a classifier needs two or more. "
            "Put each class in its own folder, or give labels=SHEET or label=COLUMN."
        )
    if len(sizes) > MOST_CLASSES:
        raise SeedcubeError(f"The data has {len(sizes):,} classes; the limit is {MOST_CLASSES:,}. Check label=.")
    if len(small := sizes[sizes < FEWEST_SEEDS]):
        named = listing(f"{name} ({size})" for name, size in small.items())
        raise SeedcubeError(
            f"Too few distinct seeds to split these classes: {named}. Each needs at least {FEWEST_SEEDS}. "
            "Check their spelling, add seeds, or leave them out."
        )


def copy_numbers(spectra: NDArray[np.float32]) -> Rows:
    """A number for each row, equal where rows are identical."""
    return _numbers(np.array([hash(row.tobytes()) for row in np.ascontiguousarray(spectra + np.float32(0))]))


def group_units(groups: NDArray[Any], copies: Rows) -> Rows:
    """The finest units that keep both groups and copies whole, so that a copied scan joins its original."""
    numbers, count = _numbers(groups), len(groups)
    links = coo_array((np.ones(count), (numbers, count + _numbers(copies))), shape=(2 * count, 2 * count))
    return _numbers(connected_components(links, directed=False)[1][numbers])


def kennard_stone(points: NDArray[np.floating], count: int) -> Rows:
    """The farthest pair of rows, then each row that is farthest from its nearest chosen one."""
    distances = squareform(pdist(points))
    chosen = list(divmod(int(distances.argmax()), len(points)))
    nearest = distances[chosen].min(axis=0)
    while len(chosen) < count:
        nearest[chosen] = -1
        chosen.append(int(nearest.argmax()))
        np.minimum(nearest, distances[chosen[-1]], out=nearest)
    return np.array(chosen[:count])


def _check_options(kind: str, folds: int | None, test_size: float) -> None:
    if kind not in KINDS:
        raise SeedcubeError(f"There is no split '{kind}'. {suggest(str(kind), KINDS)}")
    if folds is not None and (not isinstance(folds, int) or folds < 2):
        raise SeedcubeError(f"folds={folds} must be a whole number, 2 or more.")
    if not isinstance(test_size, float) or not 0 < test_size < 1:
        raise SeedcubeError(f"test_size={test_size} must be a fraction between 0 and 1, such as 0.25.")
    if folds and kind == "kennard_stone":
        raise SeedcubeError("split=kennard_stone makes one hold-out. Leave out folds=, or choose another split.")


def _numbers(names: NDArray[Any]) -> Rows:
    """Number the names in order of appearance; each empty name gets a number of its own."""
    numbers = pd.factorize(names)[0]
    if names.dtype.kind in "UO":
        numbers = pd.factorize(np.where(names == "", -1 - np.arange(len(names)), numbers))[0]
    return numbers.astype(np.intp)


def _lone_classes(labels: NDArray[Any], units: Rows) -> list[Any]:
    sizes = pd.Series(units).groupby(labels).nunique()
    return list(sizes.index[sizes < 2])


def _strata(labels: NDArray[Any], units: Rows) -> Rows:
    """For each unit, the class in it that fewest units hold, which is the one most in need of being spread."""
    pairs = pd.DataFrame({"unit": units, "label": _numbers(labels)}).drop_duplicates()
    pairs["units"] = pairs.groupby("label")["unit"].transform("size")
    return pairs.sort_values(["unit", "units", "label"]).drop_duplicates("unit")["label"].to_numpy()


def _shuffled(strata: Rows, seed: int) -> Rows:
    return np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))


def _deal(labels: NDArray[Any], units: Rows, folds: int, seed: int) -> list[Split]:
    order = _shuffled(_strata(labels, units), seed)
    return _splits(labels, units, [order[fold::folds] for fold in range(min(folds, len(order)))])


def _test_count(available: int, test_size: float) -> int:
    return min(max(round(available * test_size), 1), available - 1)


def _hold_out(labels: NDArray[Any], units: Rows, test_size: float, seed: int) -> Rows:
    strata = _strata(labels, units)
    order = _shuffled(strata, seed)
    members = np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)
    held = np.concatenate([each[: _test_count(len(each), test_size)] for each in members])
    return held if len(held) else order[: _test_count(len(order), test_size)]


def _kennard_stone_test(seeds: SeedSet, units: Rows, test_size: float) -> Rows:
    strata = _strata(seeds.labels, units)
    if np.bincount(strata).max() > MOST_KENNARD_STONE:
        raise SeedcubeError(f"Kennard-Stone takes up to {MOST_KENNARD_STONE:,} seeds a class. Use split=auto.")
    centres = pd.DataFrame(seeds.spectra[:, seeds.usable]).groupby(units).mean().to_numpy()
    held = []
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        chosen = kennard_stone(centres[members], len(members) - _test_count(len(members), test_size))
        held.append(np.delete(members, chosen))
    return np.concatenate(held)


def _splits(labels: NDArray[Any], units: Rows, held_units: list[Rows]) -> list[Split]:
    """Hold these units out in turn, but give back any without which a class would not be learned."""
    classes = _numbers(labels)
    splits = []
    for held in held_units:
        test = np.isin(units, held)
        while len(missing := np.flatnonzero(np.bincount(classes[~test], minlength=classes.max() + 1) == 0)):
            test &= units != units[np.argmax(classes == missing[0])]
        if test.any():
            splits.append(Split(np.flatnonzero(~test), np.flatnonzero(test)))
    return splits
