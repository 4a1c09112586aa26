"""A line-scan camera: reflectance to 12-bit counts, with its white and dark references."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedcube.simulate.varieties import bump

FULL_SCALE = 4095
REFERENCE_LINES = 32
Counts = NDArray[np.uint16]


class Capture(NamedTuple):
    """Each is (lines, samples, bands)."""

    raw: Counts
    white: Counts
    dark: Counts


def capture(reflectance: NDArray[np.float32], rng: np.random.Generator, noise: float = 1.0) -> Capture:
    """Scan (lines, samples, bands) reflectance under a lamp whose level and colour differ from scan to scan."""
    _, samples, bands = reflectance.shape
    lamp = 0.2 + 0.8 * bump(np.linspace(0, 1, bands), rng.normal(0.55, 0.01), 0.25)
    vignetting = 1 - 0.35 * np.linspace(-1, 1, samples)[:, None] ** 2
    gain = rng.uniform(2900, 3300) * lamp * vignetting * rng.normal(1, 0.015, (samples, bands))
    dark_current = rng.normal(rng.uniform(150, 190), 5, (samples, bands))
    gain, dark_current = gain.astype(np.float32), dark_current.astype(np.float32)

    def expose(scene: NDArray[np.float32]) -> Counts:
        counts = np.empty(scene.shape, np.uint16)
        for line, values in enumerate(scene):
            light = values * gain
            read_and_shot = noise * np.sqrt(9 + 0.1 * light) * rng.standard_normal(light.shape, np.float32)
            counts[line] = np.rint(light + dark_current + read_and_shot).clip(0, FULL_SCALE)
        return counts

    panel = np.ones((REFERENCE_LINES, samples, bands), np.float32)
    return Capture(expose(reflectance), expose(panel), expose(0 * panel))
