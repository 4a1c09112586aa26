"""`seedcube inspect`: what `data=` holds and what is wrong with it, before any long work."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seedcube.cubes.finding import Scan
from seedcube.cubes.naming import legible
from seedcube.cubes.opening import Optics, open_scan
from seedcube.errors import SeedcubeError, listing
from seedcube.seeds.assembly import Entry, Grid, describe, misfits, seed_table, shared_grid
from seedcube.seeds.parts import COLUMNS
from seedcube.seeds.resampling import describe_grid
from seedcube.seeds.seedset import SeedSet
from seedcube.tasks import run_tasks
from seedcube.workflows.config import Config, configure
from seedcube.workflows.loading import check_sheet, locate, read_seeds, with_labels
from seedcube.workflows.reading import batch_options, scans_at, settings_from

MOST_LINES = 30


@dataclass(frozen=True)
class Inspection:
    scans: pd.DataFrame  # a row a scan: scan, label, size, calibration, problem
    lines: list[str]
    problems: list[str]

    @property
    def failed(self) -> bool:
        return bool(self.problems)

    def summary(self) -> str:
        problems = ["Problems:", *_indented(self.problems)] if self.problems else ["No problems were found."]
        return "\n".join([*self.lines, *problems])


def inspect(data: str | Path | SeedSet, **options: Any) -> Inspection:
    """Check scans and their references without extracting them, or describe a table or a seed set."""
    return run(configure("inspect", data=data, **options))


def run(config: Config) -> Inspection:
    if not isinstance(config["data"], SeedSet):
        path, kind = locate(config["data"])
        if kind == "scans":
            return _inspect_scans(path, config)
    seeds = read_seeds(config)
    scans = seeds.table.groupby("scan", sort=False).agg(label=("label", "first"), seeds=("seed_id", "size"))
    groups = set(seeds.groups) - {""}
    lines = [
        f"{len(seeds):,} {'spectra' if seeds.source == 'table' else f'seeds from {len(scans):,} {seeds.source}s'}"
        f"{', with pixels' if seeds.pixels else ''}.",
        f"Wavelengths: {describe_grid(seeds.wavelengths, seeds.unit)}.",
        _classes(seeds.labels.tolist(), "seeds"),
        f"Groups kept whole in a split: {len(groups) or 'none'}.",
        f"Columns: {listing(seeds.table.columns, 30)}.",
        *(note for note in seeds.notes if not note.startswith("Left out: ")),
    ]
    return Inspection(scans.reset_index(), lines, list(seeds.skipped))


def _inspect_scans(path: Path, config: Config) -> Inspection:
    check_sheet(config)
    options = batch_options(config)
    found = scans_at(path, config)
    task = partial(_look, settings_from(config).optics)
    looks = list(run_tasks(task, found.scans, "Checking scans", jobs=options["jobs"], cluster=options["cluster"]))
    problems = {row["scan"]: row["problem"] for row, entry in looks if entry is None}
    problems |= misfits({entry.name: entry.grid for _, entry in looks if entry})
    entries = [entry for _, entry in looks if entry and entry.name not in problems]
    table = pd.DataFrame([row | {"problem": problems.get(row["scan"], "")} for row, _ in looks])
    kind = entries[0].grid.source if entries else "scan"
    lines = [f"{len(table):,} {kind}{'s' * (len(table) > 1)} in {path}:", *_indented(_rows(table), MOST_LINES)]
    if entries:
        grid = shared_grid(entries)
        lines += [f"Wavelengths: {describe_grid(grid.wavelengths, grid.unit)}.", *describe(entries, grid)]
    lines += found.notes
    try:
        labels, remarks = _labels(found.scans, [entry.day if entry else "" for _, entry in looks], config)
    except SeedcubeError as error:
        return Inspection(table, lines, [*problems.values(), str(error)])
    return Inspection(table.assign(label=labels), [*lines, *remarks], list(problems.values()))


def _look(optics: Optics, scan: Scan) -> tuple[dict[str, str], Entry | None]:
    row = {"scan": scan.name, "label": scan.label, "size": "", "calibration": "", "problem": ""}
    try:
        opened = open_scan(scan, optics)
    except SeedcubeError as error:
        return row | {"problem": legible(str(error))}, None
    cube, quality = opened.cube, opened.calibration.quality
    grid = Grid(cube.wavelengths, cube.unit, "photo" if cube.photo else "scan", quality, quality, quality > 0)
    entry = Entry(scan.name, cube.path, grid, 1, [*cube.notes, *opened.calibration.notes], cube.day)
    return row | {"size": " x ".join(map(str, np.roll(cube.shape, -1))), "calibration": opened.method}, entry


def _rows(table: pd.DataFrame) -> list[str]:
    """A line for each scan or, where there are many, for each class."""
    texts = [f"{row.size}, {row.calibration}" if not row.problem else "see below" for row in table.itertuples()]
    if len(table) <= MOST_LINES:
        return [f"{name}: {text}" for name, text in zip(table["scan"], texts, strict=True)]
    by_label = defaultdict(list)
    for name, label, text in zip(table["scan"], table["label"], texts, strict=True):
        by_label[label].append(f"{name}: {text}")
    return [f"{lines[0]}{f'; and {len(lines) - 1:,} more' if lines[1:] else ''}" for lines in by_label.values()]


def _labels(scans: list[Scan], days: list[str], config: Config) -> tuple[list[str], list[str]]:
    """Each scan's label, and lines that describe them. One stand-in seed a scan is labelled as its seeds will be."""
    if config["labels"] is not None:
        from seedcube.seeds.cells import read_sheet

        if len(sheet := read_sheet(config["labels"])) > 1.5 * len(scans):
            columns = listing(sheet.columns, 12)
            line = f"Label sheet: {len(sheet):,} rows of {columns}. It is checked once the seeds are found."
            return [""] * len(scans), [line]
    table = seed_table(scans, [1] * len(scans), days, np.ones((len(scans), len(COLUMNS))), [""] * len(scans))
    seeds = with_labels(SeedSet(table, np.zeros((len(scans), 1), np.float32), np.ones(1), np.ones(1, bool)), config)
    labels = seeds.labels.tolist()
    return labels, [_classes(labels, "scans"), *(note.replace(" seeds ", " scans ") for note in seeds.notes)]


def _classes(labels: list[str], things: str) -> str:
    counts = Counter(labels)
    unlabelled = counts.pop("", 0)
    if not counts:
        return "Labels: none. To train, put each class in its own folder, or give labels=SHEET or label=COLUMN."
    classes = listing((f"{name} {count:,}" for name, count in sorted(counts.items())), 30)
    return f"Classes ({things}): {classes}{f'; {unlabelled:,} have no label' if unlabelled else ''}."


def _indented(lines: list[str], most: int = MOST_LINES) -> list[str]:
    return [f"  {line}" for line in lines[:most]] + ([f"  and {len(lines) - most:,} more"] if lines[most:] else [])
