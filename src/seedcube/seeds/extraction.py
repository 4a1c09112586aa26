"""One scan to its seeds: segment a few bands, then calibrate only the seeds' boxes."""

import io
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from seedcube.cubes.cube import transposed
from seedcube.cubes.envi import check_interleave
from seedcube.cubes.finding import Scan
from seedcube.cubes.formats import Source, cube_from_array
from seedcube.cubes.opening import Opened, Optics, calibrate
from seedcube.errors import SeedcubeError
from seedcube.seeds.assembly import Entry, assemble, shared_grid
from seedcube.seeds.measuring import BACKGROUND, MEAN, STATISTICS, Measured, measure
from seedcube.seeds.overlay import draw_overlay
from seedcube.seeds.parts import COLUMNS, PIXEL_SCALE, PIXEL_TYPE, Part
from seedcube.seeds.seedset import SeedSet
from seedcube.seeds.segmentation import Segmentation, segment

CHANNELS = 6
GROUND_PIXELS = 64
MOST_SEED_REFLECTANCE = 1.5
LARGE_PIXELS = 3_000_000  # a larger scan is segmented on three channels, to bound the memory
VARIANCE_CHANNELS = 16
SEGMENTATION_KEYS = ("variance", "region", "min_area", "max_area", "split_touching")
_BLOCK_BYTES = 64_000_000  # of the file, mapped at a time
Box = tuple[slice, slice]


@dataclass(frozen=True)
class Settings:
    """Everything but the files that decides what a scan gives."""

    optics: Optics = field(default_factory=Optics)
    variance: list[float] | None = None
    region: int | None = None
    min_area: int | None = None
    max_area: int | None = None
    split_touching: bool = True
    pixels: bool = True

    def following(self, recipe: Mapping[str, Any]) -> Settings:
        """These settings, with a training set's wherever none was given."""
        own, defaults = asdict(self), asdict(Settings())
        usual = {f"usual_{key}": recipe.get(key) for key in ("wavelengths", "scale", "white_region")}
        panel = recipe.get("panel") if self.optics.panel is None else self.optics.panel
        taken = {key: recipe[key] for key in SEGMENTATION_KEYS if key in recipe and own[key] == defaults[key]}
        return replace(self, optics=replace(self.optics, **usual, panel=panel), **taken)

    def recipe(self) -> dict[str, Any]:
        optics = {key: getattr(self.optics, key) for key in ("wavelengths", "scale", "white_region", "panel")}
        return {key: value for key, value in optics.items() if value is not None} | {
            key: getattr(self, key) for key in SEGMENTATION_KEYS
        }


def extract_array(
    reflectance: ArrayLike, wavelengths: ArrayLike | None = None, recipe: Mapping[str, Any] | None = None
) -> SeedSet:
    """The seeds of a (lines, samples, bands) cube of reflectance in memory."""
    settings = Settings().following(recipe or {})
    grid = None if wavelengths is None else np.asarray(wavelengths, float)
    cube = cube_from_array(Path("The cube"), np.asarray(reflectance), grid)
    pixels = io.BytesIO()
    with np.errstate(all="ignore"):
        part = extract_scan(calibrate(cube, Scan("cube", Source(cube.path)), settings.optics), settings, pixels)
    entry = Entry.of("cube", part, (part, pixels.getvalue()))
    return replace(assemble([entry], shared_grid([entry]), tolerant=recipe is not None), recipe=settings.recipe())


def extract_scan(opened: Opened, settings: Settings, pixels: BinaryIO | None) -> Part:
    """Measure each seed, and append its pixels to `pixels`."""
    cube, calibration = opened.cube, opened.calibration
    image = _picture(opened, settings)
    options = {"region": settings.region, "min_area": settings.min_area, "max_area": settings.max_area}
    found = segment(image, variance=settings.variance is not None, split=settings.split_touching, **options)
    if len(found.seeds) or found.rejected["area"].sum() > 0.1 * found.labels.size:
        check_interleave(cube)
    overlay = draw_overlay(image[..., ::-1] if cube.photo else image, found)
    del image
    table = np.column_stack([np.arange(1.0, len(found.seeds) + 1), *(found.seeds[name] for name in COLUMNS[1:])])
    rejected = [[float(y), float(x), int(area), str(why)] for y, x, area, why in found.rejected.to_numpy().tolist()]
    usable = calibration.quality >= 1
    statistics = np.empty((len(table), STATISTICS, cube.shape[0]), np.float32)
    kept: list[int] = []
    flags, places, bits = [], [], bytearray()
    for row, (lines, samples) in enumerate(found.boxes):
        start = pixels.tell() if pixels else 0
        mask = found.labels[lines, samples] == row + 1
        measured = _measure_seed(opened, found, row, mask, pixels)
        if reason := _unfit(measured, usable):
            rejected.append([*table[row, 3:5].tolist(), int(table[row, 5]), f"seed {row + 1} {reason}"])
            continue
        statistics[len(kept)] = measured.statistics
        kept.append(row)
        counts = {"saturated": measured.saturated, "dead": measured.dead}
        flags.append(";".join(f"{name}={count}" for name, count in counts.items() if count))
        places.append([lines.start, samples.start, *mask.shape, len(bits), start])
        bits += np.packbits(mask).tobytes()
    if 2 * len(kept) < len(table):
        raise SeedcubeError(
            f"{cube.path}: {len(table) - len(kept)} of its {len(table)} seeds cannot be measured ({rejected[-1][3]}). "
            "Check the exposure and the references, and scan it again."
        )
    statistics = statistics[: len(kept)]
    given = np.isfinite(statistics[:, MEAN]).all(0) | usable
    _fill_gaps(statistics, cube.wavelengths)
    notes = [*cube.notes, *calibration.notes]
    if len(kept) < len(table):
        notes.append("Seeds that cannot be measured were rejected")
    return Part(
        wavelengths=cube.wavelengths,
        quality=calibration.quality,
        given=given,
        table=table[kept],
        statistics=statistics,
        places=np.array(places, np.int64).reshape(-1, 6),
        bits=np.frombuffer(bits, np.uint8),
        overlay=np.frombuffer(overlay, np.uint8),
        unit=cube.unit,
        source="photo" if cube.photo else "scan",
        day=cube.day,
        size=cube.shape[1:],
        flags=flags,
        rejected=rejected,
        notes=notes,
        pixel_bytes=pixels.tell() if pixels else None,
    )


def _picture(opened: Opened, settings: Settings) -> NDArray[np.float32]:
    """(lines, samples, channels) reflectance in the few bands that segmentation looks at."""
    cube = opened.cube
    bands = _channels(opened, settings.variance)
    _, lines, samples = cube.shape
    planes = _room((len(bands), lines, samples))
    step = max(1, min(_BLOCK_BYTES * lines // cube.stored.nbytes, 500_000 // samples))
    for start in range(0, lines, step):
        block = slice(start, start + step)
        opened.calibration.reflectance(cube.read(bands, block), bands, out=planes[:, block])
        cube.release()
    if opened.panel is not None:
        planes[:, *opened.panel] = np.nan
    return np.moveaxis(planes, 0, 2)


def _room(shape: tuple[int, int, int]) -> NDArray[np.float32]:
    """Room for a picture: for a large one, in a temporary file, whose pages the system can take back."""
    if shape[1] * shape[2] <= LARGE_PIXELS:
        return np.empty(shape, np.float32)
    with tempfile.TemporaryFile() as file:
        # Written out, because a full disk under a sparse mapping would kill the process without a word.
        file.writelines([bytes(4 * shape[2])] * (shape[0] * shape[1]))
        file.flush()
        return np.asarray(np.memmap(file, np.float32, "r+", shape=shape))


def _channels(opened: Opened, variance: list[float] | None) -> NDArray[np.intp]:
    grid = opened.cube.wavelengths
    bands = np.flatnonzero(opened.calibration.quality >= 1)
    count = CHANNELS if opened.cube.stored[0].size <= LARGE_PIXELS else 3
    if not len(bands):
        raise SeedcubeError(f"{opened.cube.path} has no usable band. Check the scan, and `bbl` in its header.")
    if variance is not None:
        bands, count = bands[(grid[bands] >= variance[0]) & (grid[bands] <= variance[1])], VARIANCE_CHANNELS
        if len(bands) < 2:
            raise SeedcubeError(
                f"variance={variance} holds fewer than two usable bands of {opened.cube.path}, which covers "
                f"{grid[0]:g} to {grid[-1]:g}. Give a range within that, or variance=null."
            )
    return np.unique(bands[(2 * np.arange(count) + 1) * len(bands) // (2 * count)])


def _measure_seed(
    opened: Opened, found: Segmentation, row: int, mask: NDArray[np.bool_], pixels: BinaryIO | None
) -> Measured:
    box = found.boxes[row]
    ys, xs = np.hstack([_places(mask, box), _ground_near(box, found.ground)])
    stored = opened.cube.spectra(ys, xs)
    opened.cube.release()
    region = found.regions[box][mask] == row + 1
    return measure(stored, xs, region, opened.calibration, partial(_write_pixels, pixels) if pixels else None)


def _places(mask: NDArray[np.bool_], box: Box) -> NDArray[np.intp]:
    """The lines and the samples of a box's mask."""
    return np.array(np.nonzero(mask)) + np.array([[box[0].start], [box[1].start]])


def _ground_near(box: Box, ground: NDArray[np.bool_]) -> NDArray[np.intp]:
    """A few pixels of ground in the corners of a box, which are read anyway, or else just outside it."""
    for margin in (0, 3, 8):
        lines, samples = (slice(max(side.start - margin, 0), side.stop + margin) for side in box)
        places = _places(ground[lines, samples], (lines, samples))
        if places.shape[1] >= GROUND_PIXELS // 4:
            break
    return places[:, :: 1 + places.shape[1] // GROUND_PIXELS]


def _write_pixels(file: BinaryIO, values: NDArray[np.float32]) -> None:
    rounded = cv2.addWeighted(values, PIXEL_SCALE, values, 0, 0, dtype=cv2.CV_16S)  # clips, where a cast would wrap
    file.write(transposed(rounded).astype(PIXEL_TYPE, copy=False).data)


def _unfit(measured: Measured, usable: NDArray[np.bool_]) -> str | None:
    if 2 * measured.saturated > measured.area:
        return "is saturated in most of its pixels"
    if np.isnan(measured.statistics[MEAN, usable]).sum() > max(1, usable.sum() // 50):
        return "lies on dead pixels"
    if 2 * np.count_nonzero(measured.statistics[MEAN, usable] > MOST_SEED_REFLECTANCE) > usable.sum():
        return "is far brighter than the white; for a grey panel give panel=, and for a calibrated scan scale="
    return None


def _fill_gaps(statistics: NDArray[np.float32], wavelengths: NDArray[np.float64]) -> None:
    """Interpolate over bands without a reading; a seed with no ground beside it takes the rest of the tray's."""
    known = np.isfinite(statistics)
    for seed, row in zip(*np.nonzero(known.any(2) & ~known.all(2)), strict=True):
        values, present = statistics[seed, row], known[seed, row]
        values[~present] = np.interp(wavelengths[~present], wavelengths[present], values[present])
    grounded = known[:, BACKGROUND].any(1)
    if grounded.any() and not grounded.all():
        statistics[~grounded, BACKGROUND] = np.median(statistics[grounded, BACKGROUND], axis=0)
