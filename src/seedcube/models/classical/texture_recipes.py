"""Which images of a seed each block of texture describes, chosen on the training seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError, listing
from seedcube.features.inputs import Recipe
from seedcube.models.classical.sharing import shared
from seedcube.models.classical.steps import Settings, words
from seedcube.seeds.seedset import SeedSet
from seedcube.spectra import checks
from seedcube.spectra.selection import principal_axes

Bands = NDArray[np.intp]
UNSELECTED_BANDS = 6
PC1_BANDS = 32  # neighbouring bands repeat each other, and each must be read from disk for every seed


def recipe(
    name: str, seeds: SeedSet, bands: Bands, chosen: Bands | None, settings: Settings, lenient: bool, notes: list[str]
) -> Recipe:
    """A part for `make_texture`. `bands` are all that the model may use; `chosen` are its selector's, if it has one."""
    from seedcube.features.texture import PROPERTIES, SUMMARIES  # numba, which spectra alone do not need

    if name == "lbp":
        named = _named("lbp", settings["lbp"]["wavelengths"], seeds, bands, lenient, notes)
        return {"kind": "lbp", "bands": named or _spread(bands if chosen is None else chosen, 3)}
    own = settings["glcm"]
    part = {
        "kind": "glcm",
        "levels": checks.whole("steps.glcm.levels", own["levels"], 2, 255),
        **{
            key: [checks.choice(f"steps.glcm.{key}", word, known) for word in words(own[key]) or known]
            for key, known in (("properties", PROPERTIES), ("summaries", SUMMARIES))
        },
    }
    if name == "glcm_pc1":
        some = _spread(bands, PC1_BANDS)
        return {**part, "bands": some, "weights": _first_loading(seeds, some)}
    most = checks.whole("steps.glcm.max_bands", own["max_bands"])
    named = _named("glcm", own["wavelengths"], seeds, bands, lenient, notes)
    default = _spread(bands, min(most, UNSELECTED_BANDS)) if chosen is None else _spread(chosen, most)
    return {**part, "bands": named or default}


def _spread(bands: Bands, count: int) -> list[int]:
    """The middle band of each of `count` equal stretches."""
    return [int(stretch[len(stretch) // 2]) for stretch in np.array_split(bands, min(count, len(bands)))]


def _named(step: str, wavelengths: Any, seeds: SeedSet, bands: Bands, lenient: bool, notes: list[str]) -> list[int]:
    if wavelengths is None:
        return []
    key, grid = f"steps.{step}.wavelengths", seeds.wavelengths[bands]
    listed = wavelengths if isinstance(wavelengths, list | tuple) else [wavelengths]
    wanted = np.array([checks.number(key, each) for each in listed])
    if ((wanted >= grid[0]) & (wanted <= grid[-1])).all() and not (lenient and seeds.unit != "nm"):
        return list(map(int, bands[np.abs(grid - wanted[:, None]).argmin(axis=1)]))
    if not lenient:
        raise SeedcubeError(f"{key}={listed} lies outside the data's {grid[0]:g} to {grid[-1]:g}. Give others.")
    notes.append(f"The data lacks the study's {listing(listed)} nm, so {step.upper()} uses bands that it has.")
    return []


@shared
def _first_loading(seeds: SeedSet, bands: Sequence[int]) -> list[float]:
    """The direction in which pixels vary most within a seed."""
    some = seeds[:: max(1, len(seeds) // 100)]
    pixels = [values[:, mask].T[:: max(1, int(mask.sum()) // 500)] for values, mask in some.patches(bands)]
    residuals = np.concatenate([each - each.mean(axis=0) for each in pixels], dtype=np.float64)
    return list(map(float, principal_axes(residuals, 1)[0][0]))
