from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spectral.io import envi

from seedcube import SeedcubeError, SeedSet, extract, load_seeds
from seedcube.seeds.resampling import Interpolation, concatenate, resample

GRID = np.linspace(400, 1000, 61)


def curve(wavelengths):
    return 0.5 + 0.2 * np.sin(np.asarray(wavelengths) / 150)


def write(path, wavelengths):
    disc = np.hypot(*np.mgrid[-15:15, -15:15])[..., None] < 8
    values = np.where(disc, curve(wavelengths), 0.05).astype(np.float32)
    path.parent.mkdir(exist_ok=True)
    envi.save_image(str(path), values, metadata={"wavelength": list(wavelengths)})


@given(st.integers(0, 1000), st.integers(2, 40))
def test_interpolation_agrees_with_numpy(seed, bands):
    rng = np.random.default_rng(seed)
    old = 400 + np.cumsum(rng.uniform(2, 6, bands))
    new, values = np.sort(rng.uniform(old[0], old[-1], 9)), rng.random(bands).astype(np.float32)
    np.testing.assert_allclose(Interpolation.between(old, new)(values), np.interp(new, old, values), atol=0.011)


def test_scans_on_other_grids_are_brought_onto_the_usual_one(tmp_path):
    for name, grid in {"a": GRID, "b": GRID, "c": np.linspace(1103, 443, 90)}.items():
        write(tmp_path / "scans" / f"{name}.hdr", grid)
    for seeds in (load_seeds(tmp_path / "scans"), extract(tmp_path / "scans", out=tmp_path / "out").seeds):
        np.testing.assert_array_equal(seeds.wavelengths, GRID[4:])
        np.testing.assert_allclose(seeds.spectra[:, 1:], [curve(GRID[5:])] * 3, atol=2e-4)
        for values, mask in seeds.patches([30, 2]):
            np.testing.assert_allclose(values[:, mask].mean(1), curve(seeds.wavelengths[[30, 2]]), atol=2e-4)
        assert "Resampled" in seeds.notes[0]


def test_a_scan_of_another_range_is_refused(tmp_path):
    for name, grid in {"a": GRID, "b": GRID, "c": GRID + 500}.items():
        write(tmp_path / f"{name}.hdr", grid)
    with pytest.raises(SeedcubeError, match="c has 61 bands from 900 to 1500 nm"):
        load_seeds(tmp_path)


def test_nothing_is_invented_beyond_the_range_in_a_hole_or_from_an_unusable_band():
    seeds = SeedSet.from_arrays([curve(GRID)], wavelengths=GRID)
    holed = SeedSet.from_arrays([np.delete(curve(GRID), range(20, 30))], wavelengths=np.delete(GRID, range(20, 30)))
    for data, grid, cause in (
        (seeds, GRID + 20, "1010 to 1020 nm are missing"),
        (holed, GRID, "600 to 690 nm are missing"),
        (replace(seeds, usable=GRID != 500), GRID[:-1] + 5, "495 to 505 nm are needed"),
        (SeedSet.from_arrays([curve(GRID)]), GRID, "numbered bands"),
    ):
        with pytest.raises(SeedcubeError, match=cause):
            resample(data, grid, "nm")


def test_sets_are_joined_on_the_first_grid():
    first, second = (SeedSet.from_arrays([curve(grid)], wavelengths=grid) for grid in (GRID, GRID[10:] + 2))
    with pytest.raises(SeedcubeError, match="share the ids"):
        concatenate([first, second])
    both = concatenate([first, second.with_columns(seed_id="other")])
    assert both.usable.tolist() == (GRID >= 500).tolist()
    np.testing.assert_allclose(both.spectra[:, 11:], [curve(GRID[11:])] * 2, atol=2e-4)
