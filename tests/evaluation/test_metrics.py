import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from seedcube.evaluation.metrics import accuracy_interval, score


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abce")), min_size=2, max_size=60))
def test_scores_equal_scikit_learns(pairs):
    true, guess = map(list, zip(*pairs, strict=True))
    ours = score(true, guess)
    theirs = metrics.precision_recall_fscore_support(true, guess, average="macro", zero_division=0)[:3]
    assert [ours["precision"], ours["recall"], ours["f1"]] == pytest.approx(theirs)
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(true, guess))
    assert ours["kappa"] == pytest.approx(np.nan_to_num(metrics.cohen_kappa_score(true, guess)))
    assert ours["confusion"] == metrics.confusion_matrix(true, guess).tolist()


@pytest.mark.parametrize("hits", [0, 37, 190, 200])
def test_independent_seeds_get_the_exact_binomial_interval(hits):
    exact = binomtest(hits, 200).proportion_ci()
    assert accuracy_interval(np.arange(200) < hits, np.arange(200)) == pytest.approx(tuple(exact), abs=1e-3)


def test_one_scan_gives_no_interval():
    assert accuracy_interval(np.arange(50) < 45, np.zeros(50)) is None


@pytest.mark.parametrize("scans", [3, 10])
def test_the_interval_covers_the_accuracy_on_new_scans(scans):
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(scans), 50)
    intervals = [accuracy_interval(rng.random(len(units)) < rng.beta(8, 2, scans)[units], units) for _ in range(400)]
    assert np.mean([low <= 0.8 <= high for low, high in intervals]) >= 0.93
