"""From a scan's stored values to reflectance, with every check that its references allow."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.cube import ALL, Bands, Cube, transposed
from seedcube.cubes.references import Frame, row_medians
from seedcube.errors import SeedcubeError

LEAST_SIGNAL_TO_NOISE = 10  # of one reading of the white
LEAST_SIGNAL = 0.01  # of the brightest band's
MOST_SATURATED = 0.1  # of the white's detector elements
MOST_REFLECTANCE = 2.0  # of all but glints
_CACHED_VALUES = 100_000  # calibrated at a time, so that they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Calibration:
    """Reflectance is (stored - dark) x gain, for each detector element."""

    dark: NDArray[np.float32]  # (bands, samples)
    gain: NDArray[np.float32]  # (bands, samples): zero where the element is dead
    quality: NDArray[np.float32]  # (bands,): 1 or more is usable, less is noisy, and 0 cannot be calibrated
    ceiling: float | None = None  # the stored value of a saturated pixel, if it is known
    white_top: float = np.inf  # a ceiling that is not known lies above this
    no_data: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()

    def reflectance(
        self, stored: NDArray[Any], bands: Bands = ALL, out: NDArray[np.float32] | None = None
    ) -> NDArray[np.float32]:
        """Calibrate whole (bands, lines, samples) lines; NaN where there is no reading."""
        gain = self.gain[bands, None]
        values: NDArray[np.float32] = np.subtract(stored, self.dark[bands, None], out=out, dtype=np.float32)
        values *= np.where(gain == 0, np.float32(np.nan), gain)
        for value in self.no_data:
            if not value < stored.min():
                values[stored == value] = np.nan
        if stored.dtype.kind == "f":
            values[np.isinf(values)] = np.nan
        return values

    def spectra(self, stored: NDArray[Any], columns: NDArray[np.intp], bands: slice) -> NDArray[np.float32]:
        """Calibrate (pixels, bands) values, read by these detector columns. Lost readings are not marked."""
        dark, gain = self._by_column
        dark, gain = np.ascontiguousarray(dark[:, bands]), np.ascontiguousarray(gain[:, bands])
        values = np.empty(stored.shape, np.float32)
        step = max(1, _CACHED_VALUES // stored.shape[1])
        for start in range(0, len(stored), step):
            rows = slice(start, start + step)
            part = values[rows]
            part[:] = stored[rows]
            part -= dark.take(columns[rows], 0)
            part *= gain.take(columns[rows], 0)
        return values

    @cached_property
    def dead(self) -> NDArray[np.bool_]:
        """(samples, bands)."""
        return np.asarray(self._by_column[1] == 0)

    @cached_property
    def _by_column(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return transposed(self.dark), transposed(self.gain)


def from_references(
    cube: Cube, white: Frame, dark: Frame | None, white_dark: Frame | None, panel: NDArray[np.float64]
) -> Calibration:
    """Calibrate counts. `panel` is the white's own reflectance in each band."""
    bands, _, samples = cube.shape
    notes = [] if dark else ["No dark reference was found, so the dark level was taken as zero"]
    floor = dark.mean if dark else np.zeros((bands, 1), np.float32)
    span = np.nan_to_num(white.mean - (white_dark.mean if white_dark else floor), posinf=0, neginf=0)
    span = np.ascontiguousarray(np.broadcast_to(span, (bands, samples)))
    floor = np.ascontiguousarray(np.broadcast_to(np.nan_to_num(floor), (bands, samples)))
    level = row_medians(span[:, :: -(-samples // 128)])
    _check_light(cube, white, dark, level)
    sample = cube.sample(4)[:, :, :: -(-samples // 160)]
    clipped = (
        white.saturated if white.saturated is not None and not (sample > white.top).any() else np.zeros((1, 1), bool)
    )
    saturated = np.broadcast_to(clipped, span.shape)
    if saturated.mean() > MOST_SATURATED:
        raise SeedcubeError(
            f"{cube.path}: the white reference {white.name} is saturated (at {white.top:g}) in {saturated.mean():.0%} "
            "of its values. Take it and the scans again with a shorter exposure."
        )
    ratio = level / np.maximum(_smoothed(white.noise), 1e-6 * level.max())
    quality = np.minimum(ratio / min(LEAST_SIGNAL_TO_NOISE, ratio.max() / 4), level / (LEAST_SIGNAL * level.max()))
    dead = (span <= 0) | saturated | (_is_weak(span, level) & (quality >= 1)[:, None])
    overexposed = saturated.sum(1) > max(3, samples // 100)
    # Scattered dead elements are worked around, but a seed could lie wholly on a stretch of them.
    live_columns = dead[quality >= min(1, quality.max())].mean(0) < 0.5
    patchy = dead[:, live_columns].sum(1) > max(3, samples // 20)
    quality[overexposed | patchy | dead.all(1) | ~(panel > 0)] = 0
    if overexposed.any():
        notes.append(f"The white reference is saturated in {overexposed.sum()} bands, which models skip")
    factor = panel.astype(np.float32)[:, None]
    if cube.exposure and white.exposure and abs(white.exposure / cube.exposure - 1) > 1e-3:
        factor = factor * np.float32(white.exposure / cube.exposure)
        notes.append(f"The white's exposure is {white.exposure / cube.exposure:.3g} times the scan's, and was scaled")
    gain = np.divide(factor, span, out=np.zeros_like(span), where=~dead)
    # A reading of zero is a lost one where the dark level lies well above zero.
    lost = (0.0,) if floor[:, samples // 2].min() > 6 * white.noise.min() + 10 else ()
    calibration = Calibration(floor, gain, quality, white.top if clipped.any() else cube.ceiling, white.top, lost)
    calibration = _with_header(cube, replace(calibration, notes=tuple(notes)))
    _check_result(cube, calibration, sample, white, dark)
    _check_width(cube, calibration, span, level, white)
    return calibration


def from_scale(cube: Cube, scale: float) -> Calibration:
    """Calibrate a scan that holds reflectance x `scale`, after any gain and offset in its header."""
    bands, _, samples = cube.shape
    gain, offset = cube.band_values("gain", 1), cube.band_values("offset", 0)
    floor = np.divide(-offset, gain, out=np.zeros(bands), where=gain != 0)
    dark, factor = (np.repeat(values.astype(np.float32)[:, None], samples, 1) for values in (floor, gain / scale))
    calibration = Calibration(dark, factor, np.ones(bands, np.float32))
    if cube.photo:
        return calibration
    top = float(np.iinfo(cube.stored.dtype).max) if cube.stored.dtype.kind in "ui" else None
    calibration = _with_header(cube, replace(calibration, ceiling=top))
    values = calibration.reflectance(cube.sample())[:, :, :: -(-samples // 512)]
    return replace(calibration, quality=calibration.quality * _quality_of(values))


def typical_high(values: NDArray[Any]) -> float:
    """A bright value of a typical band of (bands, lines, samples), untouched by glints and noisy ends."""
    rows = np.sort(np.nan_to_num(values.reshape(len(values), -1), posinf=0, neginf=0), axis=1)
    return float(np.median(rows[:, int(0.98 * (rows.shape[1] - 1))]))


def _quality_of(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Without a white, a band's noise shows in the differences between neighbouring pixels."""
    steps = np.abs(np.diff(values, axis=2)).reshape(len(values), -1)
    known = np.isfinite(values).mean((1, 2))
    changing = np.nan_to_num(steps).any(1) | np.nan_to_num(values).any((1, 2))
    noise = np.zeros(len(values), np.float32)
    if (shown := (steps > 0).any(0)).any():  # leaves out a ground that was masked
        noise = 1.05 * row_medians(np.nan_to_num(steps[:, shown]))
    quality = max(0.5 / LEAST_SIGNAL_TO_NOISE, 4 * float(np.median(noise))) / np.maximum(_smoothed(noise), 1e-6)
    present = (known >= 0.5 * known.max()) & (changing | ~changing.any())
    return np.asarray(quality * present, np.float32)


def _smoothed(noise: NDArray[np.float32]) -> NDArray[np.float32]:
    """Steadier estimates, so that the edge of the usable range is not ragged."""
    return np.asarray(cv2.medianBlur(noise[None], 5)[0]) if len(noise) > 30 else noise


def _is_weak(span: NDArray[np.float32], level: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Elements that barely answer to light, beside their band or beside their neighbours in it."""
    beside = cv2.dilate(span, np.ones((1, 3), np.uint8))
    return np.asarray((span < 0.1 * level[:, None]) | (span < 0.4 * np.minimum(beside, level[:, None])))


def _with_header(cube: Cube, calibration: Calibration) -> Calibration:
    good = cube.band_values("good", 1) != 0
    good = good & (cube.wavelengths > 0) if good.any() else cube.wavelengths > 0
    no_data = (*calibration.no_data, *(() if cube.ignore is None else (cube.ignore,)))
    # The header's word on a band makes it unusable, but its values are still given.
    quality = np.where(good, calibration.quality, np.minimum(calibration.quality, 1e-3)).clip(0, 1e3)
    return replace(calibration, quality=quality.astype(np.float32), no_data=no_data)


def _check_light(cube: Cube, white: Frame, dark: Frame | None, level: NDArray[np.float32]) -> None:
    against = f"the dark reference {dark.name}" if dark else "zero"
    if np.median(level) < 0 and -level.min() > 3 * np.median(white.noise):
        raise SeedcubeError(
            f"{cube.path}: the white reference {white.name} is darker than {against}, so they seem to be swapped. "
            "Exchange their names, or white= and dark=."
        )
    if level.max() <= max(3 * np.median(white.noise), 0.05 * abs(np.nan_to_num(white.mean[level.argmax()]).mean())):
        raise SeedcubeError(
            f"{cube.path}: the white reference {white.name} is no brighter than {against}. "
            "Check that it shows the lit panel, and that the dark was taken with the lens covered."
        )


def _check_result(cube: Cube, calibration: Calibration, sample: NDArray[Any], white: Frame, dark: Frame | None) -> None:
    """Refuse references that give an impossible reflectance on a sample of the scan's columns."""
    usable = np.flatnonzero(calibration.quality >= 1)
    if not len(usable):
        raise SeedcubeError(f"{cube.path}: the white reference {white.name} calibrates no band. Take it again.")
    usable, step = usable[:: -(-len(usable) // 32)], -(-cube.shape[2] // 160)
    thinned = replace(calibration, dark=calibration.dark[:, ::step], gain=calibration.gain[:, ::step], no_data=())
    values = thinned.reflectance(sample[usable], usable)
    values[np.isin(sample[usable], [cube.ignore if cube.ignore is not None else np.nan])] = np.nan
    if (high := typical_high(values)) > MOST_REFLECTANCE and np.mean(values > MOST_REFLECTANCE) > 0.04:
        raise SeedcubeError(
            f"{cube.path} is up to {high:.3g} times as bright as its white reference {white.name}. Check that the "
            "reference shows the panel at the scan's exposure. For a grey panel, give panel=; for a scan that is "
            "calibrated already, scale=."
        )
    # Under a ground that is not quite black, this shows only in the bands where the lamp is weak.
    below = (values < -0.02) & (sample[usable] < 0.8 * thinned.dark[usable, None])
    lost_lines = ~sample[usable].any((0, 2))
    if dark and not lost_lines.all() and np.mean(below[:, ~lost_lines].mean((1, 2)) > 0.25) > 0.05:
        raise SeedcubeError(
            f"{cube.path} is darker than its dark reference {dark.name}. If the camera has subtracted the dark "
            "already, give dark=none; otherwise take the dark again with the lens covered."
        )


def _check_width(
    cube: Cube, calibration: Calibration, span: NDArray[np.float32], level: NDArray[np.float32], white: Frame
) -> None:
    """Refuse a panel that is narrower than the scan, if anything lies in the columns beside it."""
    usable = np.flatnonzero(calibration.quality >= 1)
    bands, samples = usable[len(usable) // 8 :: -(-len(usable) // 4)], cube.shape[2]
    profile = cv2.medianBlur(np.median(span[bands] / level[bands, None], 0)[None], 5)
    # The light falls off slowly toward the sides; a panel's edge is a step.
    if not (profile < 0.6 * cv2.dilate(profile, np.ones((1, 3 + samples // 32 * 2), np.uint8))).any():
        return
    beside = np.flatnonzero(profile[0] < 0.6 * np.quantile(profile, 0.9))
    counts = cube.read(bands, slice(None, None, -(-cube.shape[1] // 512)))[:, :, beside]
    light = counts - calibration.dark[bands, None][:, :, beside]
    bright = light > 1.2 * span[bands, None][:, :, beside] + 0.05 * level[bands, None, None]
    if np.count_nonzero(bright.mean(0) > 0.5) >= 12:
        raise SeedcubeError(
            f"{cube.path}: the panel in the white reference {white.name} does not fill the width of the scan, and "
            "seeds or other objects lie beside it. Scan a wider panel, or crop the scan and its references to it."
        )
