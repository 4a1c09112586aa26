from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import graycomatrix, graycoprops

from seedcube import SeedSet
from seedcube.features.texture import make_texture
from seedcube.features.texture_glcm import glcm_properties, matrix_properties
from seedcube.seeds.seedset import Patch, PatchList

RECIPE = {
    "parts": [
        {"kind": "glcm", "bands": [0, 1], "summaries": ["mean", "variance"]},
        {"kind": "glcm", "bands": [0, 1], "weights": [0, 2], "properties": ["energy"]},
        {"kind": "lbp", "bands": [1]},
    ]
}


def texture(*patches):
    seeds = SeedSet.from_arrays(np.ones((len(patches), 2)))
    return make_texture(replace(seeds, pixels=PatchList([Patch(*patch) for patch in patches])), RECIPE)


def test_matlabs_published_properties():
    counts = np.array([[0, 1, 2, 3], [1, 1, 2, 3], [1, 0, 2, 0], [0, 0, 0, 3]], np.int32)
    assert matrix_properties(counts)[:4] == pytest.approx([2.8947, 0.0783, 0.1191, 0.5658], abs=5e-5)


def test_45_degrees_is_up_and_to_the_right():
    rising = (np.add.outer(np.arange(8), np.arange(8)) % 4).astype(np.float32)
    contrasts = glcm_properties(rising[None], np.ones((8, 8), bool), 4)[0, :, 0]
    assert (contrasts == 0).tolist() == [False, True, False, False]


@given(st.integers(0, 999), st.integers(4, 12), st.integers(4, 12))
def test_any_mask_gives_scikit_images_values(seed, lines, samples):
    random = np.random.default_rng(seed)
    grey, mask = random.integers(0, 8, (lines, samples)), random.random((lines, samples)) < 0.8
    grey[:2, :2], mask[:2, :2] = [[0, 7], [3, 5]], True
    counts = graycomatrix(np.where(mask, grey, 8), [1], -np.pi / 4 * np.arange(4), 9)[:8, :8]
    found = glcm_properties(np.where(mask, grey / 7, 99).astype(np.float32)[None], mask, 8)[0]
    for column, name in {0: "contrast", 1: "correlation", 2: "ASM", 5: "variance"}.items():
        assert np.allclose(found[:, column], graycoprops(counts, name)[0]), name
    assert np.allclose(found[:, 4] * np.log(2), graycoprops(counts, "entropy")[0])


def test_the_background_and_the_brightness_change_nothing():
    values, mask = np.random.default_rng(0).random((2, 12, 12), np.float32), np.tri(12, dtype=bool)
    padded = np.pad(np.where(mask, values / 2, 7), [(0, 0), (3, 5), (4, 1)]), np.pad(mask, [(3, 5), (4, 1)])
    plain, other = texture((values * mask, mask), padded)
    assert np.allclose(plain, other, atol=0.021)  # interpolated neighbours that tie may round either way
    assert np.array_equal(plain[:25], other[:25])
    assert len(plain) == 24 + 1 + 59
    assert plain[24] == plain[12 + 2]  # weights that pick the second band give its energy
    assert plain[25:].sum() == pytest.approx(1)


def test_flat_and_tiny_seeds_have_finite_texture():
    patches = [(np.ones((2, size, size), np.float32), np.ones((size, size), bool)) for size in (1, 5)]
    assert np.isfinite(texture(*patches)).all()
