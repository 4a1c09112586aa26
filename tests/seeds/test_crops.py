from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import regionprops

from seedcube.errors import SeedcubeError
from seedcube.seeds.crops import crop_recipe, make_crops, make_masks, place
from seedcube.seeds.seedset import Patch, PatchList, SeedSet


def egg(length, angle=0.0, level=0.5):
    """A seed half as wide as long, whose wider end points along `angle`."""
    y, x = np.mgrid[-length:length, -length:length] / (length / 2)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    mask = (along**2 + (2 * across / np.maximum(1 + 0.3 * along, 0.1)) ** 2) <= 1
    mask = mask[np.ix_(mask.any(axis=1), mask.any(axis=0))]
    return Patch(np.float32([level * mask, 2 * level * mask]), mask)


def seed_set(lengths):
    seeds = SeedSet.from_arrays(np.ones((len(lengths), 2))).with_columns(length=lengths)
    return replace(seeds, source="scan", pixels=PatchList([egg(length) for length in lengths]))


@pytest.mark.parametrize("size", [24, 160])
def test_crops_keep_values_proportions_and_relative_size(size):
    seeds = seed_set([80, 40])
    recipe = crop_recipe(seeds, [1], size)
    crops, masks = make_crops(seeds, recipe), make_masks(seeds, recipe)
    assert crops.shape == (2, 1, size, size)
    assert crops[:, 0, size // 2, size // 2] == pytest.approx(1)
    assert not crops[:, :, 0].any()
    assert crops[0].sum() / crops[1].sum() == pytest.approx(4, rel=0.03)
    large = regionprops(masks[0].astype(int))[0]
    assert large.axis_major_length / large.axis_minor_length == pytest.approx(2, rel=0.1)
    assert large.centroid == pytest.approx([(size - 1) / 2] * 2, abs=0.3)


@given(st.floats(0, 2 * np.pi))
def test_aligned_seeds_stand_on_their_wider_end(angle):
    recipe = {"size": 48, "window": 70, "aligned": True}
    upright = place(egg(60, np.pi / 2), recipe | {"aligned": False})
    assert np.abs(place(egg(60, angle), recipe) - upright).mean() < 0.01  # upside down gives 0.04


def test_a_seed_larger_than_the_window_is_shrunk_not_cut():
    crop = place(egg(200), {"size": 32, "window": 50, "aligned": False})[0]
    assert 13 <= (crop > 0.25).any(axis=1).sum() <= 17


def test_fine_texture_is_averaged_not_aliased():
    stripes = np.tile(np.float32([0, 1]), (1, 200, 100))
    crop = place(Patch(stripes, np.ones((200, 200), bool)), {"size": 21, "window": 210, "aligned": False})
    assert crop[0, 3:-3, 3:-3] == pytest.approx(0.5, abs=0.06)


def test_a_single_pixel_makes_a_crop():
    crop = place(
        Patch(np.ones((1, 1, 1), np.float32), np.ones((1, 1), bool)), {"size": 9, "window": 9, "aligned": True}
    )
    assert crop[0, 4, 4] == crop.sum() == 1


def test_a_table_is_refused_with_a_way_out():
    with pytest.raises(SeedcubeError, match="cnn1d"):
        crop_recipe(SeedSet.from_arrays(np.ones((3, 4))), [0], 32)
