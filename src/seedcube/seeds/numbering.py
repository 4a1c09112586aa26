"""Reading order, and each seed's row and column where the seeds lie on a grid."""

import cv2
import numpy as np
from numpy.typing import NDArray

SLOPES = np.tan(np.radians(sorted(np.arange(-15, 15.1, 0.5), key=abs)))
Numbers = NDArray[np.int64]


def number_seeds(centres: NDArray[np.float64], size: float) -> tuple[Numbers, Numbers, Numbers]:
    """The reading order of (seeds, 2) centres, and in that order their rows and columns: from 1, or 0 off a grid.

    `size` is a seed's diameter. A gap in a grid keeps its place, and so does an empty row or column inside it.
    """
    count = len(centres)
    if count < 2:
        return np.arange(count), np.ones(count, np.int64), np.ones(count, np.int64)
    y, x = centres.T
    spacing = _spacing(centres)
    down, across = _level(y, x), _level(x, y)
    (rows, off_row), (columns, off_column) = _lines(down, spacing), _lines(across, spacing)
    placed = ~(off_row | off_column)
    cells = rows[placed] * (columns.max() + 1) + columns[placed]
    occupied = len(np.unique(rows)) * len(np.unique(columns))
    if len(np.unique(cells)) == placed.sum() >= max(0.9 * count, 0.35 * occupied):
        order = np.lexsort((across, rows))
        return order, (rows * placed)[order], (columns * placed)[order]
    if off_row.mean() > 0.1 or np.bincount(rows).max() < 3:
        rows, across = _bands(y, size), x
    nowhere = np.zeros(count, np.int64)
    return np.lexsort((across, rows)), nowhere, nowhere


def _spacing(centres: NDArray[np.float64]) -> float:
    """The usual distance to the nearest neighbour."""
    points = centres.astype(np.float32)
    distances, _ = cv2.batchDistance(points[:: 1 + len(points) // 200], points, cv2.CV_32F, K=2)
    return float(np.median(distances[:, 1]))


def _level(position: NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.float64]:
    """Undo the tilt that best gathers positions into lines. Rows and columns tilt apart in a sheared scan."""
    tilted = position - SLOPES[:, None] * other
    gaps = np.diff(np.sort(tilted, axis=1), axis=1)
    # A few seeds line up by chance at some tilt, so a tilt has to earn its place.
    return tilted[(np.sqrt(gaps + 0.5).sum(1) * (1 + np.abs(SLOPES) / len(position) ** 0.5)).argmin()]


def _lines(position: NDArray[np.float64], spacing: float) -> tuple[Numbers, NDArray[np.bool_]]:
    """Each position's line, from 1, and whether it lies too far from that line to belong to it."""
    ordered = np.sort(position)
    gaps = np.diff(ordered, prepend=-np.inf, append=np.inf)
    # A stray between two lines must not bridge them, so lines are first drawn through seeds that have company.
    alone = np.minimum(gaps[1:], gaps[:-1]) > 0.2 * spacing
    company = ordered[~alone]
    groups = np.split(company, 1 + np.flatnonzero(np.diff(company) > 0.4 * spacing))
    lines = [float(group.mean()) for group in groups if len(group)]
    for single in ordered[alone]:
        if all(abs(single - line) > 0.7 * spacing for line in lines):
            lines.append(single)
    middles = np.sort(lines)
    steps = np.diff(middles)
    pitch = float(np.median(steps[steps < 1.5 * steps.min()])) if len(steps) else spacing
    numbers = np.cumsum([1, *np.maximum(1, np.floor(steps / pitch + 0.3))]).astype(np.int64)
    nearest = np.searchsorted(middles[:-1] + steps / 2, position)
    return numbers[nearest], np.abs(position - middles[nearest]) > 0.36 * min(pitch, 1.5 * spacing)


def _bands(y: NDArray[np.float64], size: float) -> Numbers:
    """Rows for scattered seeds: each starts at the highest seed left, and is one seed deep."""
    rows, row, start = np.zeros(len(y), np.int64), 0, -np.inf
    for seed in np.argsort(y):
        if y[seed] > start + size:
            row, start = row + 1, y[seed]
        rows[seed] = row
    return rows
