"""Open a scan and decide how it becomes reflectance: by references, by a scale, or not at all."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.calibration import MOST_REFLECTANCE, Calibration, from_references, from_scale, typical_high
from seedcube.cubes.cube import ALL, Cube, with_units
from seedcube.cubes.finding import Scan
from seedcube.cubes.formats import open_cube
from seedcube.cubes.naming import raw_name, says_calibrated, says_radiance
from seedcube.cubes.references import Frame, average, average_region, longest_run, open_reference, row_medians
from seedcube.errors import SeedcubeError

Region = tuple[slice, slice]


@dataclass(frozen=True)
class Optics:
    """What users can say about their scans. `usual_*` come from a model's training, and yield to a file's own."""

    wavelengths: list[float] | None = None
    scale: float | None = None
    usual_wavelengths: list[float] | None = None
    usual_scale: float | None = None
    white_region: list[int] | str | None = None  # top, bottom, left, right; or "auto"
    usual_white_region: list[int] | str | None = None
    panel: float | list[list[float]] | None = None  # a reflectance, or wavelengths and the reflectance at each


@dataclass(frozen=True, eq=False)
class Opened:
    cube: Cube
    calibration: Calibration
    method: str  # in words, for `inspect`
    panel: Region | None = None  # where the white lies in the scene


def open_scan(scan: Scan, optics: Optics) -> Opened:
    cube = _open_with(scan, optics.wavelengths)
    if cube.listed is None and optics.usual_wavelengths:
        with suppress(SeedcubeError):  # of another count of bands: refused once the grids are compared
            cube = _open_with(scan, optics.usual_wavelengths)
    with np.errstate(all="ignore"):
        return calibrate(cube, scan, optics)


def _open_with(scan: Scan, wavelengths: list[float] | None) -> Cube:
    if wavelengths is None or len(wavelengths) > 2:
        return open_cube(scan.source, None if wavelengths is None else np.array(wavelengths))
    cube = open_cube(scan.source)
    first, last = wavelengths
    return cube if cube.photo else replace(cube, **with_units(np.linspace(first, last, len(cube.stored))))


def calibrate(cube: Cube, scan: Scan, optics: Optics) -> Opened:
    if cube.photo:
        return Opened(cube, from_scale(cube, optics.scale or cube.scale or 1), "photo")
    if optics.white_region is not None:
        return _by_region(cube, scan, optics, optics.white_region)
    high = _high(cube, 1) if cube.stored.dtype.kind == "f" or "gain" in cube.per_band else np.inf
    scale = 1 if high <= MOST_REFLECTANCE and (not cube.scale or high > 0.01) else optics.scale or cube.scale
    if says_radiance(cube.path.stem) and not says_calibrated(cube.path.stem) and raw_name(cube.path.stem) is None:
        scale = optics.scale or cube.scale  # radiance is often below 1 too
    try:
        white = open_reference(scan.white, cube, "white")
    except SeedcubeError:
        if scale is None:
            raise
        white = None
    if white is not None and (scale is None or (not optics.scale and _same_units(cube, white, high))):
        return _by_references(cube, scan, optics, average(white, cube, white=True))
    if scale is None and optics.usual_white_region is not None:
        return _by_region(cube, scan, optics, optics.usual_white_region)
    scale = scale or optics.usual_scale
    if scale is None:
        raise SeedcubeError(_no_white(cube))
    if not 0.005 < (high := _high(cube, scale)) <= MOST_REFLECTANCE and (high > 1 or (optics.scale and high > 0)):
        raise SeedcubeError(
            f"{cube.path}: with a scale of {scale:g}, its reflectance would reach {high:.3g}. "
            "Give scale= the stored value of a reflectance of 1, or white= if it holds raw counts."
        )
    return Opened(cube, from_scale(cube, scale), "reflectance" + (f" x {scale:g}" if scale != 1 else ""))


def _high(cube: Cube, scale: float) -> float:
    values = cube.sample()[:, :, :: -(-cube.shape[2] // 128)].astype(np.float32)
    if cube.ignore is not None:
        values[values == np.float32(cube.ignore)] = np.nan
    gain, offset = (cube.band_values(*field)[:, None, None] for field in (("gain", 1), ("offset", 0)))
    return typical_high(values * gain + offset) / scale


def _same_units(cube: Cube, white: Cube, high: float) -> bool:
    """Whether a scan that looks calibrated is not: its white went through the same scaling."""
    return white.scale == cube.scale and (high > MOST_REFLECTANCE or _high(white, 1) <= MOST_REFLECTANCE)


def _by_references(cube: Cube, scan: Scan, optics: Optics, white: Frame) -> Opened:
    found = (open_reference(sources, cube, "dark") for sources in (scan.dark, scan.white_dark))
    dark, white_dark = (None if each is None else average(each, cube, white=False) for each in found)
    calibration = from_references(cube, white, dark, white_dark, _panel(cube, optics.panel))
    return Opened(cube, calibration, f"white {white.name}, dark {dark.name if dark else 'none'}")


def _by_region(cube: Cube, scan: Scan, optics: Optics, where: list[int] | str) -> Opened:
    bands, lines, samples = cube.shape
    region = find_strip(cube) if isinstance(where, str) else (slice(*where[:2]), slice(*where[2:] or [0, samples]))
    if region is None:
        raise SeedcubeError(
            f"{cube.path} shows no white strip across or along it. Give white_region=[top,bottom,left,right] in pixels."
        )
    if region[0].stop > lines or region[1].stop > samples:
        raise SeedcubeError(f"white_region={where} lies outside {cube.path}, of {lines} lines and {samples} samples.")
    frame = average_region(cube, cube.order, *region)
    name = f"in lines {region[0].start} to {region[0].stop}, samples {region[1].start} to {region[1].stop}"
    brightness = frame.mean[np.nan_to_num(frame.mean).mean(1).argmax()]
    profile = np.nan_to_num(cube.stored[cube.order[bands // 2]][region].mean(1))
    if np.quantile(profile, 0.1) < 0.8 * profile.max() or np.nanquantile(brightness, 0.1) < 0.25 * np.nanmedian(
        brightness
    ):
        raise SeedcubeError(f"{cube.path}: the white region {name} is not evenly bright. Keep it inside the panel.")
    notes: tuple[str, ...] = ()
    if frame.mean.shape[1] < samples:
        frame = _widened(frame, region[1], samples)
        notes = ("The white region does not cross the whole scan, so uneven light beside it is not corrected",)
    opened = _by_references(cube, replace(scan, white_dark=()), optics, replace(frame, name=name))
    calibration = replace(opened.calibration, notes=opened.calibration.notes + notes)
    return replace(opened, calibration=calibration, panel=region)


def _widened(frame: Frame, columns: slice, samples: int) -> Frame:
    """Columns beside the region take the spectrum of its nearer end."""
    edge = max(1, min(16, frame.mean.shape[1] // 2))

    def widen(values: NDArray[Any]) -> NDArray[Any]:
        left, right = (row_medians(end)[:, None] for end in (values[:, :edge], values[:, -edge:]))
        return np.hstack([left.repeat(columns.start, 1), values, right.repeat(samples - columns.stop, 1)])

    return replace(frame, mean=widen(frame.mean), saturated=None if frame.saturated is None else widen(frame.saturated))


def find_strip(cube: Cube) -> Region | None:
    """A band of lines, or else of columns, that is bright from end to end and far brighter than the rest."""
    bands, lines, samples = cube.shape
    plane = np.nan_to_num(cube.read(np.array([bands // 2]), ALL)[0].astype(np.float32))
    cube.release()
    for across, picture in ((True, plane), (False, plane.T)):
        low = np.quantile(picture[:, :: -(-picture.shape[1] // 256)], 0.2, axis=1)
        run = longest_run(low >= 0.9 * low.max())
        if run is None or not 3 <= run.stop - run.start <= len(low) // 2 or low.max() < 1.15 * np.median(low):
            continue
        if np.median(picture[run]) >= 0.75 * np.quantile(picture[::2, ::2], 0.99):
            margin = (run.stop - run.start + 2) // 6  # its edges are blurred
            run = slice(run.start + margin, run.stop - margin)
            return (run, slice(0, samples)) if across else (slice(0, lines), run)
    return None


def _panel(cube: Cube, panel: float | list[list[float]] | None) -> NDArray[np.float64]:
    if not isinstance(panel, list):
        return np.full(cube.shape[0], panel or 1.0)
    known, reflectance = panel
    grid = cube.wavelengths
    if cube.unit != "nm" or np.mean((grid >= known[0] - 10) & (grid <= known[-1] + 10)) < 0.9:
        raise SeedcubeError(
            f"The panel's curve covers {known[0]:g} to {known[-1]:g} nm, but {cube.path} has {grid[0]:g} to "
            f"{grid[-1]:g} ({cube.unit}). Give panel= a curve that covers the scan, or one number."
        )
    return np.asarray(np.interp(grid, known, reflectance))


def _no_white(cube: Cube) -> str:
    high = _high(cube, 1)
    strip = " It seems to show a white strip: to use that, give white_region=auto." if find_strip(cube) else ""
    likely = 1 if high <= MOST_REFLECTANCE else 100 if high <= 150 else 10000
    if says_calibrated(cube.path.stem):
        return (
            f"{cube.path} is named as calibrated, but its values reach {high:.0f} and it does not state its scale. "
            f"Give scale= the stored value of a reflectance of 1, such as scale={likely}; or, for raw counts, "
            "white=FILE and dark=FILE."
        )
    return (
        f"{cube.path} holds raw counts or radiance (up to about {float(f'{high:.2g}'):g}), and no white reference was "
        "found for it. Give white=FILE and dark=FILE, or white_region= for a panel in the scene. If it is calibrated "
        f"already, give scale=, such as scale={likely}.{strip}"
    )
