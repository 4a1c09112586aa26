"""A scan's values and what its file says about them, whatever the format."""

import math
import mmap
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError

MAX_BANDS = 10_000
MAX_PIXELS = 120_000_000
_RESIDENT_BYTES = 256_000_000  # a smaller file may stay mapped whole
SIMULATED = "These scans are simulated"
Bands = slice | NDArray[np.intp]
ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Cube:
    """`stored` and `listed` are in the file's band order; all else is by ascending wavelength."""

    path: Path
    stored: NDArray[Any]  # (bands, lines, samples): a view, mapped from the file where its format allows
    listed: NDArray[np.float64] | None = None  # wavelengths
    unit: Literal["nm", "cm-1", "band"] = "band"
    photo: bool = False
    scale: float | None = None  # the stored value of a reflectance of 1
    ceiling: float | None = None  # the count at which the sensor saturates
    ignore: float | None = None  # the value that stands for no data
    exposure: float | None = None
    interleave: str = ""  # of an ENVI file
    day: str = ""  # as its header spells it
    per_band: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # good, gain, offset; in the file's order
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_shape(self.path, self.stored.shape)
        if self.stored.dtype.kind not in "uif":
            raise SeedcubeError(f"{self.path} holds values of type {self.stored.dtype}. A scan holds real numbers.")
        if self.listed is not None and len(self.listed) != len(self.stored):
            raise SeedcubeError(
                f"{self.path} has {len(self.stored)} bands, but {len(self.listed)} wavelengths were given. "
                "Give one for each band."
            )

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The file's bands by ascending wavelength; of two at one wavelength, the first."""
        return np.arange(len(self.stored)) if self.listed is None else np.unique(self.listed, return_index=True)[1]

    @property
    def wavelengths(self) -> NDArray[np.float64]:
        return (self.order + 1).astype(float) if self.listed is None else self.listed[self.order]

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.order), self.stored.shape[1], self.stored.shape[2]

    def band_values(self, name: str, default: float) -> NDArray[np.float64]:
        return self.per_band[name][self.order] if name in self.per_band else np.full(len(self.order), default)

    def read(self, bands: Bands = ALL, lines: slice = ALL) -> NDArray[Any]:
        """A contiguous (bands, lines, samples) copy, in this machine's byte order."""
        return _native(np.ascontiguousarray(self.stored[self.order[bands], lines]))

    def spectra(self, ys: NDArray[np.intp], xs: NDArray[np.intp]) -> NDArray[Any]:
        """The stored values of some pixels that lie close together, as (pixels, bands)."""
        top, left = ys.min(), xs.min()
        box = self.stored[:, top : ys.max() + 1, left : xs.max() + 1]
        if self._axes[2] == 0:
            values = box.transpose(1, 2, 0)[ys - top, xs - left]
        else:
            # Picking single values from the file is slow. So copy the box as it lies, and then turn the bands last.
            box = _copied(box.transpose(self._axes))
            split = self._axes.index(0) + 1
            turned = transposed(box.reshape(math.prod(box.shape[:split]), -1))
            places = {1: ys - top, 2: xs - left}
            outer, inner = (*self._axes[split:], *self._axes[: split - 1])
            width = box.shape[self._axes.index(inner)]
            values = turned.reshape(-1, len(self.stored)).take(places[outer] * width + places[inner], 0)
        return _native(values if self._ascending else values.take(self.order, 1))

    def sample(self, lines: int = 12) -> NDArray[Any]:
        """A few lines from all over the scan, in all bands."""
        step = -(-self.shape[1] // lines)
        return self.read(lines=slice(step // 2, None, step))

    def release(self) -> None:
        """Hand the pages of a large file back to the system, so that they never count as this process's."""
        source: Any = self.stored
        while isinstance(source, np.ndarray):
            source = source.base
        if self.stored.nbytes > _RESIDENT_BYTES and isinstance(source, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            source.madvise(mmap.MADV_DONTNEED)

    @cached_property
    def _axes(self) -> list[int]:
        """The axes of `stored`, from the outermost in the file to the innermost."""
        return sorted(range(3), key=lambda axis: -abs(self.stored.strides[axis]))

    @cached_property
    def _ascending(self) -> bool:
        return np.array_equal(self.order, np.arange(len(self.stored)))


def transposed(matrix: NDArray[Any]) -> NDArray[Any]:
    """A contiguous transpose, through OpenCV, which is several times faster at it than NumPy."""
    if matrix.itemsize > 8 or matrix.strides[1] != matrix.itemsize:
        return matrix.T.copy()
    alike = {1: np.uint8, 2: np.uint16, 4: np.float32, 8: np.float64}[matrix.itemsize]
    return np.asarray(cv2.transpose(matrix.view(alike))).view(matrix.dtype)


def _copied(box: NDArray[Any]) -> NDArray[Any]:
    """A contiguous copy. NumPy makes it faster when each short row counts as one item."""
    if box.strides[2] != box.itemsize:
        return box.copy()
    return box.view(f"V{box.shape[2] * box.itemsize}").copy().view(box.dtype)


def _native(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def check_shape(path: Path, shape: Sequence[int]) -> None:
    bands, lines, samples = shape
    if not min(shape):
        raise SeedcubeError(f"{path} is empty. Export the scan again.")
    if bands > MAX_BANDS or lines * samples > MAX_PIXELS:
        raise SeedcubeError(
            f"{path} has {lines} x {samples} pixels in {bands} bands. The limits are {MAX_PIXELS:,} pixels and "
            f"{MAX_BANDS:,} bands: crop or bin the scan."
        )


def with_units(values: NDArray[np.float64] | None, stated: str = "") -> dict[str, Any]:
    """A Cube's `listed` and `unit`. Stated units are often wrong, so the size of the numbers decides."""
    if values is None or (len(values) > 1 and np.ptp(values) == 0) or values.max() <= 0:
        return {"listed": None, "unit": "band"}
    if values[0] in (0, 1) and (np.diff(values) == 1).all():
        return {"listed": None, "unit": "band"}
    if any(word in stated.lower() for word in ("wavenumber", "cm-1", "cm^-1", "1/cm")):
        return {"listed": values, "unit": "cm-1"}
    factor = next((factor for most, factor in ((3e-5, 1e9), (0.03, 1e6), (30, 1e3)) if values.max() < most), 1)
    return {"listed": np.round(values * factor, 6), "unit": "nm"}
