"""Square pictures of single seeds: masked, centred and on one scale, so that proportions and relative size survive."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.seeds.seedset import Patch, SeedSet

MARGIN = 1.1


def window(seeds: SeedSet) -> float:
    """The side, in the scan's pixels, of a square that holds nearly any of these seeds at any angle."""
    if seeds.pixels is None:
        raise SeedcubeError(
            "This model needs pictures of the seeds, and the data has spectra only. "
            "Give scans or photos (extracted with pixels=true), or choose a spectral model such as cnn1d."
        )
    return round(MARGIN * float(np.quantile(seeds.table["length"], 0.99)), 2)


def crop_recipe(seeds: SeedSet, bands: Sequence[int], size: int, aligned: bool = False) -> dict[str, Any]:
    """How to make crops of `size` pixels from these bands (by position), at a scale fitted to these seeds."""
    return {"bands": [int(band) for band in bands], "size": int(size), "window": window(seeds), "aligned": aligned}


def make_crops(seeds: SeedSet, recipe: Mapping[str, Any]) -> NDArray[np.float32]:
    """(seeds, bands, size, size) values as measured, and zero off the seed."""
    crops = np.empty((len(seeds), len(recipe["bands"]), recipe["size"], recipe["size"]), np.float32)
    for row, patch in enumerate(seeds.patches(recipe["bands"])):
        crops[row] = place(patch, recipe)
    return crops


def make_masks(seeds: SeedSet, recipe: Mapping[str, Any]) -> NDArray[np.bool_]:
    """(seeds, size, size): where the seed lies in each of its crops."""
    patches = seeds.patches(recipe["bands"][:1])
    cover = np.array([place(Patch(mask[None].astype(np.float32), mask), recipe)[0] for _, mask in patches])
    return np.asarray(cover >= cover.max(axis=(1, 2), keepdims=True) / 2)


def place(patch: Patch, recipe: Mapping[str, Any]) -> NDArray[np.float32]:
    """One (bands, size, size) crop. A seed that is too large for the window is shrunk to fit, never cut."""
    size = recipe["size"]
    lines, samples = np.nonzero(patch.mask)
    centre = np.array([samples.mean(), lines.mean()])
    offsets = np.stack([samples - centre[0], lines - centre[1]])
    turn = _upright(offsets) if recipe["aligned"] else np.eye(2)
    scale = size / max(recipe["window"], 2 * np.abs(turn @ offsets).max() + 1)

    # Interpolation alone would skip pixels when it shrinks, so they are first averaged down to the crop's scale.
    shape = np.array(patch.mask.shape[::-1])
    shrunk = np.maximum(np.floor(shape * min(scale, 1) + 0.5), 1).astype(int)
    linear = scale * turn * (shape / shrunk)
    shift = (size - 1) / 2 - linear @ ((centre + 0.5) * shrunk / shape - 0.5)
    matrix = np.column_stack([linear, shift])
    planes = (cv2.resize(plane, shrunk.tolist(), interpolation=cv2.INTER_AREA) for plane in patch.values)
    return np.stack([cv2.warpAffine(plane, matrix, (size, size), flags=cv2.INTER_LINEAR) for plane in planes])


def _upright(offsets: NDArray[np.float64]) -> NDArray[np.float64]:
    """The rotation of (x, y) offsets from the centroid that stands a seed on its wider end."""
    x, y = offsets
    angle = 0.5 * np.arctan2(2 * (x @ y), x @ x - y @ y)
    down = np.array([np.cos(angle), np.sin(angle)])
    along = down @ offsets
    if (along * along) @ along > 0:  # the long tail of the pixels' distribution is the narrow end
        down = -down
    return np.array([[down[1], -down[0]], down])
