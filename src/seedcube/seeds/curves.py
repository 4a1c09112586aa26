"""Small files of numbers that users give beside their scans: wavelengths, and a panel's reflectance."""

import unicodedata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.cube import with_units
from seedcube.cubes.envi import read_wavelengths
from seedcube.cubes.formats import read_array
from seedcube.cubes.header import read_header
from seedcube.errors import SeedcubeError
from seedcube.seeds.cells import read_cells, to_numbers

_LEAST_NM = 150


def read_wavelength_file(path: Path) -> list[float]:
    """The wavelengths in a column or row of a sheet, an array file, or another scan's header."""
    if path.suffix.lower() == ".hdr":
        header = read_header(path)
        lists = [read_wavelengths(header, header.whole("bands", 1))["listed"]]
    else:
        lists = [series for series in _series(path) if with_units(series)["listed"] is not None]
        lists = [series for series in lists if abs(np.sign(np.diff(series)).mean()) > 0.8]  # not the bands' widths
    if not lists or lists[0] is None:
        raise SeedcubeError(f"{path} holds no wavelengths. Write one number on each line.")
    return list(map(float, lists[0]))


def read_panel_curve(path: Path) -> list[list[float]]:
    """Ascending wavelengths in nm, and the reflectance (0 to 1) at each."""
    series = sorted(_series(path), key=lambda each: each.max() < _LEAST_NM)  # wavelengths first, in either order
    if len(series) < 2 or (wavelengths := with_units(series[0])["listed"]) is None:
        raise SeedcubeError(f"{path} must have two columns of numbers: wavelength, and the panel's reflectance.")
    reflectance = series[1] / (100 if np.median(series[1]) > 1.5 else 1)
    if not 0 < np.median(reflectance) <= 1.1 or reflectance.min() < 0:
        raise SeedcubeError(f"{path}: the second column must be the panel's reflectance, from 0 to 1 or in percent.")
    order = np.argsort(wavelengths)
    return [wavelengths[order].tolist(), reflectance[order].tolist()]


def _series(path: Path) -> list[NDArray[np.float64]]:
    """The lists of numbers in a file, along its longer side, without headings and row numbers."""
    if path.suffix.lower() in (".npy", ".mat"):
        array = read_array(path)[0]
        values = (
            np.atleast_2d(array).astype(float) if array.ndim < 3 and array.dtype.kind in "uif" else np.empty((0, 0))
        )
    else:
        cells = read_cells(path)
        if cells.shape[1] == 1:  # instruments separate their columns by spaces
            cells = cells[cells.columns[0]].str.split(r",?\s+", regex=True, expand=True).fillna("")
        words = [unicodedata.normalize("NFKC", word) for word in cells.to_numpy().ravel().tolist()]
        values = to_numbers(words).reshape(cells.shape)
    known = np.isfinite(values)
    if known.any(1).sum() < known.any(0).sum():
        values, known = values.T, known.T
    columns = known.sum(0) >= max(2, 0.5 * known.sum(0).max(initial=0))
    rows = np.flatnonzero(known[:, columns].all(1))
    # A row next to the numbers that has only some of them is one of theirs, and no heading.
    near = known[max(rows[0] - 1, 0) : rows[-1] + 2, columns] if len(rows) else known[:0]
    if len(rows) and (rows[-1] - rows[0] >= len(rows) or near.any(1).sum() > len(rows)):
        raise SeedcubeError(f"{path} has text or a gap among its numbers. Mend it, or remove that row.")
    series = list(values[rows][:, columns].T) if len(rows) > 1 else []
    return [each for each in series if each[0] > _LEAST_NM or (np.diff(each) != 1).any()]
