"""What one scan gave, and its two files: NAME.safetensors, and NAME.pixels where pixels are kept.

The pixel file holds int16 reflectance x PIXEL_SCALE, seed after seed, each as (bands, pixels under its mask).
"""

import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.files import atomic
from seedcube.seeds.seedset import SHAPE_COLUMNS, Patch, Source, Unit

PIXEL_SCALE = 10_000
PIXEL_TYPE = np.dtype("<i2")
COLUMNS = ["number", "row", "column", "y", "x", *SHAPE_COLUMNS]
SUFFIX = ".safetensors"


@dataclass(frozen=True, eq=False)
class Outlines:
    """The seeds' masks, packed."""

    places: NDArray[np.int64]  # (seeds, 6): top, left, lines, samples, first byte in `bits`, first byte of its pixels
    bits: NDArray[np.uint8]

    def mask(self, row: int) -> NDArray[np.bool_]:
        _, _, lines, samples, start, _ = self.places[row].tolist()
        packed = self.bits[start : start - (-lines * samples // 8)]
        return np.unpackbits(packed, count=lines * samples).view(bool).reshape(lines, samples)


@dataclass(frozen=True, eq=False)
class Part:
    wavelengths: NDArray[np.float64]
    quality: NDArray[np.float32]  # (bands,), as a Calibration's
    given: NDArray[np.bool_]  # (bands,): False where the statistics are only interpolated
    table: NDArray[np.float64]  # (seeds, COLUMNS)
    statistics: NDArray[np.float32]  # (seeds, STATISTICS, bands)
    places: NDArray[np.int64]
    bits: NDArray[np.uint8]
    overlay: NDArray[np.uint8]
    unit: Unit
    source: Source
    day: str
    size: Sequence[int]  # lines, samples
    flags: Sequence[str]
    rejected: Sequence[Sequence[Any]]  # y, x, area, reason
    notes: Sequence[str]
    pixel_bytes: int | None


def save_part(path: Path, part: Part) -> None:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    arrays = {name: np.ascontiguousarray(value) for name, value in values.items() if isinstance(value, np.ndarray)}
    rest = json.dumps({name: value for name, value in values.items() if name not in arrays})
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save({**arrays, "json": np.frombuffer(rest.encode(), np.uint8)}))


def load_part(path: Path) -> Part:
    try:
        arrays: dict[str, Any] = safetensors.numpy.load(path.read_bytes())
        part = Part(**json.loads(arrays.pop("json").tobytes()), **arrays)
        if part.pixel_bytes is None or pixel_path(path).stat().st_size == part.pixel_bytes:
            return part
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise _damaged(path) from error
    raise _damaged(pixel_path(path))


def pixel_path(path: Path) -> Path:
    return path.with_suffix(".pixels")


def _damaged(path: Path) -> SeedcubeError:
    return SeedcubeError(f"{path} is missing or damaged. Copy the whole seed set again, or extract the scans again.")


@dataclass(frozen=True, eq=False)
class StoredPixels:
    """A scan's pixels, in its file or, for a cube that was given in memory, in bytes."""

    home: Path | bytes
    outlines: Outlines

    def take(self, rows: NDArray[np.intp]) -> StoredPixels:
        return replace(self, outlines=replace(self.outlines, places=self.outlines.places[rows]))

    def patches(self, bands: Sequence[int]) -> Iterator[Patch]:
        wanted, positions = np.unique(np.asarray(bands, int), return_inverse=True)
        runs = np.split(np.arange(len(wanted)), np.flatnonzero(np.diff(wanted) > 1) + 1) if len(wanted) else []
        with self._open() as file:
            for row, start in enumerate(self.outlines.places[:, 5].tolist()):
                mask = self.outlines.mask(row)
                kept = np.empty((len(wanted), np.count_nonzero(mask)), PIXEL_TYPE)
                for run in runs:
                    file.seek(start + int(wanted[run[0]]) * kept[0].nbytes)
                    into = kept[run[0] : run[-1] + 1]
                    if file.readinto(into) != into.nbytes:  # type: ignore[attr-defined]
                        raise _damaged(Path(file.name))
                # The last place holds zero, for the pixels off the seed.
                padded = np.zeros((len(positions), kept.shape[1] + 1), np.float32)
                np.divide(kept[positions], np.float32(PIXEL_SCALE), out=padded[:, :-1])
                yield Patch(padded.take(np.where(mask, mask.cumsum().reshape(mask.shape) - 1, -1), 1), mask)

    def _open(self) -> BinaryIO:
        if isinstance(self.home, bytes):
            return io.BytesIO(self.home)
        try:
            return self.home.open("rb", buffering=0)
        except OSError as error:
            raise _damaged(self.home) from error


@dataclass(frozen=True, eq=False)
class StoredTray:
    home: Path | Part

    def labels(self) -> NDArray[np.int32]:
        part = self._part()
        picture = np.zeros(part.size, np.int32)
        outlines = Outlines(part.places, part.bits)
        for row, (top, left, lines, samples, _, _) in enumerate(part.places):
            picture[top : top + lines, left : left + samples][outlines.mask(row)] = part.table[row, 0]
        return picture

    def overlay(self) -> bytes:
        return self._part().overlay.tobytes()

    def _part(self) -> Part:
        return load_part(self.home) if isinstance(self.home, Path) else self.home
