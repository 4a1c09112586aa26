from dataclasses import replace

import numpy as np
import pytest

from seedcube.evaluation.confounding import background_test, coincidences
from seedcube.evaluation.splits import plan_splits


def found(seeds):
    tests = [split.test for split in plan_splits(seeds).splits]
    return {each.factor: each.straddles for each in coincidences(seeds, tests)}


def test_held_out_scans_allow_for_a_class_a_scan(make_seeds):
    assert found(make_seeds()) == {"scan": False}


def test_one_scan_a_class_is_a_coincidence_that_the_test_shares(make_seeds):
    assert found(make_seeds(scans=1)) == {"scan": True}


@pytest.mark.parametrize(("name", "factor"), [("2024-03-0{}_{}", "day"), ("lamp{}/{}", "folder")])
def test_a_day_or_folder_is_read_from_the_scans_names(make_seeds, name, factor):
    seeds = make_seeds()
    assert found(seeds.with_columns(scan=[name.format(int(scan[1]) + 1, scan) for scan in seeds.groups]))[factor]


def test_a_column_of_days_counts_only_where_it_follows_the_class(make_seeds):
    seeds = make_seeds()
    assert found(seeds.with_columns(Day=np.char.add("after ", seeds.labels)))["Day"]
    assert "Day" not in found(seeds.with_columns(Day=seeds.table["scan"].str[-1]))


def test_a_ground_that_follows_the_class_is_caught(make_seeds):
    result = background_test(replace(make_seeds(), background=make_seeds(signal=8, seed=1).spectra))
    assert result.predicts_class
    assert result.accuracy > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_a_ground_that_only_follows_the_scan_raises_no_alarm(make_seeds, seed):
    ground = make_seeds(signal=0, drift=5, seed=seed).spectra
    assert not background_test(replace(make_seeds(), background=ground)).predicts_class


def test_a_folder_for_each_scan_is_not_said_again(make_seeds):
    seeds = make_seeds()
    assert found(seeds.with_columns(folder="in " + seeds.table["scan"])) == {"scan": False}
