"""Grey-level co-occurrence inside a mask, by MATLAB's definitions: not symmetric, distance 1, four angles."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

PROPERTIES = ("contrast", "correlation", "energy", "homogeneity", "entropy", "variance")


@njit(cache=True, nogil=True)
def glcm_properties(images: NDArray[np.float32], mask: NDArray[np.bool_], levels: int) -> NDArray[np.float64]:
    """(images, 4, PROPERTIES) at 0, 45, 90 and 135 degrees. Each image's range inside the mask spans the levels."""
    lines, samples = mask.shape
    width = samples + 2
    pixels = np.flatnonzero(mask).astype(np.uint32)
    places = (pixels + width + 1 + 2 * (pixels // samples)).astype(np.uint32)
    # Pixels off the seed, and a border, get a level of their own, so that the counting loop has no branches.
    grey = np.full((lines + 1) * width, levels, np.uint8)
    right, above_right, above, above_left = np.uint32(1), np.uint32(width - 1), np.uint32(width), np.uint32(width + 1)
    values = np.empty(len(pixels), np.float32)
    counts = np.empty((levels + 1, 4, levels + 1), np.int32)
    result = np.zeros((len(images), 4, 6))
    for index in range(len(images)):
        image = images[index].ravel()
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for at in range(len(pixels)):
            value = values[at] = image[pixels[at]]
            low, high = min(low, value), max(high, value)
        gain = levels / (np.float64(high) - low) if high > low else 0.0
        for at in range(len(pixels)):
            grey[places[at]] = min(np.int32((np.float64(values[at]) - low) * gain), levels - 1)
        counts[:] = 0
        for place in places:
            level = grey[place]
            counts[level, 0, grey[place + right]] += 1
            counts[level, 1, grey[place - above_right]] += 1
            counts[level, 2, grey[place - above]] += 1
            counts[level, 3, grey[place - above_left]] += 1
        for angle in range(4):
            result[index, angle] = matrix_properties(counts[:levels, angle, :levels])
    return result


@njit(cache=True, nogil=True)
def matrix_properties(counts: NDArray[np.int32]) -> tuple[float, float, float, float, float, float]:
    """The PROPERTIES of one co-occurrence matrix. Entropy is in bits; a flat image has correlation 1."""
    share = 1 / max(int(counts.sum()), 1)
    contrast = energy = homogeneity = entropy = 0.0
    mean_i = mean_j = square_i = square_j = product = 0.0
    for i in range(len(counts)):
        for j in range(len(counts)):
            if counts[i, j]:
                p = counts[i, j] * share
                contrast += p * (i - j) ** 2
                energy += p * p
                homogeneity += p / (1 + abs(i - j))
                entropy -= p * np.log2(p)
                mean_i += p * i
                mean_j += p * j
                square_i += p * i * i
                square_j += p * j * j
                product += p * i * j
    variance_i, variance_j = square_i - mean_i**2, square_j - mean_j**2
    varies = min(variance_i, variance_j) > 1e-10
    correlation = (product - mean_i * mean_j) / np.sqrt(variance_i * variance_j) if varies else 1.0
    return contrast, correlation, energy, homogeneity, entropy, variance_i
