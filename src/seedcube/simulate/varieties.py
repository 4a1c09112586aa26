"""Simulated varieties: a seed's traits, and the spectrum and look that follow from them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Spectrum = NDArray[np.float64]

# Where, as a share of the range, each spectral trait absorbs.
TRAIT_POSITIONS = np.array([0.25, 0.52, 0.8, 0.38, 0.66, 0.1])
# (nm, width, depth) of chlorophyll, water, starch and water again.
ABSORPTIONS = np.array([[670, 18, 0.06], [975, 35, 0.1], [1200, 45, 0.25], [1455, 70, 0.6]])
PLANTED_POSITION = 0.6


@dataclass(frozen=True)
class Traits:
    """One seed's departures from the species, in standard deviations within a variety."""

    spectral: NDArray[np.float64]  # one a TRAIT_POSITION
    look: NDArray[np.float64]  # slenderness, stripes, dark germ


def variety_name(variety: int) -> str:
    return f"variety_{chr(ord('a') + variety)}" if variety < 26 else f"variety_{variety + 1}"


def draw_traits(variety: int, separation: float, rng: np.random.Generator) -> Traits:
    """A seed of a variety. Two varieties' mean spectra lie about `separation` apart, and their looks half that."""
    spectral = _direction(variety, len(TRAIT_POSITIONS)) * separation / np.sqrt(2)
    look = _direction(variety, 3) * separation / np.sqrt(8)
    return Traits(rng.normal(spectral), rng.normal(look))


def _direction(variety: int, traits: int) -> NDArray[np.float64]:
    """Depends on the variety alone, so that a lot has the same varieties as any training trays."""
    if variety < 2 * traits:
        return np.eye(traits)[variety % traits] * (1 if variety < traits else -1)
    direction = np.random.default_rng(variety).normal(size=traits)
    return direction / np.linalg.norm(direction)


def bump(position: NDArray[np.float64], centre: NDArray[np.float64] | float, width: NDArray | float) -> Spectrum:
    return np.exp(-0.5 * ((position - centre) / width) ** 2)


def seed_spectrum(wavelengths: Spectrum, traits: NDArray[np.float64]) -> Spectrum:
    """A cereal's reflectance: dark in the blue, a plateau in the near infrared, and absorption bands."""
    share = np.linspace(0, 1, len(wavelengths))[:, None]
    centres, widths, depths = ABSORPTIONS.T
    absorbance = bump(wavelengths[:, None], centres, widths) @ depths
    absorbance += 0.05 * bump(share, TRAIT_POSITIONS, 0.07) @ traits
    return (0.16 + 0.5 / (1 + np.exp((570 - wavelengths) / 60))) * np.exp(-absorbance)


def planted_factor(bands: int, variety: int, width: float) -> Spectrum:
    """What multiplies the spectrum where the class is planted; `width` is a share of the range."""
    share = np.linspace(0, 1, bands)
    return np.exp(-0.18 * variety * bump(share, share[planted_band(bands)], width))


def planted_band(bands: int) -> int:
    return round(PLANTED_POSITION * (bands - 1))


def spot_factor(bands: int, variety: int) -> Spectrum:
    """The colour of a variety's spot: every variety has one, so that there is evidence to look at."""
    return 0.45 + 0.85 * bump(np.linspace(0, 1, bands), TRAIT_POSITIONS[variety % len(TRAIT_POSITIONS)], 0.12)


def stone_spectrum(bands: int, rng: np.random.Generator) -> Spectrum:
    """Grey and nearly featureless."""
    share = np.linspace(-1, 1, bands)
    return rng.uniform(0.25, 0.42) * (1 + rng.normal(0, 0.12) * share + rng.normal(0, 0.05) * share**2)
