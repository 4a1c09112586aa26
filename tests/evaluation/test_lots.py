import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from seedcube.evaluation.lots import assess_purity, effective_confusion, exact_interval, scan_correlation

FLAWLESS = np.eye(2) * 1e7


def lot(*counts):
    return np.repeat(np.arange(len(counts)), counts)


@given(st.integers(1, 5000), st.floats(0, 1))
def test_the_exact_interval_is_scipys(seeds, share):
    hits = round(share * seeds)
    assert exact_interval(hits, seeds) == pytest.approx(tuple(binomtest(hits, seeds).proportion_ci()), abs=1e-8)


@pytest.mark.parametrize("counts", [(400, 0), (384, 16), (30, 70), (0, 50)])
def test_a_flawless_model_leaves_the_exact_interval(counts):
    purity = assess_purity(lot(*counts), 0, FLAWLESS)
    assert purity.purity == pytest.approx(counts[0] / sum(counts))
    assert purity.interval == pytest.approx(exact_interval(counts[0], sum(counts)), abs=0.003)


def test_known_errors_are_corrected_as_by_rogan_and_gladen():
    purity = assess_purity(lot(7600, 2400), 0, [[9000, 1000], [2000, 8000]])
    assert purity.purity == pytest.approx((0.76 - 0.2) / (0.9 - 0.2))
    assert purity.counted_interval[1] < purity.interval[0] < 0.8 < purity.interval[1] < 0.83


@pytest.mark.parametrize(("accuracy", "held_out", "truth"), [(0.85, 40, 0.9), (0.97, 300, 0.96), (0.9, 100, 1)])
def test_the_interval_covers_the_truth(accuracy, held_out, truth):
    random, rates = np.random.default_rng(0), np.array([[accuracy, 1 - accuracy], [1 - accuracy, accuracy]])
    covered = []
    for _ in range(70):
        called = random.choice(2, 400, p=np.array([truth, 1 - truth]) @ rates)
        purity = assess_purity(called, 0, random.multinomial(held_out, rates), unknown=random.random(400) < 0.05)
        covered.append(purity.interval[0] <= truth <= purity.interval[1])
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize(("counts", "verdict"), [((398, 2), "pass"), ((360, 40), "fail"), ((98, 2), "undecided")])
def test_a_verdict_needs_the_whole_interval(counts, verdict):
    assert assess_purity(lot(*counts), 0, FLAWLESS, 0.96).verdict == verdict


def test_the_number_of_further_seeds_settles_a_lot_of_the_same_purity():
    # 0.96 ** 91 is the first power below 2.5%.
    assert assess_purity(lot(40, 0), 0, FLAWLESS, 0.96).more_seeds in (51, 52, 53)
    assert assess_purity(lot(96, 4), 0, FLAWLESS, 0.96).more_seeds is None


def test_false_alarms_do_not_fail_a_pure_lot_but_many_unknown_seeds_stop_a_pass():
    usual, many = (np.arange(400) < count for count in (20, 120))
    assert assess_purity(lot(400), 0, FLAWLESS, 0.96, unknown=usual).verdict == "pass"
    doubted = assess_purity(lot(400), 0, FLAWLESS, 0.96, unknown=many)
    assert (doubted.verdict, doubted.more_seeds) == ("undecided", None)
    assert doubted.purity == pytest.approx(0.735, abs=0.005)


def test_no_correction_turns_stones_into_the_variety():
    stones = np.arange(400) < 40
    purity = assess_purity(lot(400), 0, [[16, 4], [0, 20]], 0.96, unknown=stones, foreign=stones)
    assert (purity.verdict, purity.accepted) == ("fail", 360)
    assert (purity.purity, purity.interval) == (0.9, purity.counted_interval)


def test_a_model_that_guesses_settles_nothing():
    assert assess_purity(lot(500, 500), 0, [[10, 10], [10, 10]], 0.96).interval == pytest.approx((0, 1), abs=0.005)


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(1, 200), st.sampled_from([0, 0.1, 1]))
def test_any_lot_gets_an_ordered_interval(seed, seeds, strange):
    random = np.random.default_rng(seed)
    confusion, unknown = random.integers(0, 3, (3, 3)) * random.integers(0, 30, (3, 1)), random.random(seeds) < strange
    foreign = unknown & (random.random(seeds) < 2 * random.random())
    purity = assess_purity(random.integers(0, 3, seeds), 0, confusion, unknown=unknown, foreign=foreign)
    assert 0 <= purity.interval[0] <= purity.purity <= purity.interval[1] <= 1


def held_out(correlation, random, scans=200):
    """Each scan's accuracy is drawn from a beta distribution, whose intraclass correlation is 1 / (a + b + 1)."""
    size = 1 / correlation - 1
    right = random.random((scans, 50)) < random.beta(0.85 * size, 0.15 * size, (scans, 1))
    scan = np.repeat(np.arange(scans), 50)
    return pd.DataFrame({"label": scan % 2, "predicted": (scan + ~right.ravel()) % 2, "group": scan.astype(str)})


@pytest.mark.parametrize("correlation", [1e-6, 0.05, 0.2])
def test_scan_correlation_finds_that_of_a_beta_binomial(correlation):
    found = scan_correlation(held_out(correlation, np.random.default_rng(0)))
    assert 0.85 * correlation - 1e-6 <= found <= 1.45 * correlation + 0.01


def test_scan_correlation_needs_several_scans_of_several_seeds():
    rows = held_out(0.2, np.random.default_rng(0))
    for few in (rows[:100], rows[::50], rows.assign(group=""), rows.assign(predicted=rows["label"])):
        assert scan_correlation(few) == 0


def test_a_lot_that_drifts_as_a_whole_is_still_covered():
    random = np.random.default_rng(1)
    rows = held_out(0.05, random, 40)
    evaluation = {"interval": (0.82, 0.88), "scan_correlation": scan_correlation(rows)}
    confusion, covered = effective_confusion(pd.crosstab(rows["label"], rows["predicted"]), evaluation), []
    for accuracy in random.beta(0.85 * 19, 0.15 * 19, 60):
        called = (random.random(2000) > 0.8) ^ (random.random(2000) > accuracy)
        low, high = assess_purity(called.astype(int), 0, confusion).interval
        covered.append(low <= 0.8 <= high)
    assert np.mean(covered) >= 0.93
