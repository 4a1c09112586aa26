"""Open a scan of any format: ENVI, MATLAB, NumPy, TIFF or a photo."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.cube import MAX_PIXELS, Cube, with_units
from seedcube.cubes.envi import open_envi
from seedcube.cubes.header import read_header
from seedcube.errors import SeedcubeError, listing

PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
TIFF_SUFFIXES = (".tif", ".tiff")
ARRAY_SUFFIXES = (".mat", ".npy", *TIFF_SUFFIXES)
MAX_UNMAPPED_BYTES = 8_000_000_000
Wavelengths = NDArray[np.float64] | None
Content = TypeVar("Content")


class Source(NamedTuple):
    """The files of one cube. In ENVI there are two, and either may be missing."""

    data: Path | None
    header: Path | None = None

    @property
    def files(self) -> list[Path]:
        return [path for path in self if path is not None]

    @property
    def path(self) -> Path:
        return self.files[0]


def open_cube(source: Source, wavelengths: Wavelengths = None, like: Cube | None = None) -> Cube:
    """`wavelengths` take the place of the file's. A reference is opened `like` its scan, whose axes it shares."""
    path = source.path
    if source.data is None:
        raise SeedcubeError(f"{path} has no data file beside it, such as {path.stem}.raw. Copy both files.")
    try:
        if source.header is not None:
            return open_envi(read_header(source.header), path, wavelengths)
        if path.suffix.lower() in PHOTO_SUFFIXES or (path.suffix.lower() in TIFF_SUFFIXES and is_photo(path)):
            return _open_photo(path)
        if path.suffix.lower() not in ARRAY_SUFFIXES:
            raise SeedcubeError(f"{path} has no ENVI header beside it, such as {path.stem}.hdr. Copy both files.")
        array, listed = read_array(path)
    except OSError as error:
        raise SeedcubeError(f"{path} cannot be read: {error.strerror or error}. Check the file.") from error
    return cube_from_array(path, array, listed if wavelengths is None else wavelengths, like)


def cube_from_array(path: Path, array: NDArray[Any], wavelengths: Wavelengths, like: Cube | None = None) -> Cube:
    """A cube of an array with its bands first, last or, as a line scanner gives them, in the middle."""
    if like is not None and array.ndim < 3:  # a reference, already averaged
        frame = array.reshape(len(array), -1)
        array = (frame if len(frame) == len(like.stored) else frame.T)[:, None]
        return Cube(path, array)
    if array.ndim != 3 or not array.size:
        raise SeedcubeError(f"{path} holds an array of shape {array.shape}. A scan has lines, samples and bands.")
    count = len(like.stored) if like is not None else None if wavelengths is None else len(wavelengths)
    axes = [axis for axis in (2, 0, 1) if count in (None, array.shape[axis])] or [2, 0]
    if like is not None:
        axes = [axis for axis in axes if array.shape[1 if axis == 2 else 2] == like.shape[2]] or axes
    elif count is None:
        axes = [2, 0]
    axis = axes[0] if len(axes) == 1 or array.dtype.kind not in "uif" else _band_axis(array, axes)
    return Cube(path, np.moveaxis(array, axis, 0), **with_units(wavelengths))


def is_photo(path: Path) -> bool:
    """Whether a file is one colour or grey picture. TIFF holds pictures as well as cubes."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return path.suffix.lower() in PHOTO_SUFFIXES
    import tifffile

    def check(path: Path) -> bool:
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            coloured = page.photometric.name in ("RGB", "YCBCR", "PALETTE") and page.samplesperpixel <= 4
            single = not tiff.pages.is_multipage or (coloured and tiff.series[0].shape == page.shape)
            return bool(single and page.dtype.kind == "u" and (coloured or page.samplesperpixel == 1))

    try:
        return bool(_parse(check, path))
    except SeedcubeError:
        return False


def _band_axis(array: NDArray[Any], axes: list[int]) -> int:
    """Along the bands, neighbouring slices are the same picture; along the others, the picture changes."""

    def sameness(axis: int) -> float:
        slices = np.moveaxis(array, axis, 0)
        steps = [-(-size // most) for size, most in zip(slices.shape, (24, 96, 96), strict=True)]
        few = np.nan_to_num(slices[:: steps[0], :: steps[1], :: steps[2]].astype(float), posinf=0, neginf=0)
        # What is constant along either side of a slice, such as a lamp's curve, says nothing.
        few = few - few.mean(1, keepdims=True)
        few = (few - few.mean(2, keepdims=True)).reshape(len(few), -1)
        energy = np.linalg.eigvalsh(few @ few.T)
        return float(energy[-1] / energy.sum()) if energy.sum() > 0 and len(few) > 1 else 0.0

    with np.errstate(all="ignore"):
        return max(axes, key=sameness)


def _parse(read: Callable[[Path], Content], path: Path) -> Content:
    try:
        return read(path)
    except SeedcubeError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise SeedcubeError(f"{path} is damaged or truncated ({error}). Copy or export it again.") from error


def read_array(path: Path) -> tuple[NDArray[Any], Wavelengths]:
    """The array of a NumPy, MATLAB or TIFF file, and the wavelengths if it holds them."""
    return _parse(_read_array, path)


def _read_array(path: Path) -> tuple[NDArray[Any], Wavelengths]:
    if path.suffix.lower() == ".npy":
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False)), None
    return _read_matlab(path) if path.suffix.lower() == ".mat" else (_read_tiff(path), None)


def _read_tiff(path: Path) -> NDArray[Any]:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        if len(tiff.series) > 1 and len(series.shape) == 2:  # written a page at a time
            pages = [index for index, page in enumerate(tiff.pages) if page.shape == series.shape]
            _check_bytes(path, series.nbytes * len(pages))
            return np.asarray(tiff.asarray(key=pages))
        if series.dataoffset is None:
            _check_bytes(path, series.nbytes)
            return np.asarray(series.asarray())
    return np.asarray(tifffile.memmap(path, mode="r"))


def _read_matlab(path: Path) -> tuple[NDArray[Any], Wavelengths]:
    import h5py
    import scipy.io

    if h5py.is_hdf5(path):  # MATLAB's -v7.3, whose axes are stored in reverse
        with h5py.File(path) as file:
            sets = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
            _check_bytes(path, sum(item.nbytes for item in sets.values()))
            variables = {name: np.asarray(item).T for name, item in sets.items()}
    else:
        _check_bytes(path, path.stat().st_size)
        variables = scipy.io.loadmat(path)
    arrays = {
        name: value for name, value in variables.items() if isinstance(value, np.ndarray) and value.dtype.kind in "uif"
    }
    if not arrays:
        raise SeedcubeError(f"{path} holds no array of numbers. Save the cube as a plain variable, not in a struct.")
    cubes = [name for name, value in arrays.items() if value.ndim == 3 and min(value.shape) > 3]
    if len(cubes) > 1:
        raise SeedcubeError(f"{path} holds several cubes: {listing(cubes)}. Save each in a file of its own.")
    array = arrays[cubes[0] if cubes else max(arrays, key=lambda name: arrays[name].size)]
    named = ("wav", "wl", "wv", "lambda", "band", "nm")
    lists = [value for name, value in arrays.items() if name.lower().startswith(named) and value.size in array.shape]
    return array, lists[0].ravel().astype(float) if lists and lists[0] is not array else None


def _check_bytes(path: Path, size: int) -> None:
    if size > MAX_UNMAPPED_BYTES:
        raise SeedcubeError(f"{path} unpacks to {size / 1e9:.0f} GB, over the limit of 8 GB. Save it as ENVI or .npy.")


def _open_photo(path: Path) -> Cube:
    # Decoded from bytes, as OpenCV cannot open a Chinese path on Windows.
    content = np.fromfile(path, np.uint8)
    picture = _parse(lambda _: cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH), path)
    if picture is None:
        raise SeedcubeError(f"{path} is damaged, truncated or not a picture. Copy or export it again.")
    if picture.shape[0] * picture.shape[1] > MAX_PIXELS:
        raise SeedcubeError(f"{path} has over {MAX_PIXELS:,} pixels. Scale it down.")
    scale = np.iinfo(picture.dtype).max if picture.dtype.kind == "u" else 1
    return Cube(path, np.moveaxis(picture, 2, 0)[::-1], photo=True, scale=scale)
