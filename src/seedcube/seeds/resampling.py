"""Seed sets on another wavelength grid, and several sets as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from seedcube.errors import SeedcubeError, listing
from seedcube.seeds.seedset import Patch, Pixels, SeedSet, Unit

SAME = 0.01  # of a band's spacing: wavelengths this close differ only by rounding
_HOLE = 5  # spacings
_STATISTICS = ("spectra", "spread", "quantiles", "background")


@dataclass(frozen=True, eq=False)
class Interpolation:
    """Each new band as a weighted mean of two old ones."""

    below: NDArray[np.intp]
    above: NDArray[np.intp]
    weight: NDArray[np.float32]  # of `above`
    covered: NDArray[np.bool_]  # False where the nearest old band only stands in

    @classmethod
    def between(cls, old: NDArray[np.float64], new: NDArray[np.float64]) -> Interpolation:
        gaps = np.diff(old) if len(old) > 1 else np.ones(1)
        place = np.interp(new, old, np.arange(len(old)))
        place = np.where(np.abs(place - np.rint(place)) < SAME, np.rint(place), place)
        below, above = np.floor(place).astype(np.intp), np.ceil(place).astype(np.intp)
        spacing = np.median(gaps)
        # A band is about as wide as the spacing, so the range reaches half of that past each end.
        reach = 0.5 * spacing if len(old) > 10 else SAME * spacing
        in_hole = old[above] - old[below] > _HOLE * max(spacing, np.median(np.diff(new)) if len(new) > 1 else 0)
        covered = (new >= old[0] - reach) & (new <= old[-1] + reach) & ~in_hole
        return cls(below, above, (place - below).astype(np.float32), covered)

    def keeps(self, bands: int) -> bool:
        """Whether the new grid is the old one, of so many bands."""
        return bool(np.array_equal(self.below, np.arange(bands)) and not self.weight.any() and self.covered.all())

    def __call__(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Resample the last axis."""
        low = values[..., self.below]
        return low + self.weight * (values[..., self.above] - low) if self.weight.any() else low

    def least(self, values: NDArray[Any]) -> NDArray[Any]:
        """A mask or a quality on the new grid: the worse of the two old bands'."""
        return np.asarray(np.minimum(values[self.below], values[self.above]) * self.covered)


@dataclass(frozen=True, eq=False)
class ResampledPixels:
    pixels: Pixels
    interpolation: Interpolation

    def take(self, rows: NDArray[np.intp]) -> ResampledPixels:
        return replace(self, pixels=self.pixels.take(rows))

    def patches(self, bands: Sequence[int]) -> Iterator[Patch]:
        chosen = list(bands)
        pairs = np.concatenate([self.interpolation.below[chosen], self.interpolation.above[chosen]])
        needed, places = np.unique(pairs, return_inverse=True)
        below, above = np.split(places, 2)
        weight = self.interpolation.weight[chosen, None, None]
        for values, mask in self.pixels.patches(needed.tolist()):
            low = values[below]
            yield Patch(low + weight * (values[above] - low) if weight.any() else low, mask)


@dataclass(frozen=True, eq=False)
class JoinedPixels:
    sources: Sequence[Pixels]
    places: NDArray[np.intp]  # (seeds, 2): the source, and the row in it

    @classmethod
    def of(cls, sources: Sequence[Pixels], counts: Sequence[int]) -> JoinedPixels:
        which = np.repeat(np.arange(len(counts)), counts)
        starts = np.cumsum([0, *counts])
        return cls(sources, np.column_stack([which, np.arange(len(which)) - starts[which]]))

    def take(self, rows: NDArray[np.intp]) -> JoinedPixels:
        return replace(self, places=self.places[rows])

    def patches(self, bands: Sequence[int]) -> Iterator[Patch]:
        for run in np.split(self.places, np.flatnonzero(np.diff(self.places[:, 0])) + 1):
            if len(run):
                yield from self.sources[run[0, 0]].take(run[:, 1]).patches(bands)


def resample(
    seeds: SeedSet, wavelengths: ArrayLike, unit: Unit, usable: ArrayLike | None = None, bands: int | None = None
) -> SeedSet:
    """The seeds on another grid. Those of its bands that are `usable` must be covered, and usable in `seeds`.

    Band numbers mean nothing on another camera, so numbered data must have as many `bands` as are given.
    """
    grid = np.asarray(wavelengths, np.float64)
    needed = np.ones(len(grid), bool) if usable is None else np.asarray(usable, bool)
    own = describe_grid(seeds.wavelengths, seeds.unit)
    if seeds.unit != unit:
        fix = (
            "Give wavelengths= for it." if seeds.unit == "band" and seeds.source == "scan" else "Use data of that kind."
        )
        raise SeedcubeError(f"The data has {own}, but {describe_grid(grid, unit)} are needed. {fix}")
    if unit == "band" and bands not in (None, len(seeds.wavelengths)):
        raise SeedcubeError(f"The data has {own}, but {bands} are needed. Use data from the same camera.")
    interpolation = Interpolation.between(seeds.wavelengths, grid)
    if (missing := needed & ~interpolation.covered).any():
        raise SeedcubeError(
            f"The data has {own}, which do not cover the wavelengths needed: {describe_bands(grid, missing, unit)} "
            "are missing. Use data of the same range, or train on the range that both have."
        )
    good = interpolation.least(seeds.usable)
    if (spoilt := needed & ~good).any():
        raise SeedcubeError(
            f"{describe_bands(grid, spoilt, unit)} are needed, but in this data they are too noisy or cannot be "
            "calibrated. Check the lamp and the white reference, and scan again."
        )
    if interpolation.keeps(len(seeds.wavelengths)):
        return seeds
    known = (name for name in _STATISTICS if getattr(seeds, name) is not None)
    statistics: dict[str, Any] = {name: interpolation(getattr(seeds, name)) for name in known}
    resampled = f"The data was resampled from {own}." if interpolation.weight[needed].any() else ""
    return replace(
        seeds,
        **statistics,
        wavelengths=grid,
        usable=good,
        pixels=None if seeds.pixels is None else ResampledPixels(seeds.pixels, interpolation),
        notes=(*seeds.notes, resampled) if resampled else seeds.notes,
    )


def concatenate(sets: Sequence[SeedSet]) -> SeedSet:
    """Several seed sets as one, on the grid of the first. It has pixels and statistics only if all of them do."""
    first, bands = sets[0], len(sets[0].wavelengths)
    sets = [resample(each, first.wavelengths, first.unit, np.zeros(bands, bool), bands) for each in sets]
    table = pd.concat([each.table for each in sets], ignore_index=True)
    if (repeated := table["seed_id"].duplicated()).any():
        raise SeedcubeError(f"The seed sets share the ids {listing(table['seed_id'][repeated])}. Rename those of one.")

    def stacked(name: str) -> Any:
        arrays = [getattr(each, name) for each in sets]
        return None if any(array is None for array in arrays) else np.concatenate(arrays)

    pixels = [each.pixels for each in sets if each.pixels is not None]
    return replace(
        first,
        table=table,
        **{name: stacked(name) for name in _STATISTICS},
        usable=np.logical_and.reduce([each.usable for each in sets]),
        source=first.source if all(each.has_shape for each in sets) else "table",
        pixels=JoinedPixels.of(pixels, [len(each) for each in sets]) if len(pixels) == len(sets) else None,
        notes=tuple(dict.fromkeys(note for each in sets for note in each.notes)),
        trays={name: tray for each in sets for name, tray in each.trays.items()},
        skipped=tuple(message for each in sets for message in each.skipped),
    )


def describe_grid(wavelengths: NDArray[np.float64], unit: Unit) -> str:
    if unit == "band":
        return f"{len(wavelengths)} numbered bands"
    return f"{len(wavelengths)} bands from {wavelengths[0]:.5g} to {wavelengths[-1]:.5g} {unit}"


def describe_bands(wavelengths: NDArray[np.float64], chosen: NDArray[np.bool_], unit: Unit) -> str:
    """The runs of chosen bands, as in "367 to 411, 950 nm"."""
    runs = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    text = listing(" to ".join(dict.fromkeys(f"{wavelengths[end]:.0f}" for end in (a, b - 1))) for a, b in runs)
    return f"bands {text}" if unit == "band" else f"{text} {unit}"
