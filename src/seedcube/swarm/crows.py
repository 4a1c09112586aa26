"""Crow search (Askarzadeh 2016)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from seedcube.swarm.search import Search, Vector


def crow_search(
    cost: Callable[[Vector, Vector], ArrayLike],
    low: ArrayLike,
    high: ArrayLike,
    *,
    crows: int = 15,
    iterations: int = 100,
    flight: float = 2.5,
    awareness: float = 0.1,
    seed: int = 0,
) -> Search:
    """Minimise between `low` and `high`. `cost(positions, bars)` judges (crows, dimensions) positions at once.

    A position matters only if it costs less than its bar, the crow's best so far. So `cost` may give up on one as soon
    as it knows better, and return anything at or above the bar, without changing the search.
    """
    random = np.random.default_rng(seed)
    low, high = np.asarray(low, np.float64), np.asarray(high, np.float64)
    positions = random.uniform(low, high, (crows, low.size))
    memories = positions.copy()
    least = np.nan_to_num(np.array(cost(positions, np.full(crows, np.inf)), np.float64), nan=np.inf)
    history = [least.min()]
    for _ in range(iterations):
        followed = (np.arange(crows) + random.integers(1, crows, crows)) % crows
        flown = positions + random.random((crows, 1)) * flight * (memories[followed] - positions)
        flown = np.where(random.random((crows, 1)) < awareness, random.uniform(low, high, positions.shape), flown)
        moved = np.flatnonzero(((flown >= low) & (flown <= high)).all(axis=1))
        positions[moved] = flown[moved]
        costs = np.full(crows, np.inf)
        costs[moved] = cost(positions[moved], least[moved])
        better = costs < least
        memories[better], least[better] = positions[better], costs[better]
        history.append(least.min())
    return Search(memories[least.argmin()], np.array(history))
