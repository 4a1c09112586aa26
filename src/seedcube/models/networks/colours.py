"""Which bands make a network's picture, and how they are stretched. Both come from the training seeds alone."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.seeds.seedset import SeedSet

VISIBLE = 0.05  # differences between bands with less than this share of their variance do not show in a picture
STRETCH_SEEDS = 256
STRETCH_PIXELS = 400  # a seed


def choose_bands(seeds: SeedSet) -> list[int]:
    """Up to three usable bands that together separate the classes best, longest wavelength (red) first."""
    usable = np.flatnonzero(seeds.usable)
    if seeds.source == "photo":
        return usable.tolist()
    spectra = seeds.spectra[:, usable].astype(np.float64)
    spectra = (spectra - spectra.mean(axis=0)) / np.maximum(spectra.std(axis=0), 1e-12)
    residuals, labels = spectra.copy(), seeds.labels
    for label in np.unique(labels):
        residuals[labels == label] -= spectra[labels == label].mean(axis=0)
    total, within = (x.T @ x / len(x) + VISIBLE * np.eye(len(usable)) for x in (spectra, residuals))
    chosen: list[int] = []
    for _ in range(min(3, len(usable))):
        # Forward selection on Wilks' lambda: each choice is swept out of both covariances.
        ratio = np.diag(total) / np.maximum(np.diag(within), 1e-12)
        ratio[chosen] = -np.inf
        chosen.append(best := int(ratio.argmax()))
        total, within = (x - np.outer(x[best], x[best]) / x[best, best] for x in (total, within))
    return sorted(usable[chosen].tolist(), reverse=True)


def find_bands(seeds: SeedSet, wavelengths: Sequence[float]) -> list[int]:
    """The usable band at each wavelength."""
    usable = np.flatnonzero(seeds.usable)
    grid = seeds.wavelengths[usable]
    step = np.median(np.diff(seeds.wavelengths)) if len(seeds.wavelengths) > 1 else 0
    reach = 0 if seeds.unit == "band" else step
    nearest = np.abs(grid[:, None] - np.asarray(wavelengths, float)).argmin(axis=0)
    if missing := [want for want, found in zip(wavelengths, grid[nearest], strict=True) if abs(want - found) > reach]:
        unit = "(band numbers, as the data has no wavelengths)" if seeds.unit == "band" else seeds.unit
        raise SeedcubeError(
            f"The data has no usable band at {', '.join(f'{value:g}' for value in missing)}: its bands run from "
            f"{grid[0]:g} to {grid[-1]:g} {unit}. Give model.bands in that range, or model.bands=auto."
        )
    return usable[nearest].tolist()


def fit_stretch(seeds: SeedSet, bands: Sequence[int]) -> NDArray[np.float32]:
    """(2, bands): the values between which 99% of the seeds' pixels lie. All seeds share them."""
    sample = seeds[:: max(1, len(seeds) // STRETCH_SEEDS)]
    pixels = [values[:, mask][:, :: 1 + mask.sum() // STRETCH_PIXELS] for values, mask in sample.patches(bands)]
    low, high = np.quantile(np.concatenate(pixels, axis=1), [0.005, 0.995], axis=1)
    return np.array([low, np.maximum(high, low + 1e-3 * np.abs(low) + 1e-6)], np.float32)
