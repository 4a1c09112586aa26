"""One seed's statistics, from the stored values in its box."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.calibration import Calibration
from seedcube.cubes.references import is_ceiling
from seedcube.seeds.seedset import QUANTILES

MEAN, SPREAD, BACKGROUND, FIRST_QUANTILE = range(4)  # the rows of a seed's statistics
STATISTICS = FIRST_QUANTILE + len(QUANTILES)
QUANTILE_PIXELS = 512  # evenly spread over a larger seed
GROUND_PIXELS = 32
_BLOCK_VALUES = 1_000_000
Mask = NDArray[np.bool_]


class Measured(NamedTuple):
    statistics: NDArray[np.float32]  # (STATISTICS, bands): NaN where no pixel has a reading
    saturated: int  # pixels
    dead: int  # pixels that lack a reading in some usable band


def measure(
    stored: NDArray[Any],
    calibration: Calibration,
    columns: slice,
    region: Mask,
    ground: Mask,
    keep: Callable[[NDArray[np.float32]], None] | None = None,
) -> Measured:
    """Measure `region` of a (bands, lines, samples) box. `keep` is handed the box's reflectance, bands at a time."""
    bands, lines, samples = stored.shape
    dark, gain = calibration.dark[:, columns], calibration.gain[:, columns]
    usable = calibration.quality >= 1
    hurt, lost, saturated = _faults(stored, calibration, gain)
    # A glint is too bright in the other bands as well, so its pixel is left out of all of them.
    glints = saturated[usable[hurt]].any(0) & region.ravel()
    lost |= saturated & ~glints
    counted = region.ravel() & ~glints
    statistics = np.full((STATISTICS, bands), np.nan, np.float32)
    if not counted.any():
        return Measured(statistics, int(glints.sum()), 0)
    weights = counted.astype(np.float32) / np.float32(counted.sum())
    inside, outside = _spread_over(counted, QUANTILE_PIXELS), _spread_over(ground.ravel(), GROUND_PIXELS)
    known = np.vecdot(~lost, weights)  # the share of the region that has a reading, in each hurt band
    step = max(1, _BLOCK_VALUES // (lines * samples))
    for start in range(0, bands, step):
        block = slice(start, start + step)
        box = stored[block].astype(np.float32)
        box -= dark[block, None]
        box *= gain[block, None]
        values = box.reshape(len(box), -1)
        among = (hurt >= start) & (hurt < start + step)
        around = values.take(outside, 1)
        if among.any():
            rows = hurt[among] - start
            around[rows] = np.where(lost[among][:, outside], np.nan, around[rows])
            present = np.where(lost[among], 0, values[rows])
            means = np.vecdot(present, weights) / np.maximum(known[among], 1e-9)
            values[rows] = np.where(lost[among], means[:, None], present)
        if keep is not None:
            keep(values)
        statistics[MEAN, block] = np.vecdot(values, weights)
        statistics[BACKGROUND, block] = np.nansum(around, 1) / np.isfinite(around).sum(1)
        statistics[FIRST_QUANTILE:, block] = _quantiles(values.take(inside, 1))
        statistics[SPREAD, block] = np.vecdot(np.square(values, out=values), weights)
    variance = np.maximum(statistics[SPREAD] - statistics[MEAN] ** 2, 0)
    variance[hurt] /= known  # the pixels that were filled in add nothing to it
    statistics[SPREAD] = np.sqrt(variance)
    statistics[:, hurt[known == 0]] = np.nan
    return Measured(statistics, int(glints.sum()), int((lost[usable[hurt]].any(0) & counted).sum()))


def _faults(
    stored: NDArray[Any], calibration: Calibration, gain: NDArray[np.float32]
) -> tuple[NDArray[np.intp], Mask, Mask]:
    """The bands with any fault; and in those, as (bands, pixels), the lost readings and the saturated ones."""
    flat = stored.reshape(len(stored), -1)
    dead = gain == 0
    hurt = dead.any(1)
    highest = flat.max(1)
    top = float(np.fmax.reduce(highest))
    ceiling = calibration.ceiling
    if ceiling is None and top > calibration.white_top and is_ceiling(flat, top):
        ceiling = top
    if ceiling is not None:
        hurt |= highest >= ceiling
    if calibration.no_data or flat.dtype.kind == "f":
        lowest = flat.min(1)
        hurt |= ~np.isfinite(lowest) | ~np.isfinite(highest)
        for value in calibration.no_data:
            hurt |= (lowest <= value) & (highest >= value)
    bands = np.flatnonzero(hurt)
    values = stored[bands]
    lost = dead[bands, None] | ~np.isfinite(values)
    for value in calibration.no_data:
        lost |= values == value
    saturated = (values == ceiling) & ~lost if ceiling is not None else np.zeros_like(lost)
    return bands, lost.reshape(-1, flat.shape[1]), saturated.reshape(-1, flat.shape[1])


def _spread_over(mask: Mask, most: int) -> NDArray[np.intp]:
    places = np.flatnonzero(mask)
    return places if len(places) <= most else places[(2 * np.arange(most) + 1) * len(places) // (2 * most)]


def _quantiles(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """As numpy.quantile along each row, through its vectorised sort."""
    values.sort(axis=1)
    places = np.array(QUANTILES) * (values.shape[1] - 1)
    below, above = values[:, np.floor(places).astype(int)], values[:, np.ceil(places).astype(int)]
    return np.asarray((below + (above - below) * (places % 1).astype(np.float32)).T)
