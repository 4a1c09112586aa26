"""A lot's result, in sentences and as a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import TYPE_CHECKING, Any

import pandas as pd

from seedcube.reports.lot_pictures import class_colours, counts_picture, tray_picture
from seedcube.reports.page import Block, Notice, Section, Stat, Stats, Table
from seedcube.seeds.seedset import Tray

if TYPE_CHECKING:
    from seedcube.evaluation.lots import Purity

MOST_TRAYS = 40
MOST_CLASS_COLUMNS = 8


@dataclass(frozen=True)
class Lot:
    predictions: pd.DataFrame
    classes: Sequence[str]
    declared: str | None
    purity: Purity | None
    warnings: Sequence[str]
    notes: Sequence[str]

    @property
    def unknown(self) -> int:
        return int(self.predictions["unknown"].sum())

    def counts(self) -> pd.Series:
        """The seeds of each class; unknown ones are in none."""
        known = self.predictions["predicted"][~self.predictions["unknown"]]
        return known.value_counts().reindex(self.classes, fill_value=0)

    def purity_sentence(self) -> str:
        if (purity := self.purity) is None:
            return ""
        return (
            f"Purity of {self.declared}: {purity.purity:.1%} (95% interval {_between(purity.interval)}), corrected for "
            f"the model's errors; {purity.accepted:,} of {purity.seeds:,} seeds count as {self.declared}."
        )

    def verdict_sentence(self) -> str:
        if (purity := self.purity) is None or purity.minimum is None:
            return ""
        minimum = f"the minimum of {purity.minimum * 100:g}%"
        if purity.verdict == "pass":
            return f"Pass: the whole interval reaches {minimum}."
        if purity.verdict == "fail":
            return f"Fail: the whole interval lies below {minimum}."
        if purity.more_seeds is not None:
            return f"Undecided against {minimum}: test {purity.more_seeds} more seeds, and run all of them together."
        return (
            f"Undecided against {minimum}, and more seeds alone would not settle it. The lot is very near the minimum, "
            "has many unknown seeds, or needs a model whose errors were measured on more scans (train with folds=5)."
        )


def lot_sections(lot: Lot, trays: Mapping[str, Tray], evaluation: Mapping[str, Any]) -> list[Section]:
    counts = lot.counts()
    colours = class_colours(counts, lot.declared)
    sections = [
        Section("", _headline(lot)),
        Section("Classes", [counts_picture(counts, lot.unknown, colours), *_by_scan(lot, counts)]),
        Section("Trays", _trays(lot, trays, colours)),
        Section("Seeds to look at", _doubtful(lot)),
        Section("How to read this", _method(lot, evaluation)),
    ]
    return [section for section in sections if section.blocks]


def _between(interval: tuple[float, float]) -> str:
    """Rounded outwards, so that a bound never appears to reach a minimum that it misses."""
    return f"{floor(interval[0] * 1000) / 10:g}% to {ceil(interval[1] * 1000) / 10:g}%"


def _headline(lot: Lot) -> list[Block]:
    seeds, purity, counts = len(lot.predictions), lot.purity, lot.counts()
    stats = [Stat("Seeds", f"{seeds:,}")]
    if purity is not None:
        detail = f"95% interval {_between(purity.interval)}"
        stats.append(Stat(f"Purity of {lot.declared}", f"{purity.purity:.1%}", detail))
    elif counts.any():
        stats.append(Stat("Commonest class", f"{counts.max() / seeds:.1%}", str(counts.idxmax())))
    stats.append(Stat("Unknown", f"{lot.unknown:,}", f"{lot.unknown / seeds:.1%}; about 5% is usual"))
    if "label" in lot.predictions:
        labelled = lot.predictions[lot.predictions["label"].isin(lot.classes)]
        if len(labelled):
            agree = (labelled["label"] == labelled["predicted"]).mean()
            stats.append(Stat("Agree with their labels", f"{agree:.1%}", f"of {len(labelled):,} seeds"))
    blocks: list[Block] = [Stats(stats)]
    if purity is not None and purity.verdict:
        blocks.append(Notice(lot.verdict_sentence(), "good" if purity.verdict == "pass" else "warning"))
    return [*blocks, *(Notice(text, "warning") for text in lot.warnings), *map(Notice, lot.notes)]


def _by_scan(lot: Lot, counts: pd.Series) -> list[Block]:
    rows = lot.predictions
    if not 1 < rows["scan"].nunique() < len(rows):
        return []
    shown = counts[counts > 0].nlargest(MOST_CLASS_COLUMNS).index
    columns = [("Seeds", rows["unknown"] | True)]
    columns += [(name, (rows["predicted"] == name) & ~rows["unknown"]) for name in shown]
    if (counts > 0).sum() > len(shown):
        columns.append(("Other classes", ~rows["predicted"].isin(shown) & ~rows["unknown"]))
    names, members = zip(*columns, ("Unknown", rows["unknown"]), strict=True)
    sums = pd.concat(members, axis=1, ignore_index=True).groupby(rows["scan"], sort=False).sum().reset_index()
    return [Table(sums.set_axis(["Scan", *names], axis=1), "Seeds of each class in each scan.")]


def _trays(lot: Lot, trays: Mapping[str, Tray], colours: Mapping[str, str]) -> list[Block]:
    rows = lot.predictions
    sizes = rows["scan"].value_counts(sort=False)
    scans = [scan for scan, size in sizes.items() if scan in trays and (size > 1 or len(sizes) <= 4)]
    blocks: list[Block] = [
        tray_picture(scan, trays[scan].labels(), rows[rows["scan"] == scan], colours) for scan in scans[:MOST_TRAYS]
    ]
    if len(scans) > MOST_TRAYS:
        blocks.append(f"These are the first {MOST_TRAYS} of {len(scans):,} trays; predictions.csv places every seed.")
    return blocks


def _doubtful(lot: Lot) -> list[Block]:
    rows = lot.predictions
    odd = rows[rows["unknown"] | (rows["predicted"] != lot.declared if lot.declared else rows["confidence"] < 0.5)]
    if not len(odd):
        return []
    odd = odd.sort_values("novelty", ascending=False)
    shown = pd.DataFrame(
        {
            "Seed": odd["seed_id"],
            "Called": odd["predicted"].mask(odd["unknown"], "unknown"),
            "Novelty": odd["novelty"].astype(float).round(2),
            "Confidence": odd["confidence"].mask(odd["unknown"]),
        }
    )
    which = f"not {lot.declared}" if lot.declared else "uncertain"
    caption = f"Seeds that are unknown or {which}, the strangest first."
    return [Table(shown, caption, percent=["Confidence"], most=30)]


def _method(lot: Lot, evaluation: Mapping[str, Any]) -> list[Block]:
    blocks: list[Block] = [
        "A seed is unknown where its novelty is above 1: it lies farther from every class than 95% of known seeds do "
        "on a new scan. Its nearest class and confidence then mean little."
    ]
    if isinstance(accuracy := evaluation.get("accuracy"), float):
        where = "of scans that it had not seen" if evaluation.get("new_scans_tested") else "that it had not seen"
        blocks.append(f"The model was right on {accuracy:.1%} of seeds {where}.")
    if (purity := lot.purity) is not None:
        recall = (
            "" if purity.sensitivity is None else f" It recognised {purity.sensitivity:.1%} of those of this class."
        )
        blocks.append(
            f"{purity.accepted:,} of {purity.seeds:,} seeds count as {lot.declared}: {purity.counted:.1%}, with an "
            f"exact interval of {_between(purity.counted_interval)}. Unknown seeds count as their nearest class only "
            "as far as false alarms explain them, and never where they are far from every class. The purity at the "
            f"top corrects this share for the errors that the model made on held-out seeds.{recall} Its interval "
            "also allows for how few seeds those were, and assumes that this lot was sampled at random."
        )
    return blocks
