"""White and dark references, reduced to one value for each detector element."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.cube import ALL, Cube
from seedcube.cubes.formats import Source, open_cube
from seedcube.errors import SeedcubeError, listing

_FULL_SCALES = {2**bits - 1 for bits in (8, 10, 12, 14, 15, 16)} | {65472, 65520, 65532}  # and those shifted to 16 bits
_BLOCK_VALUES = 4_000_000


@dataclass(frozen=True, eq=False)
class Frame:
    """A reference averaged over its lines."""

    name: str
    mean: NDArray[np.float32]  # (bands, samples)
    noise: NDArray[np.float32]  # (bands,): the standard deviation of one reading
    top: float  # the highest reading
    saturated: NDArray[np.bool_] | None  # (bands, samples); None where `top` is no ceiling
    exposure: float | None
    scale: float | None


def open_reference(sources: tuple[Source, ...], scan: Cube, kind: str) -> Cube | None:
    """The one reference among `sources` that fits the scan."""
    if not sources:
        return None
    cubes = [open_cube(source, like=scan) for source in sources]
    fitting = [cube for cube in cubes if _misfit(cube, scan) is None]
    if not fitting:
        raise SeedcubeError(
            f"{scan.path} and its {kind} reference {cubes[0].path.name} differ in {_misfit(cubes[0], scan)}. "
            f"Give {kind}= a reference taken with the same camera settings."
        )
    if len(fitting) > 1:
        raise SeedcubeError(
            f"{scan.path} has several {kind} references: {listing(cube.path.name for cube in fitting)}. "
            f"Choose one with {kind}=, or name each after its scan, as in {kind.upper()}REF_{scan.path.name}."
        )
    return fitting[0]


def _misfit(reference: Cube, scan: Cube) -> str | None:
    (bands, _, samples), (own_bands, _, own_samples) = scan.stored.shape, reference.stored.shape
    if own_bands != bands or own_samples not in (samples, 1):
        return f"shape: {samples} samples x {bands} bands against {own_samples} x {own_bands}"
    if reference.listed is not None and scan.listed is not None and bands > 1:
        own, wanted = np.sort(reference.listed), np.sort(scan.listed)
        if np.abs(own - wanted).max() > np.ptp(wanted) / (bands - 1):
            return f"wavelengths: {wanted[0]:g} to {wanted[-1]:g} against {own[0]:g} to {own[-1]:g}"
    return None


def average(reference: Cube, scan: Cube, white: bool) -> Frame:
    """A reference file's Frame, in the scan's band order. One that many scans share is averaged once."""
    both_listed = reference.listed is not None and len(reference.order) == len(scan.order) and scan.listed is not None
    order = reference.order if both_listed else scan.order
    return _average_file(
        _Keyed(
            reference,
            (
                reference.path,
                file_state(reference.path),
                reference.stored.shape,
                reference.stored.strides,
                reference.stored.dtype.str,
                reference.exposure,
                reference.scale,
                reference.ignore,
            ),
        ),
        tuple(order),
        white,
    )


def file_state(path: Path) -> tuple[int, ...]:
    """What changes when a file is written to. No program can set the change time back, as it can the other."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _Keyed:
    def __init__(self, cube: Cube, key: tuple[Any, ...]) -> None:
        self.cube: Cube | None = cube
        self.key = key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self.key == other.key


@lru_cache(maxsize=4)
def _average_file(keyed: _Keyed, order: tuple[int, ...], white: bool) -> Frame:
    cube, keyed.cube = keyed.cube, None  # the cache must not hold the file open
    assert cube is not None
    return average_region(cube, np.array(order), _lines_on_panel(cube) if white else ALL, ALL, white)


def average_region(cube: Cube, order: NDArray[np.intp], lines: slice, samples: slice, white: bool = True) -> Frame:
    readings = np.moveaxis(cube.stored[:, lines, samples], 1, 0)
    small_counts = readings.dtype.kind == "u" and readings.dtype.itemsize <= 2 and len(readings) < 2**16
    total = np.zeros(readings.shape[1:], np.uint32 if small_counts else np.float64)
    highest = np.array(readings[0])
    step = max(1, _BLOCK_VALUES // total.size)
    for start in range(0, len(readings), step):
        block = readings[start : start + step]
        total += block.sum(0, dtype=total.dtype)
        if white:
            np.fmax(highest, np.fmax.reduce(block, 0), out=highest)
        cube.release()
    mean = total.astype(np.float32)[order] / np.float32(len(readings))
    highest = highest[order]
    if cube.ignore is not None and cube.ignore != 0:
        mean[highest == cube.ignore] = np.nan
    top = float(np.nan_to_num(np.fmax.reduce(highest, None)))
    at_ceiling = white and (top == cube.ceiling or is_ceiling(highest, top))
    noise = _noise(readings)[order] if white else np.zeros(len(order), np.float32)
    return Frame(cube.path.name, mean, noise, top, highest == top if at_ceiling else None, cube.exposure, cube.scale)


def is_ceiling(values: NDArray[Any], top: float) -> bool:
    """Whether the highest of some counts is where the sensor saturates: a full scale, or a plateau at any level."""
    if top in _FULL_SCALES:
        return True
    count = np.count_nonzero(values == top)
    if count < 4 or count == values.size:
        return False
    below = np.unique(values[(values < top) & (values > 0.5 * top)], return_counts=True)[1][-8:]
    return bool(count >= 4 * np.median(below) if len(below) else count < 0.05 * values.size)


def _noise(readings: NDArray[Any]) -> NDArray[np.float32]:
    """Each band's noise, from the differences between lines or, in a one-line reference, between columns."""
    middle = len(readings) // 2
    pair = readings[max(middle - 1, 0) : middle + 1, :, :: -(-readings.shape[2] // 128) if middle else 1]
    steps = np.diff(np.nan_to_num(pair.astype(np.float32)), axis=0 if middle else 2)[0]
    if not steps.size:
        return np.zeros(readings.shape[1], np.float32)
    return np.asarray(1.05 * row_medians(np.abs(steps - row_medians(steps)[:, None])), np.float32)


def row_medians(values: NDArray[Any]) -> NDArray[Any]:
    """Sorting is vectorised in NumPy, and several times faster than its median."""
    return np.sort(values, axis=1)[:, values.shape[1] // 2]


def _lines_on_panel(cube: Cube) -> slice:
    """The longest run of lines as bright as the brightest: a white scan may begin or end beside its panel."""
    bands, _, samples = cube.stored.shape
    few = cube.stored[bands // 4 :: -(-bands // 4), :, :: -(-samples // 64)]
    brightness = np.nan_to_num(few.mean((0, 2), dtype=np.float32))
    cube.release()
    return longest_run(brightness >= 0.9 * np.quantile(brightness, 0.9)) or ALL


def longest_run(flags: NDArray[np.bool_]) -> slice | None:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return slice(*map(int, edges[np.diff(edges).argmax()])) if len(edges) else None
