import numpy as np
import pytest

from seedcube import SeedcubeError, SeedSet
from seedcube.spectra.repeats import average_repeats


def scans(grains, labels="aaabb"):
    values = np.arange(10).reshape(5, 2)
    return SeedSet.from_arrays(values, list(labels), groups=["s1", "s2", "s2", "s3", "s4"]).with_columns(Grain=grains)


def test_repeats_become_their_mean_and_their_scans_one_group():
    seeds = average_repeats(scans(["1", "1", "2", "", ""]), "grain")
    assert seeds.spectra.tolist() == [[1, 2], [4, 5], [6, 7], [8, 9]]
    assert seeds.groups.tolist() == ["s1", "s1", "s3", "s4"]


def test_grains_numbered_within_each_class_are_not_mixed():
    seeds = scans(["1", "1", "2", "1", "1"])
    with pytest.raises(SeedcubeError, match=r"average=\[label,Grain\]"):
        average_repeats(seeds, "grain")
    assert average_repeats(seeds, ["label", "grain"]).labels.tolist() == ["a", "a", "b"]


def test_a_mistyped_column():
    with pytest.raises(SeedcubeError, match="Grain"):
        average_repeats(scans(list("12345")), "grian")
