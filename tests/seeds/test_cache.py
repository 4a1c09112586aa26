import os
import time

import numpy as np
import pytest

from seedcube import load_seeds
from seedcube.seeds import batch
from seedcube.simulate.trays import write_lot

SMALL = {"lines": 70, "samples": 96, "bands": 16}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEEDCUBE_CACHE", str(tmp_path / "cache"))
    write_lot(tmp_path / "lot", [6], **SMALL)
    load_seeds(tmp_path / "lot")
    return tmp_path / "cache" / "extractions"


def test_an_unchanged_scan_is_not_read_again(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "open_scan", None)
    assert len(load_seeds(tmp_path / "lot")) == 6


def test_a_damaged_entry_is_made_again(cache, tmp_path):
    before = next(load_seeds(tmp_path / "lot").patches()).values
    for path in cache.iterdir():
        os.truncate(path, 10)
        np.testing.assert_array_equal(next(load_seeds(tmp_path / "lot").patches()).values, before)


def test_replaced_and_old_entries_are_removed(cache, tmp_path):
    for name, days in (("old-1.pixels", 40), ("recent-1.pixels", 2)):
        (cache / name).touch()
        os.utime(cache / name, (time.time() - days * 86_400,) * 2)
    write_lot(tmp_path / "lot", [5], **SMALL)
    assert len(load_seeds(tmp_path / "lot")) == 5
    assert len(list(cache.iterdir())) == 3
    assert (cache / "recent-1.pixels").exists()
