"""Folders as labs hand them over. Each must give the true spectra, or name what is wrong."""

import os
import re
import sys

import numpy as np
import pytest
import tifffile
from spectral.io import envi

from seedcube import SeedcubeError, extract, load_seeds
from seedcube.cubes.envi import read_layout
from seedcube.cubes.formats import cube_from_array
from seedcube.cubes.header import read_header
from seedcube.simulate.camera import capture
from seedcube.simulate.scenes import make_tray

NAMES = [
    ("样品1", "白板", "黑板"),
    ("样品1", "样品1_白板", "样品1-暗电流"),
    ("S1", "W", "D"),
    ("S1", "ref", "B"),
    ("S1", "Reference 2", "lens_cap"),
    ("probe", "Weiß", "Schwarz"),
    ("t1_raw", "t1_whiteboard", "t1_blackboard"),
    ("white_plate_3", "WhiteCalibration", "DarkCurrent"),
    ("小麦_黑色背景", "白参考", "黑参考"),
    ("reflectance mode 1", "WHITEREF_reflectance mode 1", "DARKREF_reflectance mode 1"),
]


@pytest.mark.parametrize("names", NAMES, ids=" ".join)
def test_names_of_references(save, read, tray, names):
    for name, values in zip(names, (tray.raw, tray.white, tray.dark), strict=True):
        save(f"郑单 958/{name}", values)
    seeds = read()
    assert (list(seeds.trays), set(seeds.labels)) == ([f"郑单 958/{names[0]}"], {"郑单 958"})


def test_upper_case_throughout(save, read, tray, tmp_path):
    for name, values in (("T1", tray.raw), ("WHITEREF_T1", tray.white), ("DARKREF_T1", tray.dark)):
        header = save(f"A/T1/CAPTURE/{name}", values, ext=".RAW")
        header.with_suffix(".HDR").write_text(header.read_text().upper())
        header.unlink()
    assert set(read().labels) == {"A"}


@pytest.mark.parametrize("name", ["d_3", "black_03", "empty"])
@pytest.mark.parametrize("with_dark", [True, False])
def test_an_empty_tray_is_not_taken_for_a_dark(save_raw, tray, tmp_path, name, with_dark):
    empty = capture(np.full(tray.raw.shape, 0.04, np.float32), np.random.default_rng(0)).raw
    save_raw(**{name: empty}, dark=tray.dark if with_dark else None)
    assert set(load_seeds(tmp_path).trays) == {"scan", name}


def test_one_seed_on_a_light_ground_is_not_taken_for_a_white(save, tmp_path):
    reflectance, _ = make_tray([1], lines=200, samples=200, bands=24, length=14, ground="light")
    for name, values in zip(("w_1", "white", "dark"), capture(reflectance, np.random.default_rng(0)), strict=True):
        save(name, values)
    assert load_seeds(tmp_path).table["scan"].tolist() == ["w_1"]


@pytest.mark.parametrize(
    "layout",
    [
        {"day1/t": "refs/day1/white", "day2/t": "refs/day2/white"},
        {"A_1_2_raw": "A_1_2_white", "A_2_1_raw": "A_2_1_white", "A_1_1_raw": "A_1_1_white"},
    ],
)
def test_each_scan_gets_the_white_of_its_own_lamp(save, read, tray, layout):
    level = tray.dark.mean(0)
    for dimming, names in enumerate(layout.items()):
        for name, values in zip(names, (tray.raw, tray.white), strict=True):
            save(name, np.rint(level + (1 - 0.1 * dimming) * (values - level)).astype(np.uint16))
    save("dark", tray.dark)
    assert len(read().trays) == len(layout)


def test_a_specim_folder_that_was_renamed_for_its_class(save, read, tray):
    save("B73/capture/2026-03-01_scan", tray.reflectance)
    save("Mo17/capture/2026-03-02_scan", tray.reflectance)
    assert set(read().labels) == {"B73", "Mo17"}


def test_whole_numbers_of_reflectance_are_not_calibrated_again(save_raw, read, tray, tmp_path):
    save_raw(scan=None, t1_reflectance=np.rint(tray.reflectance * 5000).astype(np.uint16))
    with pytest.raises(SeedcubeError, match="named as calibrated"):
        load_seeds(tmp_path)
    read(scale=5000)


def test_radiance_is_not_taken_for_reflectance(save, read, tray, tmp_path):
    def radiance(counts):
        return ((counts - tray.dark.mean(0)) / 2e4).astype(np.float32)

    save("t1_raw_rad_float32", radiance(tray.raw), ext=".hyspex")
    with pytest.raises(SeedcubeError, match="radiance"):
        load_seeds(tmp_path)
    save("white_raw_rad_float32", radiance(tray.white), ext=".hyspex")
    read()


@pytest.mark.parametrize("ground", [0.04, 0.1])
def test_a_dark_that_the_camera_has_subtracted(save_raw, read, tray, tmp_path, ground):
    scene = np.where(tray.truth.labels[..., None] > 0, tray.reflectance, np.float32(ground))
    raw, white, dark = capture(scene, np.random.default_rng(1))
    save_raw(dark=dark, **{k: (v - dark.mean(0)).clip(0).astype("u2") for k, v in (("scan", raw), ("white", white))})
    with pytest.raises(SeedcubeError, match="dark=none"):
        load_seeds(tmp_path)
    read(dark="none")


@pytest.mark.parametrize("beside", [0.03, 0.25])
def test_a_panel_narrower_than_the_scan(save_raw, read, tray, tmp_path, beside):
    def white(columns):
        level = tray.dark.mean(0)
        return np.rint(level + (tray.white - level) * np.where(columns, 1, beside)[:, None]).astype(np.uint16)

    save_raw(white=white(np.arange(96) < 64))
    with pytest.raises(SeedcubeError, match=r"does not fill the width|times as bright"):
        load_seeds(tmp_path)
    save_raw(white=white(np.arange(96) < 92))
    read()


def test_masks_spectra_and_other_formats_beside_the_scans(save, read, tray, tmp_path):
    save("t1", tray.reflectance)
    save("t1_mask", tray.truth.labels[..., None].astype(np.uint8), wavelength=None)
    save("t1_mean", tray.reflectance[:1, :1], ext=".spec")
    for name in ("t1.cu3", "t2.h5", "t3.dat", "Thumbs.db", "notes.docx"):
        (tmp_path / name).write_bytes(b"0" * 100)
    assert read().notes == ("Files of other formats, or without a header, were not read: t2.h5, t3.dat.",)


def test_a_tiff_takes_its_wavelengths_from_the_header_beside_it(save, read, tray, tmp_path):
    save("x", tray.reflectance).with_suffix(".raw").unlink()
    tifffile.imwrite(tmp_path / "x.tif", tray.reflectance, photometric="minisblack", planarconfig="contig")
    for data in (tmp_path, tmp_path / "x.tif", tmp_path / "x.hdr"):
        np.testing.assert_allclose(read(data).wavelengths, tray.truth.wavelengths)


def test_a_picture_for_each_band_is_refused(tray, tmp_path):
    for band, wavelength in enumerate(tray.truth.wavelengths):
        tifffile.imwrite(tmp_path / f"t1_{wavelength:.1f}nm.tif", tray.raw[..., band])
    with pytest.raises(SeedcubeError, match="multi-page TIFF"):
        load_seeds(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not allow such names")
def test_names_from_an_archive_in_another_encoding(save, tray, tmp_path):
    folder = os.fsdecode("郑单".encode("gbk"))
    save(f"scans/{folder}/{folder}1", tray.reflectance)
    save(f"scans/{folder}/{folder}2", tray.reflectance).with_suffix(".raw").write_bytes(b"short")
    result = extract(tmp_path / "scans", out=tmp_path / "out")
    assert (len(result.seeds), len(set(result.seeds.labels)), result.failed) == (6, 1, True)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
def test_the_band_axis_of_real_cubes_is_found(real_data, order):
    headers = [*sorted(real_data.glob("wheat-kernels/*/*.hdr"))[::3], *real_data.glob("maize-kernel/4*.hdr")]
    for header in [*headers, real_data / "cubert" / "Auto017.hdr"]:
        bands, lines, samples = read_layout(read_header(header)).shape
        if "maize" in str(header):
            values = np.fromfile(header.with_suffix(".raw"), "<u2").reshape(lines, bands, samples).swapaxes(1, 2)
        else:
            values = np.asarray(envi.open(header, next(header.parent.glob(f"{header.stem}.[ic]*"))).open_memmap())
        assert cube_from_array(header, values.transpose(order), None).shape == (bands, lines, samples), header


def test_every_real_header_serves_a_cube(real_data, tmp_path):
    """Each valid header, with only its size changed, over a cube of known reflectance."""
    served = 0
    for path in sorted((real_data / "envi-headers").glob("*.hdr")):
        if path.stem in ("toucan", "esri-style-not-envi"):
            continue
        (bands, _, _), dtype, interleave, offset = read_layout(read_header(path))
        text = re.sub(rb"(?im)^(samples|lines)\s*=.*$", rb"\1 = 32", path.read_bytes())
        scene = np.where(np.hypot(*np.mgrid[-16:16, -16:16]) < 9, 0.5, 0.05) * np.ones((bands, 1, 1))
        stated = dtype.kind == "f" or "cubert" in path.stem
        cubes = {"x": scene * (1 if dtype.kind == "f" else 10000)} if stated else {"x": 100 + 3000 * scene}
        cubes |= {} if stated else {"white": 3100 + 0 * scene, "dark": 100 + 0 * scene}
        (tmp_path / path.stem).mkdir()
        for name, values in cubes.items():
            laid = values.transpose({"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}[interleave])
            (tmp_path / path.stem / f"{name}.raw").write_bytes(bytes(offset) + laid.astype(dtype).tobytes())
            (tmp_path / path.stem / f"{name}.hdr").write_bytes(text)
        seeds = load_seeds(tmp_path / path.stem, pixels=False)
        assert seeds.spectra.shape == (1, bands), path
        np.testing.assert_allclose(seeds.spectra, 0.5, atol=1e-4, err_msg=path.stem)
        served += 1
    assert served == 23


@pytest.mark.parametrize("stated", ["bsq", "bip"])
def test_a_wrong_interleave_is_refused(save, tray, tmp_path, stated):
    header = save("x", tray.reflectance)
    header.write_text(header.read_text().replace("= bil", f"= {stated}"))
    with pytest.raises(SeedcubeError, match="interleave = bil"):
        load_seeds(tmp_path)
