"""The inputs of a model file. Training and prediction both make them here, so they cannot differ."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.seeds.seedset import SHAPE_COLUMNS, SeedSet

Recipe = dict[str, Any]  # plain JSON; bands are positions in the model's wavelengths
Inputs = dict[str, NDArray[np.float32]]


def make_inputs(seeds: SeedSet, recipes: Mapping[str, Recipe]) -> Inputs:
    """Make each named input, with the seeds along its first axis."""
    return {name: np.asarray(_make(seeds, name, recipe), dtype=np.float32) for name, recipe in recipes.items()}


def _make(seeds: SeedSet, name: str, recipe: Recipe) -> NDArray[Any]:
    # Crops and texture are imported when asked for, so that a spectral model starts without the image libraries.
    if name == "spectra":
        return seeds.spectra
    if name == "image":
        from seedcube.seeds.crops import make_crops

        return make_crops(seeds, recipe)
    if name == "texture":
        from seedcube.features.texture import make_texture

        return make_texture(seeds, recipe)
    if name == "shape" and seeds.has_shape:
        return seeds.table[SHAPE_COLUMNS].to_numpy()
    if name == "quantiles" and seeds.quantiles is not None:
        return seeds.quantiles
    raise SeedcubeError(f"The model needs the seeds' {name}, which this data lacks. Give scans, with pixels=true.")
