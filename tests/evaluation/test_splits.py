from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seedcube.errors import SeedcubeError
from seedcube.evaluation.splits import NOT_NEW_SCANS, inner_folds, kennard_stone, plan_splits, sample_rows
from seedcube.seeds.seedset import SeedSet


@given(st.integers(2, 4), st.integers(2, 6), st.sampled_from([None, 2, 5]), st.integers(0, 99))
def test_no_scan_straddles_and_every_class_is_learned_and_tested(make_seeds, classes, scans, folds, seed):
    seeds = make_seeds(classes=classes, scans=scans, seeds=3)
    plan = plan_splits(seeds, folds=folds, seed=seed)
    assert plan.kind == "group"
    for train, test in plan.splits:
        assert not set(seeds.groups[train]) & set(seeds.groups[test])
        assert len(set(seeds.labels[train])) == classes
        assert sorted([*train, *test]) == list(range(len(seeds)))
    tested = np.concatenate([split.test for split in plan.splits])
    assert len(set(seeds.labels[tested])) == classes
    assert len(set(tested)) == len(tested) == (len(seeds) if folds else len(tested))


def test_trays_of_mixed_classes_are_held_out_whole(make_seeds):
    seeds = make_seeds()
    seeds = seeds.with_columns(group=seeds.table["scan"].str[-1])
    (train, test), *_ = plan_splits(seeds).splits
    assert (len(set(seeds.groups[train])), len(set(seeds.groups[test]))) == (3, 1)


def test_one_scan_a_class_is_split_by_seed_and_says_so(make_seeds):
    plan = plan_splits(make_seeds(scans=1))
    assert plan.kind == "random"
    assert plan.notes[0].startswith(NOT_NEW_SCANS)


@pytest.mark.parametrize("options", [{"kind": "group"}, {"named_group": True}])
def test_groups_that_were_asked_for_are_never_dropped(make_seeds, options):
    with pytest.raises(SeedcubeError, match="cannot be held out"):
        plan_splits(make_seeds(scans=1), **options)


def test_a_class_with_one_scan_is_learned_but_not_tested(make_seeds):
    seeds = make_seeds()
    seeds = seeds[(seeds.labels != "v2") | (seeds.groups == "v2_0")]
    plan = plan_splits(seeds, folds=4)
    assert all("v2" not in seeds.labels[test] for _, test in plan.splits)
    assert "Not tested, for want of another scan to hold out: v2." in plan.notes


@pytest.mark.parametrize("kind", ["auto", "random", "kennard_stone"])
def test_copies_never_straddle(make_seeds, kind):
    original = make_seeds()
    twice = original[np.tile(np.arange(len(original)), 2)]
    seeds = twice.with_columns(group=np.concatenate([original.groups, np.char.add(original.groups, " copy")]))
    (train, test), *_ = plan_splits(seeds, kind).splits
    assert not set(train % len(original)) & set(test % len(original))


def test_a_class_too_small_to_split_is_named(make_seeds):
    seeds = make_seeds()
    with pytest.raises(SeedcubeError, match=r"V0 \(2\)"):
        plan_splits(seeds.with_columns(label=["V0", "V0", *seeds.labels[2:]]))


def test_a_class_of_copies_of_one_seed_is_too_small(make_seeds):
    seeds = make_seeds()
    with pytest.raises(SeedcubeError, match=r"v0 \(1\)"):
        plan_splits(replace(seeds, spectra=np.where(seeds.labels[:, None] == "v0", np.float32(1), seeds.spectra)))


def test_kennard_stone_takes_the_ends_and_then_the_gaps():
    points = np.array([[4.0], [0.0], [9.0], [10.0], [1.0], [6.5]])
    assert kennard_stone(points, 4).tolist() == [1, 3, 0, 5]


def test_kennard_stone_keeps_its_ratio_in_each_class():
    seeds = SeedSet.from_arrays(np.random.default_rng(0).random((90, 4)), ["a"] * 60 + ["b"] * 30)
    test = plan_splits(seeds, "kennard_stone", test_size=1 / 3).splits[0].test
    assert np.unique(seeds.labels[test], return_counts=True)[1].tolist() == [20, 10]


def test_inner_folds_keep_scans_whole_but_for_a_class_that_has_one():
    labels, groups = np.repeat(list("aaab"), 6), np.repeat(list("1234"), 6)
    for train, test in inner_folds(labels, groups, 3):
        assert set(groups[train]) & set(groups[test]) == {"4"}


def test_a_sample_keeps_a_rare_class():
    labels = np.repeat(["common", "rare"], [10_000, 10])
    assert np.unique(labels[sample_rows(labels, 100)], return_counts=True)[1].tolist() == [99, 10]
