"""Squared Euclidean distances, without scikit-learn's import or its checks, which outweigh a small product."""

import numpy as np
from numpy.typing import NDArray


def squared_distances(rows: NDArray[np.float64], points: NDArray[np.float64]) -> NDArray[np.float64]:
    """(rows, points)."""
    # The norms ride along as two more columns, which spares two passes over the result.
    left = np.column_stack([rows, (rows * rows).sum(axis=1), np.ones(len(rows))])
    distances = left @ np.column_stack([-2 * points, np.ones(len(points)), (points * points).sum(axis=1)]).T
    return np.maximum(distances, 0, out=distances)
