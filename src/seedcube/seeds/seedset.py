"""The one currency: scans, tables and photos all become a SeedSet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from seedcube.errors import SeedcubeError

SHAPE_COLUMNS = ["area", "length", "width", "roundness"]
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
Unit = Literal["nm", "cm-1", "band"]
Source = Literal["scan", "photo", "table"]


class Patch(NamedTuple):
    """One seed's bounding box."""

    values: NDArray[np.float32]  # (bands, lines, samples): finite, and zero off the seed
    mask: NDArray[np.bool_]  # (lines, samples)


class Pixels(Protocol):
    """The masked pixels of a seed set, wherever they are kept."""

    def take(self, rows: NDArray[np.intp]) -> Pixels: ...

    def patches(self, bands: Sequence[int]) -> Iterator[Patch]: ...


class Tray(Protocol):
    """The picture of one scan."""

    def labels(self) -> NDArray[np.int32]:
        """(lines, samples): each seed's `number` on its pixels, and 0 elsewhere."""

    def overlay(self) -> bytes:
        """The numbered picture, as JPEG."""


@dataclass(frozen=True)
class PatchList:
    """Pixels held in memory."""

    items: Sequence[Patch]

    def take(self, rows: NDArray[np.intp]) -> PatchList:
        return PatchList([self.items[row] for row in rows])

    def patches(self, bands: Sequence[int]) -> Iterator[Patch]:
        return (Patch(values[list(bands)], mask) for values, mask in self.items)


@dataclass(frozen=True, eq=False)
class SeedSet:
    """A row per seed, its mean spectrum and, where there are any, its pixels.

    `table` always has the text columns seed_id (unique), scan, label, group and flags, with "" for none. Seeds from
    images add number, y, x, row, column and SHAPE_COLUMNS. A table's or label sheet's other columns are carried along.
    """

    table: pd.DataFrame
    spectra: NDArray[np.float32]  # (seeds, bands): finite in usable bands
    wavelengths: NDArray[np.float64]  # (bands,), ascending
    usable: NDArray[np.bool_]  # (bands,): False where models must skip the band
    unit: Unit = "nm"
    source: Source = "table"
    pixels: Pixels | None = None
    spread: NDArray[np.float32] | None = None  # (seeds, bands): standard deviation over the seed's pixels
    quantiles: NDArray[np.float32] | None = None  # (seeds, len(QUANTILES), bands)
    background: NDArray[np.float32] | None = None  # (seeds, bands): the ground near the seed; NaN where none shows
    recipe: dict[str, Any] = field(default_factory=dict)  # extraction settings to repeat in prediction; no paths
    notes: tuple[str, ...] = ()  # what a reader of any result should know about this data
    trays: Mapping[str, Tray] = field(default_factory=dict)  # by scan, those without seeds too
    skipped: tuple[str, ...] = ()  # why each scan that could not be read is missing

    @classmethod
    def from_arrays(
        cls,
        spectra: ArrayLike,
        labels: ArrayLike | None = None,
        wavelengths: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> SeedSet:
        """Make a seed set of (seeds, bands) spectra; `groups` names the scan of each seed."""
        values = np.asarray(spectra, dtype=np.float32, order="C")
        if values.ndim != 2 or not np.isfinite(values).all():
            raise SeedcubeError("Spectra must be a (seeds, bands) array of finite numbers.")
        count, bands = values.shape
        grid = np.arange(1.0, bands + 1) if wavelengths is None else np.asarray(wavelengths, dtype=np.float64)
        label, scan = (np.full(count, "") if text is None else np.asarray(text, str) for text in (labels, groups))
        if grid.shape != (bands,) or label.shape != (count,) or scan.shape != (count,):
            raise SeedcubeError(f"{count} spectra of {bands} bands need a label a seed and a wavelength a band.")
        seed_id = np.arange(1, count + 1).astype(str)
        table = pd.DataFrame({"seed_id": seed_id, "scan": scan, "label": label, "group": scan, "flags": ""})
        order = np.argsort(grid)
        values = values if (np.diff(order) == 1).all() else values.take(order, axis=1)
        return cls(table, values, grid[order], np.ones(bands, bool), "band" if wavelengths is None else "nm")

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: ArrayLike | slice) -> SeedSet:
        """The seeds at these row numbers, or under this boolean mask."""
        rows = np.arange(len(self))[index if isinstance(index, slice) else np.asarray(index)]
        return replace(
            self,
            table=self.table.iloc[rows].reset_index(drop=True),
            spectra=self.spectra[rows],
            pixels=None if self.pixels is None else self.pixels.take(rows),
            spread=None if self.spread is None else self.spread[rows],
            quantiles=None if self.quantiles is None else self.quantiles[rows],
            background=None if self.background is None else self.background[rows],
        )

    @property
    def labels(self) -> NDArray[np.str_]:
        return self.table["label"].to_numpy(dtype=str)

    @property
    def groups(self) -> NDArray[np.str_]:
        """What must not straddle a split; "" where a seed stands alone."""
        return self.table["group"].to_numpy(dtype=str)

    @property
    def has_shape(self) -> bool:
        return self.source != "table"

    def with_columns(self, **columns: Any) -> SeedSet:
        return replace(self, table=self.table.assign(**columns))

    def patches(self, bands: Sequence[int] | None = None) -> Iterator[Patch]:
        """Each seed's pixels in these bands (by position; all by default), in row order."""
        if self.pixels is None:
            raise SeedcubeError("This needs pixels, and the data has spectra only. Give scans, with pixels=true.")
        return self.pixels.patches(range(len(self.wavelengths)) if bands is None else bands)
