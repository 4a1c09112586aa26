"""The report of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from seedcube.reports import spectra
from seedcube.reports.page import Block, Notice, Picture, Section, Stat, Stats, Table
from seedcube.reports.training import MOST_CLASSES_DRAWN, confusion_picture
from seedcube.seeds.seedset import SeedSet

SHARES = ["Validation", "Accuracy", "Precision", "Recall", "F1", "Harmonic F1", "Fitness"]
HEADINGS = {
    "pipeline": "Pipeline",
    "validation_accuracy": "Validation",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "f1_harmonic": "Harmonic F1",
    "kappa": "Kappa",
    "errors": "Errors",
    "feature_count": "Features",
    "fitness": "Fitness",
}
MOST_TABLES = 24


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame  # results.csv, the winner first
    axes: list[str]  # its columns that set pipelines apart
    classes: list[str]
    confusions: Mapping[str, Sequence[Sequence[int]]]
    nested_accuracy: float | None
    validation_seeds: int
    bands: pd.DataFrame  # selection, wavelength, chosen, fits
    pictures: Mapping[str, Sequence[Picture]]  # by preprocessing
    progress: Mapping[str, Any]  # by pipeline: a caption, and curves
    seconds: Mapping[str, float]
    failures: Mapping[str, str]
    notes: list[str]

    @property
    def winner(self) -> str:
        return str(self.table["pipeline"].iloc[0])


def comparison_sections(
    found: Comparison, details: Mapping[str, Any], test: Mapping[str, Any], published: str | None, seeds: SeedSet
) -> list[Section]:
    """`details` is summary.json, and `test` the winner's scores."""
    sections = [
        Section("", _opening(found, details, test, published)),
        Section("Pipelines", _ranking(found)),
        Section("Accuracy by setting", _cross_tables(found)),
        *(Section(f"Spectra and bands: {name}", pictures) for name, pictures in found.pictures.items()),
        Section("Stability of the chosen bands", _frequencies(found.bands, seeds)),
        Section("Searches and training", _progress(found)),
    ]
    return [section for section in sections if section.blocks]


def vigour_section(summary: pd.DataFrame, notes: Sequence[str]) -> Section:
    caption = "GI sums the new seedlings of each day, divided by the day. VI is GI times seedling mass."
    rows = summary.rename(columns=lambda name: "CV" if name == "cv" else name.capitalize())
    return Section("Germination and vigour", [*map(Notice, notes), Table(rows, caption, ["CV"])])


def _opening(
    found: Comparison, details: Mapping[str, Any], test: Mapping[str, Any], published: str | None
) -> list[Block]:
    interval = "95% interval {:.1%} to {:.1%}".format(*test["interval"]) if test["interval"] else "no interval"
    stats = [
        Stat(f"The winner, on {details['split']['held_out']}", f"{test['accuracy']:.1%}", interval),
        Stat("Always guessing the commonest class", f"{test['commonest_class_rate']:.1%}"),
        Stat("Pipelines", f"{len(found.table):,}", f"ranked on {found.validation_seeds:,} validation seeds"),
    ]
    if found.nested_accuracy is not None:
        stats.insert(0, Stat("Each fold picking its own winner", f"{found.nested_accuracy:.1%}", "the figure to quote"))
    blocks: list[Block] = [Notice(text, "warning") for text in (*details["failures"], *details["warnings"])]
    blocks += [Stats(stats), Notice(f"The winner is {found.winner}. Its run is in the folder winner.", "good")]
    blocks += [Notice(text) for text in details["notes"]]
    return blocks + ([f"On its own data, the paper reported {published}."] if published else [])


def _ranking(found: Comparison) -> list[Block]:
    table = found.table
    caption = (
        "Ranked by accuracy on validation seeds, which come from the training seeds. The other scores are on the test "
        "seeds; the best of those owes something to luck, so quote the winner's. results.csv has every row."
    )
    shown = table[[name for name in HEADINGS if name in table]].rename(columns=HEADINGS)
    blocks: list[Block] = [Table(shown.round({"Kappa": 3}), caption, SHARES, most=40 if len(shown) <= 40 else 15)]
    if "parameters" in table:
        networks = table.dropna(subset="parameters")
        cost = {
            "Network": networks["pipeline"],
            "Accuracy": networks["accuracy"],
            "Million parameters": networks["parameters"].astype(float) / 1e6,
            "GFLOPs a seed": networks["gflops"],
            "Seconds to train": networks["pipeline"].map(found.seconds).round(1),
        }
        blocks.append(
            Table(pd.DataFrame(cost), "What each network costs. A multiply-add counts as one operation.", SHARES)
        )
    if len(found.classes) <= MOST_CLASSES_DRAWN:
        picture = confusion_picture(np.array(found.confusions[found.winner]), found.classes)
        blocks.append(replace(picture, caption=f"{found.winner}. {picture.caption}"))
    return blocks


def _cross_tables(found: Comparison) -> list[Block]:
    """Features against models; or, for a grid of two settings such as KNN's distance and k, one against the other."""
    table = found.table.fillna(dict.fromkeys(found.axes, ""))
    steps = [name for name in ("preprocess", "select", "features") if name in table and table[name].nunique() > 1]
    settings = [name for name in found.axes if name not in ("preprocess", "select", "features")]
    table["Features"] = [" / ".join(filter(None, words)) for words in table[steps].to_numpy()]
    if len(settings) == 2 and (table[settings] != "").all(axis=None) and table["model"].nunique() == 1:
        groups = list(table.groupby("Features", sort=False))[:MOST_TABLES]
        return [
            _pivot(rows, settings[0], settings[1], f"Test accuracy{name and ' with '}{name}.") for name, rows in groups
        ]
    table["variant"] = table["pipeline"].str.split(" / ").str[-1]
    table = table[table["Features"] != ""]
    return [_pivot(table, "Features", "variant", "Test accuracy.")] if 1 < table["variant"].nunique() <= 12 else []


def _pivot(table: pd.DataFrame, rows: str, columns: str, caption: str) -> Table:
    wide = table.pivot(index=rows, columns=columns, values="accuracy")
    if (numbers := pd.to_numeric(wide.columns, errors="coerce")).notna().all():
        wide = wide.iloc[:, numbers.argsort()].add_prefix(f"{columns} = ")
    return Table(wide.reset_index().rename(columns={rows: rows.capitalize()}), caption, list(wide.columns))


def _frequencies(bands: pd.DataFrame, seeds: SeedSet) -> list[Block]:
    if bands.empty:
        return []
    shares = {}
    for name, rows in list(bands.groupby("selection", sort=False))[:MOST_TABLES]:
        shares[name] = np.zeros(len(seeds.wavelengths))
        shares[name][np.searchsorted(seeds.wavelengths, rows["wavelength"])] = rows["chosen"] / rows["fits"]
    fits = int(bands["fits"].max())
    picture = spectra.frequencies(spectra.Axis(seeds.wavelengths, seeds.unit), shares, fits)
    return [picture, "bands.csv has the counts." + " Use folds=5 to count over more fits." * (fits < 5)]


def _progress(found: Comparison) -> list[Block]:
    """Of each model's best pipeline."""
    best = found.table.drop_duplicates("model")["pipeline"]
    drawn = {name: found.progress[name] for name in best if name in found.progress}
    return [spectra.curves(f"{name}. {caption}", lines) for name, (caption, lines) in drawn.items()]
