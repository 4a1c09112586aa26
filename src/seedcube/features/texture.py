"""Texture inside each seed's mask. With the background in, a co-occurrence matrix would measure the seed's size.

A recipe is `{"parts": [...]}`, and the parts' features are joined in order:

- `{"kind": "glcm", "bands": [3, 9], "levels": 8, "properties": ["contrast", ...], "summaries": ["mean", "variance"]}`
  gives bands x summaries x properties. With `"weights"`, the bands are first summed into one image, such as PC1's.
- `{"kind": "lbp", "bands": [3, 9, 20]}` gives bands x 59 shares of the uniform patterns.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.features.texture_glcm import PROPERTIES, glcm_properties
from seedcube.seeds.seedset import Patch, SeedSet

SUMMARIES = ("mean", "variance")  # over the four angles
LBP_PATTERNS = 59


def make_texture(seeds: SeedSet, recipe: Mapping[str, Any]) -> NDArray[np.float32]:
    """(seeds, features)."""
    blocks = []
    for part in recipe["parts"]:
        if part["kind"] not in _DESCRIBERS:
            raise SeedcubeError(f"The texture '{part['kind']}' is unknown to this Seedcube. Upgrade Seedcube.")
        blocks.append(np.array([_DESCRIBERS[part["kind"]](patch, part) for patch in seeds.patches(part["bands"])]))
    return np.hstack(blocks).astype(np.float32)


def _glcm(patch: Patch, part: Mapping[str, Any]) -> NDArray[np.float64]:
    images = patch.values
    if "weights" in part:
        images = np.tensordot(np.asarray(part["weights"], np.float64), images, 1)[None].astype(np.float32)
    by_angle = glcm_properties(np.ascontiguousarray(images), np.ascontiguousarray(patch.mask), part.get("levels", 8))
    by_angle = by_angle[:, :, [PROPERTIES.index(name) for name in part.get("properties", PROPERTIES)]]
    summaries = part.get("summaries", ["mean"])
    return np.hstack([by_angle.mean(axis=1) if name == "mean" else by_angle.var(axis=1) for name in summaries]).ravel()


def _lbp(patch: Patch, part: Mapping[str, Any]) -> NDArray[np.float64]:
    from scipy.ndimage import binary_erosion
    from skimage.feature import local_binary_pattern

    inner = binary_erosion(patch.mask, np.ones((3, 3)))
    shares = np.zeros((len(patch.values), LBP_PATTERNS))
    if inner.any():
        for share, image in zip(shares, patch.values, strict=True):
            low, high = image[patch.mask].min(), image[patch.mask].max()
            grey = (np.clip((image - low) / (high - low or 1), 0, 1) * 255).round().astype(np.uint8)
            patterns = local_binary_pattern(grey, 8, 1, "nri_uniform")[inner].astype(np.intp)
            share[:] = np.bincount(patterns, minlength=LBP_PATTERNS) / len(patterns)
    return shares.ravel()


_DESCRIBERS = {"glcm": _glcm, "lbp": _lbp}
