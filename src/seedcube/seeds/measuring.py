"""One seed's statistics, from the stored values of its pixels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.calibration import Calibration
from seedcube.cubes.cube import transposed
from seedcube.cubes.references import is_ceiling
from seedcube.seeds.seedset import QUANTILES

MEAN, SPREAD, BACKGROUND, FIRST_QUANTILE = range(4)  # the rows of a seed's statistics
STATISTICS = FIRST_QUANTILE + len(QUANTILES)
QUANTILE_PIXELS = 256  # at most; evenly spread over a larger seed
_BLOCK_VALUES = 1_000_000
_QUANTILES = np.array(QUANTILES)
Mask = NDArray[np.bool_]


class Measured(NamedTuple):
    statistics: NDArray[np.float32]  # (STATISTICS, bands): NaN where no pixel has a reading
    area: int  # of the region
    saturated: int  # pixels of the region
    dead: int  # pixels of the region that lack a reading in some usable band


def measure(
    stored: NDArray[Any],
    columns: NDArray[np.intp],
    region: Mask,
    calibration: Calibration,
    keep: Callable[[NDArray[np.float32]], None] | None = None,
) -> Measured:
    """Measure (pixels, bands) stored values, which were read by these detector columns.

    The seed's pixels come first, and `region` picks among them; the rest are ground. `keep` is handed the seed's
    reflectance, some bands at a time, with the seed's mean in the place of each lost reading.
    """
    bands, size, area = stored.shape[1], len(region), int(np.count_nonzero(region))
    hurt, lost, saturated = _faults(stored, columns, calibration)
    counted, dead = region, 0
    if len(hurt):
        usable = calibration.quality[hurt] >= 1
        # A glint is too bright in the other bands as well, so its pixel is left out of all of them.
        glints = np.any(saturated[:, usable], axis=1)
        counted = region & ~glints[:size]
        dead = int(np.count_nonzero(lost[:size, usable].any(1) & counted))
        lost |= saturated & ~glints[:, None]
    count = int(np.count_nonzero(counted))
    statistics = np.full((STATISTICS, bands), np.nan, np.float32)
    step = max(1, _BLOCK_VALUES // len(stored))
    for start in range(0, bands if count else 0, step):
        block = slice(start, start + step)
        values = calibration.spectra(stored[:, block], columns, block)
        seed, ground = values[:size], values[size:]
        inside = seed if count == size else seed[counted]
        _summarise(inside, ground, statistics[:, block])
        if len(hurt) and (among := (hurt >= start) & (hurt < start + step)).any():
            own = hurt[among] - start
            statistics[:, hurt[among]] = redone = _summarise_with_gaps(values[:, own], lost[:, among], counted)
            seed[:, own] = np.where(lost[:size, among], np.nan_to_num(redone[MEAN]), seed[:, own])
        if keep is not None:
            keep(seed)
    return Measured(statistics, area, area - count, dead)


def _summarise(inside: NDArray[np.float32], ground: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    count = len(inside)
    out[MEAN] = np.full(count, 1 / count, np.float32) @ inside
    out[SPREAD] = np.sqrt(np.maximum(np.einsum("ij,ij->j", inside, inside) / count - out[MEAN] ** 2, 0))
    out[BACKGROUND] = ground.sum(0) / np.float32(len(ground))
    ranked = _ranked(inside)
    places = _QUANTILES * (ranked.shape[1] - 1)
    below, above = ranked[:, places.astype(int)], ranked[:, np.ceil(places).astype(int)]
    out[FIRST_QUANTILE:] = (below + (above - below) * (places % 1)).T


def _summarise_with_gaps(values: NDArray[np.float32], lost: Mask, counted: Mask) -> NDArray[np.float32]:
    """The slower way, for the few bands in which readings are lost."""
    size = len(counted)
    present, known = np.where(lost, 0, values), ~lost
    inside, counts = present[:size][counted], known[:size][counted].sum(0)
    out = np.empty((STATISTICS, values.shape[1]), np.float32)
    out[MEAN] = inside.sum(0, dtype=float) / counts
    out[SPREAD] = np.sqrt(np.maximum(np.square(inside).sum(0, dtype=float) / counts - out[MEAN] ** 2, 0))
    out[BACKGROUND] = present[size:].sum(0) / known[size:].sum(0)
    ranked = _ranked(np.where(lost[:size][counted], np.nan, inside))  # NaN sorts last
    places = _QUANTILES * np.maximum(np.isfinite(ranked).sum(1, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(ranked, end(places).astype(int), 1) for end in (np.floor, np.ceil))
    out[FIRST_QUANTILE:] = (below + (above - below) * (places % 1)).T
    return out


def _ranked(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each band's values in order, as (bands, pixels). NumPy's sort is vectorised, and its quantile is not."""
    if len(values) > QUANTILE_PIXELS:
        values = values.take(np.arange(1, 2 * QUANTILE_PIXELS, 2) * len(values) // (2 * QUANTILE_PIXELS), 0)
    ranked = transposed(values)
    ranked.sort(axis=1)
    return ranked


def _faults(
    stored: NDArray[Any], columns: NDArray[np.intp], calibration: Calibration
) -> tuple[NDArray[np.intp], Mask, Mask]:
    """The bands with any fault; and in those, as (pixels, bands), the lost readings and the saturated ones."""
    hurt = np.any(calibration.dead[columns.min() : columns.max() + 1], axis=0)
    top, ceiling = float(np.fmax.reduce(stored, None)), calibration.ceiling
    if ceiling is None and top > calibration.white_top and is_ceiling(stored, top):
        ceiling = top
    bottom = float(stored.min()) if calibration.no_data or stored.dtype.kind == "f" else 0
    if not np.isfinite(top + bottom):
        hurt |= ~np.isfinite(stored).all(0)
    for value in (*calibration.no_data, *(() if ceiling is None else (ceiling,))):
        if not (value < bottom or value > top):
            hurt |= (stored == value).any(0)
    bands = np.flatnonzero(hurt)
    if not len(bands):
        return bands, hurt[:0], hurt[:0]
    values = stored[:, bands]
    lost = calibration.dead[:, bands][columns] | ~np.isfinite(values)
    for value in calibration.no_data:
        lost |= values == value
    return bands, lost, np.zeros_like(lost) if ceiling is None else (values == ceiling) & ~lost
