import numpy as np
import pytest
from spectral.io import envi

from seedcube import SeedcubeError, load_seeds
from seedcube.cubes.finding import find_scans
from seedcube.cubes.opening import Optics, open_scan
from seedcube.simulate.camera import capture


def centre(tray, seed=0):
    return np.rint(tray.truth.centres[seed]).astype(int)


def test_every_statistic_follows_the_formula(save_raw, read, tray):
    save_raw()
    seeds = read()
    dark = tray.dark.mean(0)
    reflectance = (tray.raw - dark) / (tray.white.mean(0) - dark)
    labels = seeds.trays["scan"].labels()
    for row, patch in enumerate(seeds.patches()):
        pixels = reflectance[labels == row + 1]
        np.testing.assert_allclose(seeds.spectra[row], pixels.mean(0), atol=1e-5)
        np.testing.assert_allclose(seeds.spread[row], pixels.std(0), atol=1e-4)
        np.testing.assert_allclose(seeds.quantiles[row], np.quantile(pixels, [0.1, 0.25, 0.5, 0.75, 0.9], 0), atol=1e-5)
        np.testing.assert_allclose(patch.values[:, patch.mask].T, pixels, atol=6e-5)
        assert not patch.values[:, ~patch.mask].any()
    np.testing.assert_allclose(seeds.background.mean(0), np.median(reflectance[labels == 0], 0), atol=0.01)


def test_the_real_maize_kernel(real_data):
    folder = real_data / "maize-kernel"
    seeds = load_seeds(folder)
    raw, dark, white = (np.fromfile(path, "<u2").reshape(31, 580, 43) for path in sorted(folder.glob("*.raw")))
    reflectance = ((raw - dark.mean(0)) / (white.mean(0) - dark.mean(0))).swapaxes(1, 2)
    (picture,) = seeds.trays.values()
    np.testing.assert_allclose(seeds.spectra, [reflectance[picture.labels() == 1].mean(0)], atol=1e-5)
    assert not seeds.usable[seeds.wavelengths < 405].any()
    assert seeds.usable[(seeds.wavelengths > 430) & (seeds.wavelengths < 1020)].all()


def test_real_one_line_references_with_saturated_and_zero_elements(real_data, tmp_path):
    for path in (real_data / "headwall-references").iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    white, dark = (np.fromfile(tmp_path / f"{kind}Reference", "<u2").reshape(148, 320) for kind in ("white", "dark"))
    ys, xs = np.mgrid[:390, :320]
    scene = np.where(np.hypot(ys % 130 - 65, xs % 80 - 40) < 18, 0.5, 0.05)[:, None]
    np.rint(dark + scene * (white - dark.astype(float))).astype("<u2").tofile(tmp_path / "raw")
    seeds = load_seeds(tmp_path)
    assert len(seeds) == 12
    assert not seeds.usable[[0, -2, -1]].any()
    assert seeds.usable[10:-5].all()
    np.testing.assert_allclose(seeds.spectra[:, seeds.usable], 0.5, atol=0.005)


@pytest.mark.parametrize("ceiling", [4095, 3900])
def test_glints_are_left_out_and_counted(save_raw, read, tray, ceiling):
    raw, (y, x) = tray.raw.copy(), centre(tray)
    raw[y - 1 : y + 2, x - 1 : x + 2] = np.minimum(2.5 * tray.white[0, x], ceiling)
    save_raw(scan=raw)
    assert sorted(read().table["flags"]) == [""] * 5 + ["saturated=9"]


def test_dead_hot_and_lost_readings_are_left_out_and_counted(save_raw, read, tray):
    arrays = {"scan": tray.raw.copy(), "white": tray.white.copy(), "dark": tray.dark.copy()}
    for values in arrays.values():
        values[:, centre(tray)[1], 5] = 0
        values[:, centre(tray)[1] + 1, 9] = 4095
        values[:, centre(tray, 1)[1]] = tray.dark[0, centre(tray, 1)[1]]
    arrays["scan"][centre(tray, 5)[0]] = 0
    save_raw(**arrays)
    seeds = read()
    assert seeds.usable.all()
    assert seeds.table["flags"].str.fullmatch(r"dead=\d+").sum() >= 5
    assert seeds.spread.max() < 0.08
    assert all(0.02 < values[:, mask].min() < values.max() < 1 for values, mask in seeds.patches())


@pytest.mark.parametrize("bad", [np.nan, np.inf, -9999])
def test_missing_values_in_a_calibrated_cube(save, read, tray, bad):
    values, (y, x) = tray.reflectance.copy(), centre(tray)
    values[y, x : x + 2] = values[..., 7] = bad
    save("x", values, data_ignore_value=-9999)
    seeds = read()
    assert np.flatnonzero(~seeds.usable).tolist() == [7]
    assert np.isfinite(seeds.spectra).all()
    assert sorted(seeds.table["flags"])[-1] == "dead=2"


def test_bands_without_light_or_marked_bad_are_unusable(save, read, tray):
    raw, white = tray.raw.copy(), tray.white.copy()
    raw[..., :2], white[..., :2] = tray.dark[0, :, :2], tray.dark[::-1, :, :2]
    save("x", raw, bbl=[1.0] * 23 + [0.0])
    save("white", white)
    save("dark", tray.dark)
    assert np.flatnonzero(~read().usable).tolist() == [0, 1, 23]


def test_noisy_ends_of_a_calibrated_cube_are_unusable(save, read, tray):
    noise = np.random.default_rng(0).normal(size=tray.raw.shape) * np.r_[0.3, 0.2, [0.005] * 21, 0.2]
    save("x", (tray.reflectance + noise).astype(np.float32))
    assert np.flatnonzero(~read().usable).tolist() == [0, 1, 23]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: {"white": None}, "raw counts.*white="),
        (lambda t: {"white": t.dark, "dark": t.white}, "swapped"),
        (lambda t: {"white": t.dark[::-1]}, "no brighter"),
        (lambda t: {"white": t.dark, "dark": None}, "times as bright"),
        (lambda t: {"white": np.minimum(t.white * 2, 4095)}, "saturated"),
        (lambda t: {"white": np.minimum(t.white * 2, 4321)[:1]}, "saturated"),
        (lambda t: {"white": t.white[:, :90]}, "96 samples x 24 bands against 90"),
        (lambda t: {"dark": t.dark[:, :90]}, "dark reference.*differ in shape"),
        (lambda t: {"scan": np.maximum(t.raw, t.dark[0]) - t.dark[0]}, "dark=none"),
        (lambda t: {"scan": np.minimum(t.raw * 7, 4095)}, "saturated|times as bright"),
    ],
)
def test_wrong_references_are_refused(save_raw, tray, tmp_path, change, cause):
    save_raw(**change(tray))
    with pytest.raises(SeedcubeError, match=cause):
        load_seeds(tmp_path)


def test_a_white_saturated_in_one_band_loses_that_band(save_raw, read, tray):
    white = tray.white.copy()
    white[:, 30:60, 13] = 4095
    save_raw(white=white)
    assert np.flatnonzero(~read().usable).tolist() == [13]


@pytest.mark.parametrize("lamp", [3000, np.linspace(1000, 3000, 24), 3000 * np.hanning(28)[2:-2]])
def test_a_white_without_noise_is_not_taken_for_saturated(save_raw, read, tray, lamp):
    counts = {"scan": tray.reflectance, "white": np.ones(tray.white.shape), "dark": np.zeros(tray.dark.shape)}
    save_raw(**{name: np.rint(100 + lamp * values).astype(np.uint16) for name, values in counts.items()})
    assert not read().table["flags"].any()


def test_a_missing_dark_is_noted(save_raw, read, tray):
    level = tray.dark.mean(0)
    save_raw(scan=(tray.raw - level).clip(0).astype(np.uint16), white=(tray.white - level).astype(np.uint16), dark=None)
    assert "No dark reference" in read().notes[0]


def test_a_white_that_runs_off_its_panel(save_raw, read, tray):
    save_raw(white=np.vstack([tray.raw[:5], tray.white, tray.raw[:9]]))
    read()


def test_a_white_at_another_exposure(save, read, tray):
    save("x", tray.raw, tint=10)
    save("WHITEREF_x", tray.white // 2, tint=5)
    save("WHITEDARKREF_x", tray.dark // 2, tint=5)
    save("DARKREF_x", tray.dark, tint=10)
    read()


def test_a_grey_panel_by_value_or_curve(save_raw, read, tray, tmp_path):
    dark = tray.dark.mean(0)
    save_raw(white=(dark + 0.5 * (tray.white - dark)).astype(np.uint16))
    read(panel=0.5)
    save_raw(white=(dark + np.linspace(0.4, 0.6, 24) * (tray.white - dark)).astype(np.uint16))
    (tmp_path / "panel.txt").write_text("Certificate 12\nnm %R\n1000 60.0\n700 50.0\n400 40.0\n")
    read(panel=tmp_path / "panel.txt")


@pytest.mark.parametrize("region", ["auto", [72, 80], [72, 80, 0, 96]])
def test_a_white_strip_in_the_scene(save_raw, read, tray, tmp_path, region):
    save_raw(scan=np.vstack([tray.raw, tray.white[:12]]), white=None)
    with pytest.raises(SeedcubeError, match="white_region=auto"):
        load_seeds(tmp_path)
    read(white_region=region)
    with pytest.raises(SeedcubeError, match="not evenly bright"):
        load_seeds(tmp_path, white_region=[60, 80])


@pytest.mark.parametrize(
    ("factor", "dtype", "fields"),
    [
        (1, "f4", {}),
        (1, "f4", {"reflectance_scale_factor": 10000}),
        (100, "f4", {"reflectance_scale_factor": 100}),
        (10000, "u2", {"reflectance_scale_factor": 10000}),
        (10000, "i2", {"data_gain_values": [1e-4] * 24, "data_offset_values": [0] * 24}),
    ],
)
def test_a_calibrated_cube_is_not_calibrated_again(save, save_raw, read, tray, factor, dtype, fields):
    save_raw(scan=None)
    save("x", (tray.reflectance * factor).astype(dtype), **fields)
    read()


def test_raw_counts_that_declare_their_ceiling_as_a_scale(save, read, tray, tmp_path):
    for name in ("raw", "white", "dark"):
        save(name, getattr(tray, name), reflectance_scale_factor=4095)
    read()


def test_the_real_cubert_cube_agrees_with_spy(real_data):
    (scan,) = find_scans(real_data / "cubert").scans
    opened = open_scan(scan, Optics())
    expected = np.asarray(envi.open(scan.source.header, scan.source.data).load()) / 10000
    np.testing.assert_allclose(np.moveaxis(opened.calibration.reflectance(opened.cube.read()), 0, 2), expected, 1e-6)


def test_an_empty_tray_gives_no_seeds(save_raw, tray, tmp_path):
    save_raw(scan=capture(np.full(tray.raw.shape, 0.04, np.float32), np.random.default_rng(0)).raw)
    seeds = load_seeds(tmp_path)
    assert (len(seeds), seeds.notes) == (0, ("No seeds were found (scan).",))
