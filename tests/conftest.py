import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from seedcube.seeds.seedset import SeedSet

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEEDCUBE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's measurements, which is not part of the project."""
    if not os.environ.get("SEEDCUBE_DATA"):
        pytest.skip("SEEDCUBE_DATA is not set")
    return Path(os.environ["SEEDCUBE_DATA"]).resolve()


@pytest.fixture(scope="session")
def command():
    """Run `seedcube ...` as a process of its own."""

    def run(*words, **options):
        line = [sys.executable, "-m", "seedcube", *map(str, words)]
        return subprocess.run(line, capture_output=True, text=True, timeout=600, **options)

    return run


@pytest.fixture
def browser():
    """Headless Chromium, through Playwright."""
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield chromium
        chromium.close()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA card")


def drifting_spectra(classes=3, scans=4, seeds=12, bands=20, signal=2.0, drift=0.3, seed=0):
    """A table of spectra in which each class has a band of its own, and each scan an offset of its own."""
    rng = np.random.default_rng(seed)
    variety, scan, _ = np.indices((classes, scans, seeds)).reshape(3, -1)
    offsets = rng.normal(0, drift, (classes, scans, bands))[variety, scan]
    spectra = 0.5 + 0.01 * (rng.normal(size=(len(scan), bands)) + offsets + signal * np.eye(bands)[2 * variety])
    names = {"variety": [f"v{v}" for v in variety], "scan": [f"v{v}_{s}" for v, s in zip(variety, scan, strict=True)]}
    return pd.DataFrame(names).join(pd.DataFrame(spectra.round(6), columns=np.arange(bands) * 10 + 800))


@pytest.fixture(scope="session")
def make_table():
    return drifting_spectra


@pytest.fixture(scope="session")
def make_seeds():
    def make(**options):
        table = drifting_spectra(**options)
        return SeedSet.from_arrays(table.iloc[:, 2:], table["variety"], table.columns[2:], table["scan"])

    return make


@pytest.fixture(scope="session")
def spectra_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "spectra.csv"
    drifting_spectra(signal=4).to_csv(path, index=False)
    return path
