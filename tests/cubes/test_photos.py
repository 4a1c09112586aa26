import cv2
import numpy as np
import pytest
from PIL import Image

from seedcube import SeedcubeError, load_seeds

COLOUR = (0.8, 0.5, 0.2)


@pytest.fixture
def picture(tray):
    return np.rint(255 * np.where(tray.truth.labels[..., None] > 0, COLOUR, 0.05)).astype(np.uint8)


def check(folder, tray, colour=COLOUR, within=0.06, **options):
    seeds = load_seeds(folder, **options)
    np.testing.assert_allclose(seeds.table[["y", "x"]], tray.truth.centres, atol=1)
    np.testing.assert_allclose(seeds.spectra, [colour] * 6, atol=within)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_photo_is_turned_as_a_viewer_shows_it(tmp_path, tray, picture, name, mode):
    image = Image.fromarray(np.rot90(picture)).convert("RGB" if name == "a.jpg" else mode)
    exif = image.getexif()
    exif[274] = 6
    image.save(tmp_path / name, exif=exif, quality=95) if name != "a.tif" else image.save(tmp_path / name, exif=exif)
    check(tmp_path, tray)


@pytest.mark.parametrize("colour", [COLOUR, (0.02, 0.02, 0.02)])
def test_what_is_transparent_is_ground(tmp_path, tray, colour):
    seeds = tray.truth.labels[..., None] > 0
    hidden = np.random.default_rng(0).random((*seeds.shape[:2], 3))
    values = np.dstack([np.where(seeds, colour, hidden), seeds])
    Image.fromarray(np.rint(255 * values).astype(np.uint8)).save(tmp_path / "cut out.PNG")
    check(tmp_path, tray, colour, within=0.004)


@pytest.mark.parametrize(("name", "mode"), [("a.png", "P"), ("a.tif", "P"), ("a.jpg", "CMYK"), ("a.bmp", "RGBA")])
def test_palettes_and_inks(tmp_path, tray, picture, name, mode):
    Image.fromarray(picture).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    check(tmp_path, tray)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_in_colour_or_grey(tmp_path, tray, picture, name):
    cv2.imwrite(str(tmp_path / name), picture[..., ::-1].astype(np.uint16) * 257)
    check(tmp_path, tray, within=0.004)
    cv2.imwrite(str(tmp_path / name), picture[..., 0].astype(np.uint16) * 16)
    check(tmp_path, tray, (0.8,) * 3, within=0.004, scale=4095)


@pytest.mark.parametrize("side", [12_000, 20_000])
def test_a_photo_past_the_limit_is_refused_unread(tmp_path, side):
    Image.new("1", (side, side)).save(tmp_path / "a.png", compress_level=1)
    with pytest.raises(SeedcubeError, match="pixels"):
        load_seeds(tmp_path)
