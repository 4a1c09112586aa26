import numpy as np
import pytest
from scipy.optimize import rosen

from seedcube.swarm.crows import crow_search
from seedcube.swarm.particles import particle_swarm


def crows(cost, *limits, **options):
    return crow_search(lambda positions, _: cost(positions), *limits, **options)


def himmelblau(points):
    x, y = points.T
    return (x**2 + y - 11) ** 2 + (x + y**2 - 7) ** 2


def rastrigin(points):
    return (points**2 + 10 - 10 * np.cos(2 * np.pi * points)).sum(axis=1)


@pytest.fixture(params=[particle_swarm, crows])
def search(request):
    return request.param


@pytest.mark.parametrize(
    ("cost", "low", "optimum"),
    [(himmelblau, 0, (3, 2)), (rastrigin, -4, (0, 0)), (lambda points: rosen(points.T), -2, (1, 1))],
)
def test_finds_known_optima(search, cost, low, optimum):
    for seed in range(3):
        found = search(cost, [low, low], [5, 5], iterations=600, seed=seed)
        assert found.position == pytest.approx(optimum, abs=0.02)
        assert found.cost == cost(found.position[None])[0]
        assert (np.diff(found.history) <= 0).all()


def test_stays_in_bounds_and_passes_over_costs_that_are_no_numbers(search):
    def cost(points):
        assert ((points >= 1) & (points <= 2)).all()
        return np.where(points[:, 0] > 1.5, np.nan, points.sum(axis=1))

    assert search(cost, [1, 1], [2, 2]).position == pytest.approx([1, 1], abs=0.02)


def test_a_seed_repeats_the_search(search):
    first, again, other = (search(rastrigin, [-5] * 4, [5] * 4, iterations=5, seed=seed).cost for seed in (0, 0, 1))
    assert first == again != other


def test_giving_up_at_the_bar_changes_no_flight():
    lazy = crow_search(lambda points, bars: np.minimum(rastrigin(points), bars), [-5, -5], [5, 5])
    assert np.array_equal(lazy.history, crows(rastrigin, [-5, -5], [5, 5]).history)
