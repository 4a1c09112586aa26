"""Particle swarm optimisation (Kennedy and Eberhart 1995), with inertia that falls linearly."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from seedcube.swarm.search import Search, Vector


def particle_swarm(
    cost: Callable[[Vector], ArrayLike],
    low: ArrayLike,
    high: ArrayLike,
    *,
    particles: int = 30,
    iterations: int = 50,
    c1: float = 2.0,
    c2: float = 2.0,
    inertia: tuple[float, float] = (0.8, 0.4),
    speed: ArrayLike = 1.0,
    seed: int = 0,
) -> Search:
    """Minimise `cost`, which judges all (particles, dimensions) positions at once, between `low` and `high`."""
    random = np.random.default_rng(seed)
    low, high, speed = (np.asarray(limit, np.float64) for limit in (low, high, speed))
    shape = (particles, low.size)
    positions, velocities = random.uniform(low, high, shape), random.uniform(-speed, speed, shape)
    memories, least = positions.copy(), np.nan_to_num(np.array(cost(positions), np.float64), nan=np.inf)
    history = [least.min()]
    for weight in np.linspace(*inertia, iterations):
        own, social = random.random((2, *shape))
        velocities *= weight
        velocities += c1 * own * (memories - positions) + c2 * social * (memories[least.argmin()] - positions)
        velocities.clip(-speed, speed, out=velocities)
        positions = (positions + velocities).clip(low, high)
        costs = np.asarray(cost(positions))
        better = costs < least
        memories[better], least[better] = positions[better], costs[better]
        history.append(least.min())
    return Search(memories[least.argmin()], np.array(history))
