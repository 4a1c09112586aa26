"""Open a scan of any format: ENVI, MATLAB, NumPy, TIFF or a photo."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.axes import band_axis
from seedcube.cubes.cube import Cube, with_units
from seedcube.cubes.envi import open_envi, read_wavelengths
from seedcube.cubes.header import read_header
from seedcube.cubes.photos import open_photo
from seedcube.errors import SeedcubeError, listing

PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".webp")
UNREAD_SUFFIXES = (".heic", ".heif", ".avif", ".dng", ".cr2", ".nef", ".npz", ".h5", ".hdf5", ".cu3", ".cu3s", ".hsd")
TIFF_SUFFIXES = (".tif", ".tiff")
ARRAY_SUFFIXES = (".mat", ".npy", *TIFF_SUFFIXES)
MAX_UNMAPPED_BYTES = 8_000_000_000
Wavelengths = NDArray[np.float64] | None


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
        raise SeedcubeError(f"{path} has no data file beside it under the same name. Copy both files.")
    suffix = path.suffix.lower()
    try:
        header = None if source.header is None else read_header(source.header)
        if header and suffix not in ARRAY_SUFFIXES:
            return open_envi(header, path, wavelengths)
        if suffix in PHOTO_SUFFIXES or (like is None and header is None and is_photo(path)):
            return _parse(open_photo, path)
        if suffix in UNREAD_SUFFIXES:
            raise SeedcubeError(f"{path} is in a format that Seedcube does not read. Export it as ENVI, TIFF or PNG.")
        if suffix not in ARRAY_SUFFIXES:
            raise SeedcubeError(f"{path} has no ENVI header beside it, such as {path.stem}.hdr. Copy both files.")
        array, listed = read_array(path)
        if header and wavelengths is None:
            bands = header.whole("bands", 1)
            listed = read_wavelengths(header, bands)["listed"]
            listed = np.arange(1.0, bands + 1) if listed is None else listed
    except OSError as error:
        raise SeedcubeError(f"{path} cannot be read: {error.strerror or error}. Check the file.") from error
    return cube_from_array(path, array, listed if wavelengths is None else wavelengths, like)


def cube_from_array(path: Path, array: NDArray[Any], wavelengths: Wavelengths, like: Cube | None = None) -> Cube:
    """A cube of an array with its bands first, last or, as a line scanner gives them, in the middle."""
    if like is not None and array.ndim < 3:  # a reference, already averaged
        frame = array.reshape(len(array), -1)
        array = (frame if len(frame) == len(like.stored) else frame.T)[:, None]
        return Cube(path, array)
    array = array.squeeze() if array.ndim > 3 else array
    if array.ndim != 3 or not array.size:
        raise SeedcubeError(f"{path} holds an array of shape {array.shape}. A scan has lines, samples and bands.")
    count = len(like.stored) if like is not None else None if wavelengths is None else len(wavelengths)
    axes = [axis for axis in (2, 0, 1) if count in (None, array.shape[axis])] or [2, 0]
    if like is not None:
        axes = [axis for axis in axes if array.shape[1 if axis == 2 else 2] == like.shape[2]] or axes
    axis = axes[0] if len(axes) == 1 or array.dtype.kind not in "uif" else band_axis(array, axes)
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


def _parse[Content](read: Callable[[Path], Content], path: Path) -> Content:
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
