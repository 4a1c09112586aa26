import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from spectral.io import envi

from seedcube.errors import SeedcubeError
from seedcube.seeds.segmentation import segment
from seedcube.simulate.drawings import draw_tray, mosaic, overlaps
from seedcube.simulate.scenes import make_tray

WHITE = (0.85,) * 4
TAN = (0.22, 0.36, 0.5, 0.55)
SCENES = {
    "flat": {"rim": 1},
    "round": {"aspect": 1.05},
    "slender": {"aspect": 3.5},
    "50 pixels": {"area": 55, "spread": 1.1},
    "50,000 pixels": {"area": 50_000, "spread": 1.05, "seeds": 3, "blur": 2},
    "blocky": {"form": "blocky", "aspect": 1.3},
    "pointed": {"form": "pointed", "aspect": 2},
    "kidney": {"form": "kidney", "aspect": 2, "layout": "grid"},
    "lumpy": {"form": "lumpy", "aspect": 1.2},
    "mixed sizes": {"spread": 3},
    "dark among light": {"colours": (TAN, TAN, (0.08, 0.1, 0.13, 0.15))},
    "nearly black among white": {"colours": ((0.7,) * 4, (0.7,) * 4, (0.1,) * 4), "layout": "grid", "seeds": 9},
    "lighter and darker than the ground": {"ground": (0.35,) * 4, "colours": ((0.7,) * 4, (0.07,) * 4)},
    "colour alone": {"ground": (0.4,) * 4, "colours": ((0.25, 0.35, 0.48, 0.55),), "rim": 0.9},
    "shadows": {"ground": WHITE, "shadow": 0.55, "blur": 0.6},
    "black seeds with shadows": {"ground": WHITE, "shadow": 0.6, "colours": ((0.08,) * 4,)},
    "uneven light": {"ground": WHITE, "uneven": 0.6},
    "glow": {"glow": 0.25, "blur": 0.8, "layout": "grid"},
    "noise": {"noise": 0.06},
    "woven ground": {"texture": 0.25, "ground": (0.1,) * 4},
    "crease": {"crease": 0.3, "aspect": 2, "area": 900, "layout": "grid"},
    "crease as dark as the ground": {"crease": 0.1, "aspect": 2, "area": 900, "layout": "grid"},
    "slight overlap": {"overlap": 0.08},
    "mottled": {"mottle": 0.25},
    "one channel": {"ground": (0.8,), "colours": ((0.5,),)},
    "a pair": {"seeds": 2},
}


def found_share(truth, result):
    return (overlaps(truth, result.labels).max(1, initial=0) >= 0.8).mean()


def paint(ellipses, shape=(240, 300), ground=0.05):
    """Tan ellipses of (y, x, half length, half width, degrees), drawn by OpenCV."""
    picture = np.full((*shape, 4), ground, np.float32)
    for y, x, length, width, angle in ellipses:
        cv2.ellipse(picture, (x, y), (length, width), angle, 0, 360, TAN, -1)
    return picture


def noisy(picture):
    return np.random.default_rng(0).normal(picture, 0.004).astype(np.float32)


NINE = [(y, x, 16, 9, x + y) for y in (100, 145, 190) for x in (90, 150, 210)]


@pytest.mark.parametrize("name", SCENES)
def test_awkward_trays(name):
    picture, truth = draw_tray(11, **{"seeds": 25} | SCENES[name])
    result = segment(picture)
    assert len(result.seeds) == truth.max()
    assert found_share(truth, result) >= 0.95


@pytest.mark.parametrize("ground", ["dark", "light"])
def test_poured_trays_give_true_seeds_and_spectra(ground):
    shares = []
    for seed in range(3):
        cube, truth = make_tray([50], seed, bands=6, lines=300, samples=320, layout="poured", ground=ground)
        result = segment(noisy(cube))
        shares.append(found_share(truth.labels, result))
        matches = overlaps(truth.labels, result.labels)
        for index in np.flatnonzero(matches.max(1) >= 0.8):
            assert cube[result.labels == matches[index].argmax() + 1].mean(0) == pytest.approx(
                truth.spectra[index], abs=0.01
            )
    assert np.mean(shares) >= 0.98


@pytest.mark.parametrize("ground", ["dark", "light"])
def test_clutter_is_rejected_with_reasons(ground):
    cube, truth = make_tray([30], bands=6, lines=300, samples=320, clutter=True, ground=ground, dark_seeds=0.3)
    result = segment(noisy(cube))
    assert len(result.seeds) == 30 and found_share(truth.labels, result) == 1
    reasons = result.rejected["reason"].value_counts()
    assert reasons["strip or label"] == 2 and reasons["dust"] > 0
    assert not (result.ground & (truth.labels > 0)).any() and result.ground.mean() > 0.4


def empty_trays():
    rng = np.random.default_rng(0)
    y, x = np.indices((200, 240))
    blotches = cv2.GaussianBlur(rng.normal(size=x.shape), (0, 0), 5)
    dust = np.zeros(x.shape)
    for line, sample in rng.integers(10, 190, (30, 2)).tolist():
        cv2.circle(dust, (sample, line), int(rng.integers(1, 4)), 6, -1)
    return {
        "noise": rng.normal(1, 0.3, x.shape),
        "slope": 0.4 + x / 240,
        "spotlight": 0.3 + np.exp(-((x - 120) ** 2 + (y - 100) ** 2) / 5000),
        "stain": 1 - 0.3 * np.exp(-((x - 80) ** 2 + (y - 60) ** 2) / 600),
        "columns": 1 + rng.normal(0, 0.1, 240) + 0 * y,
        "hot columns": 1 + 3 * (x % 50 == 7),
        "bands": 1 + 0.3 * (y // 25 % 2),
        "weave": 1 + 0.2 * np.sin(x / 3) * np.sin(y / 3),
        "blotches": 1 + 0.15 * blotches / blotches.std(),
        "dust": 1 + dust,
        "wells": 1 + 0.8 * (abs(np.hypot(x % 48 - 24, y % 50 - 25) - 19) < 1.5),
        "strip": 1 + 0.8 * (y < 30),
    }


@pytest.mark.parametrize("ground", [0.04, 0.6])
@pytest.mark.parametrize("name", empty_trays())
def test_an_empty_tray_gives_no_seeds(name, ground):
    result = segment(noisy(ground * empty_trays()[name][..., None] * np.ones(4)))
    assert result.seeds.empty and not result.labels.any()
    assert list(result.seeds) == ["y", "x", "row", "column", "area", "length", "width", "roundness"]


def test_seeds_that_the_edge_cuts_are_rejected_but_not_one_that_grazes_it():
    cut = [(2, 60, 16, 9, 0), (120, 295, 16, 9, 20), (238, 2, 16, 9, 0)]
    result = segment(noisy(paint([*NINE, *cut, (16, 200, 16, 9, 90)])))
    assert len(result.seeds) == 10
    assert result.rejected["reason"].tolist() == ["cut by the edge"] * 3


def test_a_lone_seed_that_the_edge_cuts_is_rejected():
    assert segment(noisy(paint([(4, 100, 30, 20, 0)]))).seeds.empty


def test_a_seed_that_touches_a_strip_is_kept():
    picture = paint([*NINE, (58, 150, 16, 9, 0)])
    picture[15:50] = 0.9
    result = segment(noisy(picture))
    assert len(result.seeds) == 10
    assert result.rejected["reason"].tolist() == ["strip or label"]


def test_a_tilted_label_and_a_white_tile_are_no_seeds():
    picture = paint(NINE)
    cv2.fillConvexPoly(picture, cv2.boxPoints(((60, 40), (50, 24), 20)).astype(int), WHITE)
    cv2.circle(picture, (240, 45), 40, WHITE, -1)
    result = segment(noisy(picture))
    assert len(result.seeds) == 9
    assert sorted(result.rejected["reason"]) == ["strip or label", "too large"]


@pytest.mark.parametrize(("table", "sheet"), [(0.03, 0.85), (0.85, 0.04), (0.03, 0.1), (0.03, 0.16), (0.4, 0.04)])
@pytest.mark.parametrize("round_sheet", [False, True])
def test_seeds_on_a_sheet_or_dish_that_lies_on_a_table(table, sheet, round_sheet):
    picture = paint(NINE, (290, 300), sheet)
    y, x = np.indices((290, 300))
    picture[np.hypot(y - 145, x - 150) > 125 if round_sheet else np.maximum(abs(y - 145), abs(x - 150)) > 115] = table
    result = segment(noisy(picture))
    assert len(result.seeds) == 9
    assert found_share(segment(paint(NINE, (290, 300))).labels, result) == 1


def test_seeds_against_the_rim_of_a_clear_dish():
    picture = paint([*NINE, (145, 34, 16, 9, 90)], (290, 300))
    cv2.circle(picture, (150, 145), 127, (0.4,) * 4, 3)
    assert len(segment(noisy(picture)).seeds) == 10


def test_a_tray_that_is_full_of_seeds():
    centres = [(17 + 27 * row, 17 + 31 * column + 15 * (row % 2)) for row in range(8) for column in range(8)]
    result = segment(noisy(paint([(y, x, 15, 15, 0) for y, x in centres], (224, 267))))
    assert len({result.labels[centre] for centre in centres} - {0}) == 64
    assert len(result.seeds) == pytest.approx(64, abs=1)


def test_small_seeds_beside_much_larger_ones():
    small = [(30, x, 7, 4, x) for x in range(30, 280, 40)]
    large = [(150, x, 44, 30, 90) for x in (50, 150, 250)]
    assert len(segment(noisy(paint(small + large))).seeds) == 10


def test_a_seed_with_a_black_eye_or_two_tones_is_whole():
    picture = paint(NINE)
    clean = segment(picture)
    cv2.circle(picture, (90, 100), 4, (0.05,) * 4, -1)
    half = (clean.labels == 5) & (np.arange(300) > 150)
    picture[half] *= 0.35
    assert overlaps(clean.labels, segment(noisy(picture)).labels).max(1).min() > 0.93


@pytest.mark.parametrize("glint", [1.3, 2.5])
def test_a_glint_does_not_hide_a_small_seed(glint):
    cube, truth = make_tray([6], lines=70, samples=96, bands=6)
    y, x = np.rint(truth.centres[0]).astype(int)
    cube[y - 1 : y + 2, x - 1 : x + 2] = glint
    assert found_share(truth.labels, segment(cube)) == 1


def test_a_ground_that_was_masked_out():
    picture = paint(NINE, ground=np.nan)
    assert np.array_equal(segment(picture).labels > 0, np.isfinite(picture[..., 0]))


def test_a_tile_that_dwarfs_a_few_small_seeds():
    picture = paint([(25, x, 7, 5, x) for x in range(30, 280, 40)])
    cv2.circle(picture, (150, 145), 85, WHITE, -1)
    result = segment(noisy(picture))
    assert len(result.seeds) == 7 and result.rejected["reason"].tolist() == ["too large"]


def test_dead_pixels_columns_and_bands_change_nothing():
    picture = noisy(paint(NINE))
    clean = segment(picture)
    picture[:, [0, 90, 150, 151]] = np.nan
    picture[140:150, 208:212, 1] = np.inf
    picture[..., 3] = np.nan
    result = segment(picture)
    assert len(result.seeds) == 9 and overlaps(clean.labels, result.labels).diagonal().min() > 0.93


def test_shape_is_that_of_the_ellipse():
    y, x = np.indices((200, 200)) - 100.0
    along, across = (x + y) / np.sqrt(2), (x - y) / np.sqrt(2)
    seed = segment(0.05 + 0.5 * (np.hypot(along / 40, across / 20) < 1)).seeds.iloc[0]
    expected = {"y": 100, "x": 100, "area": np.pi * 800, "length": 80, "width": 40, "roundness": 0.5}
    assert seed[list(expected)].to_dict() == pytest.approx(expected, rel=0.01)


def test_the_variance_image_ignores_what_is_grey():
    picture = paint(NINE)
    cv2.ellipse(picture, (40, 40), (16, 9), 0, 0, 360, (0.5,) * 4, -1)
    assert len(segment(noisy(picture)).seeds) == 10
    assert len(segment(noisy(picture), variance=True).seeds) == 9


def test_square_regions_lie_at_the_centre_and_within_the_seed():
    picture = noisy(paint(NINE))
    result = segment(picture, region=8)
    assert np.bincount(result.regions.ravel())[1:].tolist() == [64] * 9
    assert np.argwhere(result.regions == 5).mean(0) == pytest.approx((145, 150), abs=0.6)
    assert (segment(picture, region=49).regions == result.labels).all()


def test_limits_of_area_and_splitting_can_be_set():
    picture = noisy(paint([*NINE, (40, 40, 8, 5, 0), (40, 150, 16, 9, 0), (40, 182, 16, 9, 0)]))
    assert len(segment(picture).seeds) == 12
    assert len(segment(picture, split=False).seeds) == 11
    assert segment(picture, min_area=200).rejected["reason"].tolist() == ["too small"]
    assert len(segment(picture, max_area=200).seeds) == 1


@pytest.mark.parametrize("options", [{"region": 0}, {"region": "big"}, {"min_area": 9, "max_area": 3}])
def test_bad_options_are_named(options):
    with pytest.raises(SeedcubeError, match=next(iter(options))):
        segment(paint(NINE), **options)


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 40), st.integers(1, 40), st.integers(1, 4)),
        elements=st.sampled_from([0, 0.25, 1, -1, np.nan, np.inf]),
    )
)
def test_any_picture_gives_a_consistent_result(picture):
    result = segment(picture)
    assert np.bincount(result.labels.ravel())[1:].tolist() == result.seeds["area"].tolist()


def photo(path):
    return cv2.imread(str(path)).astype(np.float32) / 255


def test_lentil_photos(real_data):
    centres = pd.read_csv(real_data / "tray-photos/lentil-centres.csv")
    hits = found = 0
    for name, truth in centres.groupby("image"):
        result = segment(photo(real_data / "tray-photos" / name))
        hits += len(set(result.labels[truth["y"], truth["x"]]) - {0})
        found += len(result.seeds)
        assert "strip or label" in set(result.rejected["reason"])
    assert 2 * hits / (found + len(centres)) >= 0.98


def test_soybean_photo(real_data):
    assert len(segment(photo(real_data / "tray-photos/soybean_touch.jpg")).seeds) == 30


def test_single_rice_grains(real_data):
    for path in sorted(real_data.glob("rice-grains/*/*.jpg"))[::10]:
        assert len(segment(photo(path)).seeds) == 1, path


@pytest.fixture(scope="module")
def kernels(real_data):
    return [np.array(envi.open(path).load()) for path in sorted(real_data.glob("wheat-kernels/*/*.hdr"))]


def test_tightly_cut_wheat_kernels(kernels):
    for kernel in kernels:
        result = segment(kernel[..., ::2])
        assert len(result.seeds) == 1 and 0.5 < result.labels.mean() < 0.92


@pytest.mark.parametrize(("layout", "ground"), [("grid", 0), ("grid", 0.035), ("poured", 0.035)])
def test_no_wheat_kernel_is_split_along_its_crease(kernels, layout, ground):
    picture, truth = mosaic(kernels[:36], layout, ground)
    result = segment(picture)
    assert len(result.seeds) == 36 and found_share(truth, result) == 1
