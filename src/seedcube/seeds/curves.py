"""Small files of numbers that users give beside their scans: wavelengths, and a panel's reflectance."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.cube import with_units
from seedcube.cubes.envi import read_wavelengths
from seedcube.cubes.formats import read_array
from seedcube.cubes.header import read_header
from seedcube.errors import SeedcubeError
from seedcube.seeds.cells import read_cells, to_numbers


def read_wavelength_file(path: Path) -> list[float]:
    """The wavelengths in a column or row of a sheet, an array file, or another scan's header."""
    if path.suffix.lower() == ".hdr":
        header = read_header(path)
        lists = [read_wavelengths(header, header.whole("bands", 1))["listed"]]
    else:
        lists = [series for series in _series(path) if with_units(series)["listed"] is not None]
    if not lists or lists[0] is None:
        raise SeedcubeError(f"{path} holds no wavelengths. Write one number on each line.")
    return list(map(float, lists[0]))


def read_panel_curve(path: Path) -> list[list[float]]:
    """Ascending wavelengths in nm, and the reflectance (0 to 1) at each."""
    series = [each for each in _series(path) if not np.array_equal(each, np.arange(len(each)) + (each[0] != 0))]
    if len(series) < 2 or (wavelengths := with_units(series[0])["listed"]) is None:
        raise SeedcubeError(f"{path} must have two columns of numbers: wavelength, and the panel's reflectance.")
    reflectance = series[1] / (100 if np.median(series[1]) > 1.5 else 1)
    if not 0 < np.median(reflectance) <= 1.1 or reflectance.min() < 0:
        raise SeedcubeError(f"{path}: the second column must be the panel's reflectance, from 0 to 1 or in percent.")
    order = np.argsort(wavelengths)
    return [wavelengths[order].tolist(), reflectance[order].tolist()]


def _series(path: Path) -> list[NDArray[np.float64]]:
    """The lists of numbers in a file, along its longer side, without headings."""
    if path.suffix.lower() in (".npy", ".mat"):
        array = read_array(path)[0]
        values = (
            np.atleast_2d(array).astype(float) if array.ndim < 3 and array.dtype.kind in "uif" else np.empty((0, 0))
        )
    else:
        cells = read_cells(path)
        if cells.shape[1] == 1:  # instruments separate their columns by spaces
            cells = cells[cells.columns[0]].str.split(r",?\s+", regex=True, expand=True).fillna("")
        values = to_numbers(cells.to_numpy().ravel().tolist()).reshape(cells.shape)
    known = np.isfinite(values)
    if known.any(1).sum() < known.any(0).sum():
        values, known = values.T, known.T
    columns = known.sum(0) >= max(2, 0.5 * known.sum(0).max(initial=0))
    rows = np.flatnonzero(known[:, columns].all(1))
    if len(rows) and not known[rows[0] : rows[-1], columns].all():
        raise SeedcubeError(f"{path} has text or a gap among its numbers. Mend it, or remove that row.")
    return list(values[rows][:, columns].T) if len(rows) > 1 else []
