"""Which axis of an array holds the bands: the one along which the picture stays the same."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_PROBES = (12, 40, 48)  # slices, and points along their two sides


def band_axis(array: NDArray[Any], axes: list[int]) -> int:
    """The likeliest of these axes. Bands seldom lie in the middle, so that takes a clear lead."""
    return max(axes, key=lambda axis: agreement(np.moveaxis(array, axis, 0)) - 0.1 * (axis == 1))


def agreement(slices: NDArray[Any]) -> float:
    """How far the slices have their edges in the same places: near 1 for the bands of a scene, near 0 for its lines."""
    places = (np.linspace(0, size - 1, min(size, most)) for size, most in zip(slices.shape, _PROBES, strict=True))
    few = slices[np.ix_(*(each.round().astype(int) for each in places))]
    if len(few) < 2 or min(few.shape[1:]) < 3:
        return 0
    with np.errstate(all="ignore"):
        few = np.nan_to_num(few.astype(np.float32), posinf=0, neginf=0).clip(-1e9, 1e9)
        # A lamp's curve, a detector's stripes and a seed's spectrum run straight along a side. An outline does not.
        down, across = (1 + size // 8 for size in few.shape[1:])  # far apart, so that blur and noise hide no edge
        edges = few[:, down:] - few[:, :-down]
        edges = np.abs(edges[..., across:] - edges[..., :-across])
        edges -= edges.mean(1, keepdims=True)
        edges = (edges - edges.mean(2, keepdims=True)).reshape(len(few), -1)
        edges = np.nan_to_num(edges / np.linalg.norm(edges, axis=1, keepdims=True), posinf=0, neginf=0)
    return float((edges @ edges.T)[np.triu_indices(len(few), 1)].mean())
