import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seedcube.seeds.numbering import number_seeds


def lay(cells, pitch=(40, 40), degrees=0, jitter=0, seed=0):
    rng = np.random.default_rng(seed)
    angle = np.radians(degrees)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (cells * np.array(pitch) + rng.uniform(-jitter, jitter, cells.shape)) @ turn + 500


def grid(rows, columns):
    return np.argwhere(np.ones((rows, columns))) + 1


def assert_numbered(cells, centres):
    shuffle = np.random.default_rng(0).permutation(len(cells))
    order, rows, columns = number_seeds(centres[shuffle], 20)
    assert shuffle[order].tolist() == list(range(len(cells)))
    assert np.column_stack([rows, columns]).tolist() == cells.tolist()


@given(
    st.integers(1, 12),
    st.integers(1, 12),
    st.floats(-8, 8),
    st.sampled_from([(40, 40), (70, 40), (40, 90)]),
    st.integers(0, 99),
)
def test_tilted_and_jittered_grids(rows, columns, degrees, pitch, seed):
    cells = grid(rows, columns)
    assert_numbered(cells, lay(cells, pitch, degrees, 5, seed))


@given(st.integers(0, 999), st.floats(-6, 6))
def test_missing_seeds_keep_their_places(seed, degrees):
    cells = grid(6, 10)
    cells = cells[np.random.default_rng(seed).permutation(60) >= 14]
    assert_numbered(cells - cells.min(0) + 1, lay(cells, (40, 40), degrees, 5, seed))


def test_an_empty_row_and_column_keep_their_numbers():
    cells = grid(5, 6)
    cells = cells[(cells[:, 0] != 3) & (cells[:, 1] != 2)]
    assert_numbered(cells, lay(cells, degrees=3, jitter=3))


def test_an_aisle_is_no_empty_column():
    cells = grid(4, 6)
    assert_numbered(cells, lay(cells) + np.outer(cells[:, 1] > 3, (0, 18)))


def test_a_sheared_scan():
    cells = grid(10, 5)
    assert_numbered(cells, lay(cells) @ np.array([[1, 0.15], [0, 1]]))


def test_a_stray_seed_has_no_place_and_moves_no_other():
    cells = grid(5, 6)
    order, rows, columns = number_seeds(lay(np.vstack([cells, [2.5, 3.5]]), jitter=2), 20)
    assert np.column_stack([rows, columns])[np.argsort(order)].tolist() == [*cells.tolist(), [0, 0]]


def test_rows_of_unequal_spacing_are_read_row_by_row():
    centres = np.array(
        [(50 * row + 0.04 * x, x) for row, count in enumerate([9, 12, 7, 11]) for x in np.linspace(0, 400, count)]
    )
    assert number_seeds(centres, 12)[0].tolist() == list(range(len(centres)))


@pytest.mark.parametrize("seed", range(5))
def test_scattered_seeds_are_on_no_grid_and_read_from_the_top(seed):
    centres = np.random.default_rng(seed).uniform(0, 400, (50, 2))
    order, rows, columns = number_seeds(centres, 20)
    assert not rows.any() and not columns.any()
    assert sorted(order) == list(range(50)) and np.diff(centres[order, 0]).min() > -20
