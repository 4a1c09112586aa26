"""ENVI cubes: a text header beside a binary file."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.axes import agreement
from seedcube.cubes.cube import SIMULATED, Cube, check_shape, with_units
from seedcube.cubes.header import Header, parse_numbers
from seedcube.errors import SeedcubeError

DATA_SUFFIXES = (".raw", ".img", ".dat", ".bil", ".bip", ".bsq", ".spe", ".hyspex", ".cue", ".cube", ".float")
_RARE_SUFFIXES = ("", ".bin", ".envi", ".hsi", ".spec", ".sli", ".ref", ".rfl", ".drk", ".cal", ".data")
_EXPOSURE_KEYS = ("tint", "shutter", "exposure time", "exposure", "integration time")
_AXES = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}  # the file's order of bands, lines and samples


class Layout(NamedTuple):
    shape: tuple[int, int, int]  # bands, lines, samples
    dtype: np.dtype[Any]
    interleave: str
    offset: int


def data_names(header_name: str) -> Iterable[str]:
    """The names, in lower case, that a header's data file may have, likeliest first."""
    stem = header_name.lower().removesuffix(".hdr")
    own = [stem] if stem.endswith(DATA_SUFFIXES) else []
    return [*own, *(stem + suffix for suffix in (*DATA_SUFFIXES, *_RARE_SUFFIXES))]


def read_layout(header: Header) -> Layout:
    from spectral.io.envi import envi_to_dtype

    shape = header.whole("bands", 1), header.whole("lines", 1), header.whole("samples", 1)
    check_shape(header.path, shape)
    code, order = header.whole("data type", 1), header.whole("byte order", 0, default=0)
    if str(code) not in envi_to_dtype or np.dtype(envi_to_dtype[str(code)]).kind == "c":
        raise header.error(f"`data type = {code}` is not one of ENVI's types of real numbers")
    if order > 1:
        raise header.error(f"`byte order = {order}` must be 0 or 1")
    interleave = header.text("interleave").split(";")[0].strip("\"', \t").lower() or ("bsq" if shape[0] == 1 else "")
    if interleave not in _AXES:
        raise header.error(f"`interleave = {interleave[:20]}` must be bil, bip or bsq")
    if header.number("file compression"):
        raise header.error("its data file is compressed")
    if any(re.search("[1-9]", header.text(f"{kind} frame offsets")) for kind in ("major", "minor")):
        raise header.error("its frames are padded (`frame offsets`)")
    dtype = np.dtype(envi_to_dtype[str(code)]).newbyteorder("<>"[order])
    return Layout(shape, dtype, interleave, header.whole("header offset", 0, default=0))


def read_wavelengths(header: Header, bands: int) -> dict[str, Any]:
    """A Cube's `listed` and `unit`."""
    values = header.numbers("wavelength" if header.text("wavelength") else "wavelengths", bands)
    if values is None:
        with suppress(ValueError):  # GDAL writes them as the bands' names; other names say nothing
            named = parse_numbers(header.text("band names"), bands)
            values = named if len(named) == bands else None
    return with_units(values, header.text("wavelength units") + header.text("z plot titles"))


def open_envi(header: Header, data: Path, wavelengths: NDArray[np.float64] | None = None) -> Cube:
    """Map the data file. `wavelengths` take the place of the header's."""
    layout = read_layout(header)
    bands = layout.shape[0]
    notes = _check_size(header, layout, data)
    axes = _AXES[layout.interleave]
    mapped = np.memmap(data, layout.dtype, "r", layout.offset, tuple(layout.shape[axis] for axis in axes))
    stored = np.asarray(mapped).transpose(np.argsort(axes))
    stated = header.number("byte order") is not None
    if _looks_swapped(stored, stated):
        if stated:
            raise header.error("its `byte order` seems to be the wrong one, as it turns the picture into noise")
        stored = stored.view(stored.dtype.newbyteorder())
    keys = {"good": "bbl", "gain": "data gain values", "offset": "data offset values"}
    if header.text("data reflectance gain values"):
        keys |= {"gain": "data reflectance gain values", "offset": "data reflectance offset values"}
    per_band = {name: values for name, key in keys.items() if (values := header.numbers(key, bands)) is not None}
    if "gain" in per_band and not per_band["gain"].any():
        del per_band["gain"]
    bits = _remark(header, "bit depth")
    ceiling = _remark(header, "ceiling") or (2**bits - 1 if bits and bits <= 32 else None)
    return Cube(
        data,
        stored,
        **(read_wavelengths(header, bands) if wavelengths is None else with_units(wavelengths)),
        scale=_scale(header, ceiling),
        ceiling=ceiling,
        ignore=header.number("data ignore value"),
        exposure=next(filter(None, (_remark(header, key) for key in _EXPOSURE_KEYS)), None),
        interleave=layout.interleave,
        day=_day(header),
        per_band=per_band,
        notes=(*notes, SIMULATED) if "simulated" in header.text("description").lower() else notes,
    )


def check_interleave(cube: Cube) -> None:
    """Refuse a scan of objects whose bands show no one picture, but would under another interleave."""
    if not cube.interleave or agreement(cube.stored) > 0.5:
        return
    values, shape = cube.stored.transpose(_AXES[cube.interleave]), cube.stored.shape
    for name, axes in _AXES.items():
        likely = agreement(values.reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes))) > 0.9
        cube.release()
        if likely:
            raise SeedcubeError(
                f"{cube.path} is scrambled when read as {cube.interleave}, as its header says, and whole as {name}. "
                f"Write `interleave = {name}` in its header, and in those of its references."
            )


def _remark(header: Header, key: str) -> float | None:
    """A positive number from a camera's own field, which may hold anything."""
    with suppress(SeedcubeError):
        value = header.number(key)
        return value if value is not None and 0 < value < math.inf else None
    return None


def _day(header: Header) -> str:
    text = " ".join(header.text(key) for key in ("acquisition date", "acquisition time", "date"))
    found = re.search(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}", text)
    return found[0] if found else ""


def _scale(header: Header, ceiling: float | None) -> float | None:
    factor = header.number("reflectance scale factor")
    if factor and 1 < factor < math.inf and factor != ceiling:  # Resonon repeats a raw scan's ceiling here
        return factor
    return 10_000 if "reflectance[%*100]" in header.text("z plot titles").replace(" ", "").lower() else None  # Cubert


def _check_size(header: Header, layout: Layout, data: Path) -> tuple[str, ...]:
    """Refuse a file whose size shows that the header would misread it."""
    size = data.stat().st_size - layout.offset
    expected = math.prod(layout.shape) * layout.dtype.itemsize
    bands, lines, samples = layout.shape
    sizes = (
        f"it holds {max(size, 0):,} bytes of data, but its header describes {expected:,} "
        f"({lines} lines x {samples} samples x {bands} bands of {layout.dtype.name})"
    )
    if size < expected:
        raise SeedcubeError(f"{data} is truncated: {sizes}. Copy the file again.")
    if size == expected:
        return ()
    fits = {name: size % (expected // count) == 0 for name, count in zip("bls", layout.shape, strict=True)}
    more_lines = fits["l"] and layout.interleave != "bsq"
    misdescribed = any(fits.values()) or header.number("header offset") is None
    if size >= 1.25 * expected or (misdescribed and not more_lines):
        raise SeedcubeError(
            f"{data} is too long: {sizes}. Check the sizes, data type and offset in {header.path.name}."
        )
    return ("The data file is longer than its header says, and the excess was not read",)


def _looks_swapped(stored: NDArray[Any], stated: bool) -> bool:
    """Whether a line makes far more sense with its bytes the other way round."""
    line = stored[:: -(-len(stored) // 16), stored.shape[1] // 2, :2048]
    if line.shape[1] < 4:
        return False
    with np.errstate(all="ignore"):
        if line.dtype.kind == "f":  # swapped floats have exponents of every size
            values = np.unique(line.view(f"u{line.itemsize}")).view(line.dtype)
            own, other = (np.mean(np.abs(np.log10(np.abs(each))) < 12) for each in (values, values.byteswap()))
            return bool(len(values) > 8 and other > own + 0.3)
        if stated and not (line & 127).any():  # eight bits shifted into sixteen are smoother the other way round
            return False
        steps, swapped = (np.abs(np.diff(each.astype(float))) for each in (line, line.byteswap()))
        return bool(swapped.mean() < 0.25 * steps.mean() and np.median(swapped) < np.median(steps))
