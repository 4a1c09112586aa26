import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from spectral.io import envi

from seedcube import SeedcubeError
from seedcube.cubes.envi import DATA_SUFFIXES, read_layout, read_wavelengths
from seedcube.cubes.formats import open_cube
from seedcube.cubes.header import parse_numbers, read_header
from seedcube.cubes.listing import source_at

HEADER = (
    "ENVI\nsamples = 5\nlines = 4\nbands = 3\ndata type = 12\ninterleave = bil\nbyte order = 0\nheader offset = 0\n"
)
LISTED = "wavelength = {400.5, 500, 600.25}\n"
VALUES = np.arange(1000, 1060, dtype="<u2").reshape(4, 3, 5)


def opened(folder, text, encoding="utf-8", content=None):
    (folder / "x.hdr").write_bytes(text.encode(encoding) if isinstance(text, str) else text)
    (folder / "x.raw").write_bytes(VALUES.tobytes() if content is None else content)
    return open_cube(source_at(folder / "x.hdr"))


@pytest.mark.parametrize("interleave", ["bil", "bip", "bsq"])
@pytest.mark.parametrize("byteorder", [0, 1])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_every_layout_reads_as_spy_wrote_it(save, interleave, byteorder, dtype):
    values = np.random.default_rng(0).integers(0, 250, (7, 9, 24)).astype(dtype)
    cube = open_cube(source_at(save("x", values, interleave=interleave, byteorder=byteorder)))
    np.testing.assert_array_equal(cube.read(), np.moveaxis(values, 2, 0))
    for ys, xs in (([1, 5, 2], [7, 2, 3]), ([3], [4]), ([2, 2], [0, 8]), ([0, 6], [5, 5])):
        np.testing.assert_array_equal(cube.spectra(np.array(ys), np.array(xs)), values[ys, xs])


@pytest.mark.parametrize("suffix", [*DATA_SUFFIXES, "", ".RAW", ".odd"])
@pytest.mark.parametrize("header", ["a.1.hdr", "a.1{}.hdr", "a.1.HDR"])
def test_the_data_file_is_found_from_either_name(tmp_path, suffix, header):
    header, data = tmp_path / header.format(suffix), tmp_path / f"a.1{suffix}"
    header.touch()
    data.touch()
    assert source_at(header) == source_at(data) == (data, header)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (HEADER + LISTED, "utf-8-sig"),
        (HEADER + LISTED, "utf-16"),
        ((HEADER + LISTED).replace("\n", "\r"), "ascii"),
        ((HEADER + LISTED).upper().replace("BIL", "Bil"), "ascii"),
        (HEADER + "description = {玉米種子 倉庫\nbands = 9}\n" + LISTED, "gbk"),
        ("description = {é, lines = 1}\n" + HEADER + LISTED, "latin-1"),
        (HEADER + ";bands = 7\n; a {\nwavelength = {\n400.5,\n; old\n500,\n600.25,\n}", "ascii"),
        (HEADER + "wavelength =\n{\n,400.5\n,500\n,600.25}", "ascii"),
        (HEADER + "wavelength = {400,5, 500,0, 600,25}", "ascii"),
        (HEADER + "wavelength = {400,5; 500; 600,25}", "ascii"),
        (HEADER + "wavelength = {400.5,500,600.25}", "ascii"),
        (HEADER + "wavelength = 400.5  500\n 600.25\nfwhm = 1", "ascii"),
        (HEADER + "wavelength = {0.4005, 0.5, 0.60025}\nwavelength units = nm", "ascii"),
        (HEADER + LISTED + "wavelength units = µm\nreflectance scale factor = 0\nbbl = {1.0, 1.0, 1.0}", "utf-8"),
        (HEADER + "band names = {400.5 nm, 500 nm, 600.25 nm}", "ascii"),
        (HEADER.replace("byte order = 0\nheader offset = 0\n", "") + LISTED, "ascii"),
        (HEADER.replace("\n", " ; note\n") + LISTED, "ascii"),
    ],
)
def test_headers_as_they_are_written(tmp_path, text, encoding):
    cube = opened(tmp_path, text, encoding)
    assert (cube.wavelengths.tolist(), cube.unit, cube.scale) == ([400.5, 500, 600.25], "nm", None)
    np.testing.assert_array_equal(cube.read(), VALUES.swapaxes(0, 1))


def test_bands_come_in_ascending_order_after_an_offset(tmp_path):
    text = HEADER.replace("offset = 0", "offset = 7") + "wavelength = {600, 400, 500}"
    cube = opened(tmp_path, text, content=b"padding" + VALUES.tobytes())
    np.testing.assert_array_equal(cube.read(), VALUES.swapaxes(0, 1)[[1, 2, 0]])
    np.testing.assert_array_equal(cube.spectra(np.array([1]), np.array([2])), [VALUES[1, [1, 2, 0], 2]])


@pytest.mark.parametrize("kind", ["raw", "dark", "reflectance"])
@pytest.mark.parametrize("byteorder", [0, 1])
def test_a_missing_byte_order_is_told_from_the_values(save, tray, kind, byteorder):
    header = save("x", getattr(tray, kind), byteorder=byteorder)
    header.write_text(header.read_text().replace("byte order", "remark"))
    np.testing.assert_array_equal(open_cube(source_at(header)).read(), np.moveaxis(getattr(tray, kind), 2, 0))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("lines = 4", "lines = 5", "truncated"),
        ("data type = 12", "data type = 1", "too long"),
        ("samples = 5", "samples = 4", "too long"),
        ("data type = 12", "data type = 6", "real numbers"),
        ("interleave = bil", "", "bil, bip or bsq"),
        ("samples = 5", "samples = -5", "whole number"),
        ("samples = 5", "samples = 99999999999", "limits"),
        ("lines = 4", "lines = 4\nlines = 2", "twice"),
        (", 600.25", "", "lists 2 values"),
        ("500", "five", "list of numbers"),
        ("600.25}", "600", "closing"),
    ],
)
def test_faults_are_named(tmp_path, old, new, cause):
    with pytest.raises(SeedcubeError, match=cause):
        opened(tmp_path, (HEADER + LISTED).replace(old, new))


def test_real_headers(real_data):
    expected = {
        "cubert-lowres": (138, 450, 998),
        "cubert-highres": (139, 0, 998),
        "soc710-raw": (128, 377.804178, 1035.990343),
        "ftir-wavenumbers": (1738, 649.9, 3999.7),
        "headwall-raw": (148, 517.282, 1728.65),
        "resonon-nir640-nonstandard": (512, 683.26957, pytest.approx(1961, abs=1)),
    }
    compared = 0
    for path in (real_data / "envi-headers").glob("*.hdr"):
        header = read_header(path)
        if path.stem in ("toucan", "esri-style-not-envi"):
            with pytest.raises(SeedcubeError, match="not a whole ENVI header"):
                read_layout(header)
            continue
        bands = read_layout(header).shape[0]
        grid = read_wavelengths(header, bands)
        if path.stem in expected:
            assert (bands, grid["listed"][0], grid["listed"][-1]) == expected[path.stem]
            assert grid["unit"] == ("cm-1" if "ftir" in path.stem else "nm")
        elif "no-wavelengths" not in path.stem:
            np.testing.assert_allclose(
                grid["listed"], [float(w) for w in envi.read_envi_header(path)["wavelength"] if w]
            )
            compared += 1
    assert compared == 16


@given(st.lists(st.floats(0.3, 3000).map(lambda x: round(x, 3)), min_size=2), st.sampled_from([", ", ";", "\n,", " "]))
def test_lists_survive_either_decimal_mark(values, separator):
    for mark in ".,":
        text = separator.join(str(value).replace(".", mark) for value in values)
        assert parse_numbers(text, len(values)).tolist() == values


PIECES = [
    *(HEADER + LISTED).split(" "),
    *"{}=;,\n\0",
    "bbl = {",
    "-1",
    "1e400",
    "nan",
    "9" * 30,
    "\ndata ignore value =",
]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.integers(0, 140), st.integers(0, 6), st.sampled_from(PIECES) | st.text(max_size=4)), max_size=4
    )
)
def test_a_damaged_header_is_read_or_refused_clearly(tmp_path, edits):
    text = HEADER + LISTED
    for place, cut, piece in edits:
        text = text[:place] + piece + text[place + cut :]
    try:
        cube = opened(tmp_path, text)
    except SeedcubeError as error:
        assert "x." in str(error)
    else:
        assert cube.read().nbytes <= VALUES.nbytes
        assert (np.diff(cube.wavelengths) > 0).all()


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_a_wrong_byte_order_is_refused(save, tray, dtype):
    header = save("x", tray.raw.astype(dtype), byteorder=1)
    header.write_text(header.read_text().replace("byte order = 1", "byte order = 0"))
    with pytest.raises(SeedcubeError, match="byte order"):
        open_cube(source_at(header))


@pytest.mark.parametrize("change", [lambda raw: raw.astype("f4"), lambda raw: raw >> 4 << 8, lambda raw: raw << 4])
def test_whole_floats_and_shifted_counts_are_not_taken_for_swapped(save, tray, change):
    header = save("x", change(tray.raw))
    np.testing.assert_array_equal(open_cube(source_at(header)).read(), np.moveaxis(change(tray.raw), 2, 0))


@pytest.mark.parametrize(
    "text",
    ["a = {" * 200_000, "a = {\n" * 150_000, "a = {" + "}," * 400_000, "a =" + "\n 1" * 300_000, "\n" * 900_000 + "="],
    ids=range(5),
)
def test_text_that_would_make_a_parser_backtrack_is_refused(tmp_path, text):
    with pytest.raises(SeedcubeError, match="not a whole ENVI header"):
        opened(tmp_path, text)
