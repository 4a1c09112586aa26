from types import SimpleNamespace

import numpy as np
import pytest
from spectral.io import envi

from seedcube import load_seeds
from seedcube.simulate.camera import capture
from seedcube.simulate.scenes import make_tray


@pytest.fixture(scope="session")
def tray():
    """Six simulated seeds: reflectance, raw, white and dark, each (lines, samples, bands), and the truth."""
    reflectance, truth = make_tray([6], lines=70, samples=96, bands=24)
    raw, white, dark = capture(reflectance, np.random.default_rng(0))
    for array in (reflectance, raw, white, dark):
        array.flags.writeable = False
    return SimpleNamespace(reflectance=reflectance, raw=raw, white=white, dark=dark, truth=truth)


@pytest.fixture
def save(tmp_path, tray):
    """Write an ENVI cube through SPy, under tmp_path; returns its header."""

    def write(name, values, ext=".raw", interleave="bil", byteorder=0, **fields):
        header = tmp_path / f"{name}.hdr"
        header.parent.mkdir(parents=True, exist_ok=True)
        metadata = {"wavelength": list(tray.truth.wavelengths), **{k.replace("_", " "): v for k, v in fields.items()}}
        metadata = {key: value for key, value in metadata.items() if value is not None}
        envi.save_image(
            str(header), values, ext=ext, interleave=interleave, byteorder=byteorder, metadata=metadata, force=True
        )
        return header

    return write


@pytest.fixture
def save_raw(save, tray):
    """Write the raw tray with `white` and `dark` beside it; any of the three can be replaced, or None."""

    def write(**changed):
        for name, values in ({"scan": tray.raw, "white": tray.white, "dark": tray.dark} | changed).items():
            if values is not None:
                save(name, values)

    return write


@pytest.fixture
def read(tmp_path, tray):
    """Load tmp_path, and check that it gives the tray's true spectra."""

    def load(data=tmp_path, within=0.01, **options):
        seeds = load_seeds(data, **options)
        assert len(seeds) == 6 * len(seeds.trays)
        nearest = np.linalg.norm(seeds.table[["y", "x"]].to_numpy()[:, None] - tray.truth.centres, axis=2).argmin(1)
        error = np.abs(seeds.spectra - tray.truth.spectra[nearest])[:, seeds.usable]
        assert seeds.usable.mean() > 0.7
        assert error.max() < within
        return seeds

    return load
