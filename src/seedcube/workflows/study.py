"""From options to labelled seeds and their splits: the common start of `train` and `compare`."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seedcube.errors import SeedcubeError, listing
from seedcube.evaluation.splits import Plan, Rows, Split, check_classes, copy_numbers, group_units, plan_splits
from seedcube.seeds.resampling import concatenate, resample
from seedcube.seeds.seedset import SeedSet
from seedcube.spectra.repeats import average_repeats
from seedcube.workflows.config import Config
from seedcube.workflows.loading import read_seeds


@dataclass(frozen=True)
class Study:
    seeds: SeedSet  # `groups` are the plan's units
    plan: Plan

    @property
    def trainable(self) -> Rows:
        """The seeds that a final model may learn from: all but an outside test set."""
        return self.plan.splits[0].train if self.plan.kind == "outside" else np.arange(len(self.seeds))

    def fingerprint(self) -> str:
        """Changes with any spectrum, label or split."""
        digest = hashlib.sha256(np.ascontiguousarray(self.seeds.spectra).data)
        for part in (self.seeds.labels, *(split.test for split in self.plan.splits)):
            digest.update(part.tobytes())
        return digest.hexdigest()


def prepare(config: Config) -> Study:
    if not isinstance(config["seed"], int) or not 0 <= config["seed"] < 2**31:
        raise SeedcubeError(f"seed={config['seed']} must be a whole number from 0 to 2,147,483,647.")
    seeds = _read(config, config["data"])
    if config["test"] is None:
        options = (config[key] for key in ("split", "folds", "test_size", "seed"))
        try:
            plan = plan_splits(seeds, *options, named_group=config["group"] is not None)
        except SeedcubeError as error:
            raise SeedcubeError(f"{_name(config['data'])}: {error}") from None
    else:
        seeds, plan = _with_outside_set(seeds, config)
    return Study(seeds.with_columns(group=_unit_names(seeds, plan)), plan)


def _name(data: object) -> str:
    return data if isinstance(data, str) else "The seed set"


def _read(config: Config, data: object, recipe: dict[str, Any] | None = None) -> SeedSet:
    seeds = _labelled(read_seeds(config, data=data, recipe=recipe), data)
    return average_repeats(seeds, config["average"]) if config["average"] else seeds


def _labelled(seeds: SeedSet, data: object) -> SeedSet:
    unlabelled = seeds.labels == ""
    if not len(seeds):
        raise SeedcubeError(f"{_name(data)} holds no seeds. Look at the overlays that `seedcube extract` draws.")
    if unlabelled.all():
        raise SeedcubeError(
            f"{_name(data)} has no labels, so there are no classes to learn. "
            "Put each of two or more classes in its own folder, or give labels=SHEET or label=COLUMN."
        )
    if not unlabelled.any():
        return seeds
    note = f"{unlabelled.sum()} seeds have no label and were left out: {listing(seeds.table['seed_id'][unlabelled])}."
    return replace(seeds[~unlabelled], notes=(*seeds.notes, note))


def _unit_names(seeds: SeedSet, plan: Plan) -> np.ndarray:
    """Each unit is named after its first seed's group, or that seed where the split is not by group."""
    first = np.unique(plan.units, return_index=True)[1]
    groups = seeds.groups[first]
    _, which, sharing = np.unique(groups, return_inverse=True, return_counts=True)
    whole = (groups != "") & (sharing[which] == 1)
    names = np.where(whole, groups, np.char.add("seed ", seeds.table["seed_id"].to_numpy(dtype=str)[first]))
    return names[plan.units]


def _with_outside_set(seeds: SeedSet, config: Config) -> tuple[SeedSet, Plan]:
    if config["folds"]:
        raise SeedcubeError("test= is the test set, so there are no folds to make. Leave out folds= or test=.")
    outside = _read(config, config["test"], seeds.recipe)
    outside = resample(outside, seeds.wavelengths, seeds.unit, seeds.usable)
    notes = []
    copies = copy_numbers(np.vstack([seeds.spectra, outside.spectra])[:, seeds.usable])
    units = group_units(seeds.groups, copies[: len(seeds)])
    # A scan that lent the test set a seed is spent: its other seeds would flatter the result too.
    shared = np.isin(units, units[np.isin(copies[: len(seeds)], copies[len(seeds) :])])
    if shared.all():
        raise SeedcubeError(f"The test set {_name(config['test'])} repeats the seeds or scans of data=. Use new scans.")
    if shared.any():
        notes.append(f"{shared.sum()} seeds of data= were not trained on: test= repeats them or their scans.")
    if unseen := sorted(set(outside.labels) - set(seeds.labels[~shared])):
        notes.append(f"Classes of the test set that were never trained on count as errors: {listing(unseen)}.")
    if common := sorted(set(outside.groups) & set(seeds.groups[~shared]) - {""}):
        notes.append(
            f"data= and test= both name {listing(common)}. If those are the same scans, new scans were not tested."
        )
    check_classes(seeds.labels[~shared], copies[: len(seeds)][~shared])
    outside_units = len(seeds) + group_units(outside.groups, copies[len(seeds) :])
    units = np.unique(np.concatenate([units[~shared], outside_units]), return_inverse=True)[1]
    seeds = seeds[~shared]
    if outside.table["seed_id"].isin(seeds.table["seed_id"]).any():
        seeds = seeds.with_columns(seed_id="data/" + seeds.table["seed_id"])
    both = concatenate([seeds, outside])
    split = Split(np.arange(len(seeds)), np.arange(len(seeds), len(both)))
    return both, Plan("outside", [split], units, tuple(notes))
