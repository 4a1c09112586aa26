"""The parts of many scans as one seed set, on one wavelength grid."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.cubes.cube import SIMULATED
from seedcube.cubes.finding import Scan
from seedcube.errors import listing
from seedcube.seeds.measuring import BACKGROUND, FIRST_QUANTILE, MEAN, SPREAD, STATISTICS
from seedcube.seeds.parts import COLUMNS, Outlines, Part, StoredPixels, StoredTray, load_part, pixel_path
from seedcube.seeds.resampling import Interpolation, JoinedPixels, ResampledPixels, describe_bands, describe_grid
from seedcube.seeds.seedset import Pixels, SeedSet, Source, Unit

LEAST_OVERLAP = 0.6  # of the usual grid, for a scan on another
TOLERATED = 1 / 3  # the quality down to which a band serves, once other scans or a model have chosen it


@dataclass(frozen=True, eq=False)
class Grid:
    wavelengths: NDArray[np.float64]
    unit: Unit
    source: Source
    quality: NDArray[np.float32]  # of a typical scan
    worst: NDArray[np.float32]
    given: NDArray[np.bool_]

    @property
    def key(self) -> tuple[bytes, str, str]:
        return self.wavelengths.tobytes(), self.unit, self.source

    def usable(self, tolerant: bool = False) -> NDArray[np.bool_]:
        """A band at the edge of the noise must not fail a new scan that a model is asked about: be `tolerant` then."""
        return np.asarray((self.worst >= TOLERATED) & (tolerant | (self.quality >= 1)))


@dataclass(frozen=True, eq=False)
class Entry:
    """An extracted scan: the little that is held in memory, and where the rest is."""

    name: str
    home: Path | tuple[Part, bytes]
    grid: Grid
    count: int
    notes: Sequence[str]
    day: str
    label: str = ""
    folders: Sequence[str] = ()

    @classmethod
    def of(cls, name: str, part: Part, home: Path | tuple[Part, bytes]) -> Entry:
        grid = Grid(part.wavelengths, part.unit, part.source, part.quality, part.quality, part.given)
        return cls(name, home, grid, len(part.table), part.notes, part.day)

    def part(self) -> Part:
        return load_part(self.home) if isinstance(self.home, Path) else self.home[0]


def misfits(grids: dict[str, Grid]) -> dict[str, str]:
    """Why each of these scans cannot be brought onto the grid that most of them have."""
    if not grids:
        return {}
    usual = _usual(grids.values())
    example = next(name for name, grid in grids.items() if grid.key == usual.key)
    return {
        name: f"{name} has {describe_grid(grid.wavelengths, grid.unit)}, but {example} has "
        f"{describe_grid(usual.wavelengths, usual.unit)}. These wavelengths cannot be resampled to one grid: "
        "put each camera's scans in a folder of their own."
        for name, grid in grids.items()
        if grid.key != usual.key and not _fits(grid, usual)
    }


def _usual(grids: Iterable[Grid]) -> Grid:
    grids = list(grids)
    commonest = Counter(grid.key for grid in grids).most_common(1)[0][0]
    return next(grid for grid in grids if grid.key == commonest)


def _fits(grid: Grid, usual: Grid) -> bool:
    if (grid.unit, grid.source) != (usual.unit, usual.source) or grid.unit == "band":
        return False
    return bool(Interpolation.between(grid.wavelengths, usual.wavelengths).covered.mean() >= LEAST_OVERLAP)


def shared_grid(entries: Sequence[Entry]) -> Grid:
    """The grid that most scans have, cut to the range that all cover. Scans without seeds have no say."""
    grids = [entry.grid for entry in entries if entry.count] or [entry.grid for entry in entries]
    usual = _usual(grids)
    distinct = {grid.key: grid.wavelengths for grid in grids}
    covered = np.logical_and.reduce(
        [Interpolation.between(old, usual.wavelengths).covered for old in distinct.values()]
    )
    wavelengths = usual.wavelengths[covered]
    onto = {key: Interpolation.between(old, wavelengths) for key, old in distinct.items()}
    quality = np.array([onto[grid.key].least(grid.quality) for grid in grids])
    given = np.logical_and.reduce([onto[grid.key].least(grid.given) for grid in grids])
    return replace(usual, wavelengths=wavelengths, quality=np.median(quality, 0), worst=quality.min(0), given=given)


def describe(entries: Sequence[Entry], grid: Grid) -> list[str]:
    """What a reader of any result should know about these scans."""
    scans: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        for note in entry.notes:
            scans[note].append(entry.name)
        if not entry.count:
            scans["No seeds were found"].append(entry.name)
        elif entry.grid.key != grid.key:
            scans[f"Resampled to the {describe_grid(grid.wavelengths, grid.unit)} that all scans cover"].append(
                entry.name
            )
    notes = [
        f"{note}."
        if note == SIMULATED and len(names) == len(entries)
        else f"{note} ({'every scan' if len(names) == len(entries) > 3 else listing(names, 3)})."
        for note, names in scans.items()
    ]
    if (skipped := ~grid.usable()).any():
        where = describe_bands(grid.wavelengths, skipped, grid.unit)
        notes.append(f"Models skip the bands that are noisy or cannot be calibrated ({skipped.sum()}): {where}.")
    return notes


def assemble(entries: Sequence[Entry], grid: Grid, tolerant: bool = False) -> SeedSet:
    counts = [entry.count for entry in entries]
    starts = np.cumsum([0, *counts])
    # Kept so that each statistic is contiguous.
    statistics = np.empty((STATISTICS, starts[-1], len(grid.wavelengths)), np.float32)
    numbers = np.empty((starts[-1], len(COLUMNS)))
    flags: list[str] = []
    pixels: list[Pixels] = []
    for entry, start in zip(entries, starts, strict=False):
        part = entry.part()
        values = part.statistics
        home = pixel_path(entry.home) if isinstance(entry.home, Path) else entry.home[1]
        own: Pixels = StoredPixels(home, Outlines(part.places, part.bits))
        if entry.grid.key != grid.key:
            interpolation = Interpolation.between(part.wavelengths, grid.wavelengths)
            values, own = interpolation(values), ResampledPixels(own, interpolation)
        statistics[:, start : start + entry.count] = values.swapaxes(0, 1)
        numbers[start : start + entry.count] = part.table
        flags += part.flags
        if part.pixel_bytes is not None:
            pixels.append(own)
    return SeedSet(
        table=seed_table(entries, counts, [entry.day for entry in entries], numbers, flags),
        spectra=statistics[MEAN],
        wavelengths=grid.wavelengths,
        usable=grid.usable(tolerant),
        unit=grid.unit,
        source=grid.source,
        pixels=JoinedPixels.of(pixels, counts) if len(pixels) == len(entries) else None,
        spread=statistics[SPREAD],
        quantiles=statistics[FIRST_QUANTILE:].swapaxes(0, 1),
        background=statistics[BACKGROUND],
        trays={each.name: StoredTray(each.home if isinstance(each.home, Path) else each.home[0]) for each in entries},
    )


def seed_table(
    entries: Sequence[Entry | Scan], counts: list[int], days: list[str], numbers: NDArray[np.float64], flags: list[str]
) -> pd.DataFrame:
    """A row for each seed of these scans, which hold so many each. `numbers` is (seeds, COLUMNS)."""
    owners = [entry for entry, count in zip(entries, counts, strict=True) for _ in range(count)]
    scans = [entry.name for entry in owners]
    whole = ("number", "row", "column", "area")
    measured = {
        name: values.astype(int) if name in whole else values for name, values in zip(COLUMNS, numbers.T, strict=True)
    }
    ids = [f"{scan}#{number}" for scan, number in zip(scans, measured["number"].tolist(), strict=True)]
    text = {"seed_id": ids, "scan": scans, "label": [entry.label for entry in owners], "group": scans}
    depth = max((len(entry.folders) for entry in entries), default=0)
    folders = {
        f"folder{level + 1}": ["".join(each.folders[level : level + 1]) for each in owners] for level in range(depth)
    }
    if any(days):
        folders["day"] = np.repeat(days, counts).tolist()
    before, after = (
        {name: pd.array(words, dtype="str") for name, words in each.items()}
        for each in (text, {"flags": flags, **folders})
    )
    return pd.DataFrame(before | measured | after)
