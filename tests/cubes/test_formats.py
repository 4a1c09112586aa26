from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
import scipy.io
import tifffile

from seedcube import SeedcubeError, load_seeds
from seedcube.cubes.formats import cube_from_array


def write_hdf5(path, values):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["cube"] = values.T


def write_pages(path, values):
    with tifffile.TiffWriter(path) as tiff:
        for page in values:
            tiff.write(page)


WRITERS = {
    "x.npy": np.save,
    "x.mat": lambda path, values: scipy.io.savemat(path, {"cube": values}, do_compression=True),
    "v73.mat": write_hdf5,
    "x.tif": lambda path, values: tifffile.imwrite(path, values, photometric="minisblack"),
    "packed.tiff": lambda path, values: tifffile.imwrite(path, values, photometric="minisblack", compression="zlib"),
    "pages.tif": write_pages,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("axis", [0, 2])
def test_array_files_with_bands_first_or_last(tmp_path, tray, read, name, axis):
    WRITERS[name](tmp_path / name, np.moveaxis(tray.reflectance, 2, axis))
    assert read().unit == "band"


def test_bands_that_outnumber_the_lines_and_samples(tmp_path, tray):
    many = np.repeat(tray.reflectance, 5, axis=2)
    np.save(tmp_path / "last.npy", many)
    np.save(tmp_path / "first.npy", np.moveaxis(many, 2, 0))
    assert load_seeds(tmp_path).spectra.shape == (12, 120)


@pytest.mark.parametrize("form", ["list", "ends", "column.txt", "row.txt", "sheet.csv", "w.npy", "w.mat"])
def test_wavelengths_and_scale_give_what_an_array_lacks(tmp_path, tray, read, form):
    np.save(tmp_path / "x.npy", np.rint(tray.reflectance * 10000).astype(np.uint16))
    grid = tray.truth.wavelengths
    (tmp_path / "column.txt").write_text("\n".join(map(str, grid / 1000)))
    (tmp_path / "row.txt").write_text(" ".join(map(str, grid)))
    rows = [f"{band};{str(value).replace('.', ',')}" for band, value in enumerate(grid, 1)]
    (tmp_path / "sheet.csv").write_text("\n".join(["Band;Wavelength", *rows]))
    np.save(tmp_path / "w.npy", grid)
    scipy.io.savemat(tmp_path / "w.mat", {"w": grid})
    given = {"list": list(grid), "ends": [400, 1000]}.get(form, tmp_path / form)
    np.testing.assert_allclose(read(wavelengths=given, scale=10000).wavelengths, grid, atol=0.01)


def test_a_matlab_file_brings_its_wavelengths(tmp_path, tray, read):
    scipy.io.savemat(tmp_path / "x.mat", {"data": tray.reflectance, "wavelengths": tray.truth.wavelengths})
    np.testing.assert_allclose(read().wavelengths, tray.truth.wavelengths)


@pytest.mark.parametrize("averaged", [False, True])
def test_arrays_of_counts_with_references(tmp_path, tray, read, averaged):
    np.save(tmp_path / "x.npy", tray.raw)
    for name in ("white", "dark"):
        np.save(tmp_path / f"{name}.npy", getattr(tray, name).mean(0) if averaged else getattr(tray, name))
    assert list(read().trays) == ["x"]


def test_faults_of_arrays_are_named(tmp_path, tray):
    np.save(tmp_path / "x.npy", tray.reflectance * 100)
    with pytest.raises(SeedcubeError, match=r"scale=100\b"):
        load_seeds(tmp_path)
    with pytest.raises(SeedcubeError, match="24 bands, but 3 wavelengths"):
        load_seeds(tmp_path, scale=100, wavelengths=[400, 500, 600])
    with pytest.raises(SeedcubeError, match="with a scale of 10,"):
        load_seeds(tmp_path, scale=10)


@pytest.mark.parametrize("name", [*WRITERS, "x.png", "x.jpg"])
def test_a_truncated_file_is_refused(tmp_path, tray, name):
    path = tmp_path / name
    if name in WRITERS:
        WRITERS[name](path, np.moveaxis(tray.reflectance, 2, 0))
    else:
        cv2.imwrite(str(path), (tray.reflectance[..., :3] * 255).astype(np.uint8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(SeedcubeError, match="truncated"):
        load_seeds(tmp_path)


@pytest.mark.parametrize(
    ("name", "top"), [("a.png", 255), ("a.JPG", 255), ("a.bmp", 255), ("a.tif", 255), ("a.png", 65535)]
)
def test_a_photo_is_red_green_and_blue(tmp_path, tray, name, top):
    picture = np.where(tray.truth.labels[..., None] > 0, [0.2, 0.5, 0.8], 0.05) * top
    content = cv2.imencode(name[1:], np.rint(picture).astype(np.uint8 if top == 255 else np.uint16))[1]
    (tmp_path / f"玉米{name}").write_bytes(content)
    seeds = load_seeds(tmp_path)
    assert seeds.source == "photo"
    np.testing.assert_allclose(seeds.spectra, [[0.8, 0.5, 0.2]] * 6, atol=0.06 if "JPG" in name else 0.004)


@pytest.mark.parametrize("shape", [(8, 120, 120), (200, 30, 120), (60, 120, 30), (60, 60, 60)])
@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_band_axis_of_a_regular_tray_of_unlike_seeds(shape, noise, axis):
    bands, lines, samples = np.indices(shape)
    inside = np.hypot((lines % 30 - 15) / 10, (samples % 30 - 15) / 6) < 1
    values = np.where(inside, 0.4 + 0.2 * np.sin(5 * bands / shape[0] + lines // 30 + samples // 30), 0.05)
    values += np.random.default_rng(0).normal(0, noise, shape)
    np.testing.assert_array_equal(cube_from_array(Path("x"), np.moveaxis(values, 0, axis), None).stored, values)
