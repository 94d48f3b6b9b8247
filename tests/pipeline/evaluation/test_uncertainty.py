import numpy as np
import pytest
from scipy import stats

from reelmill.evaluation.uncertainty import accuracy_interval, interval, paired_p_value


def mean_interval(by_group):
    return interval(lambda counts: counts @ by_group / counts.sum(), len(by_group))


def test_many_groups_give_the_binomial_interval():
    expected = stats.binomtest(700, 1000).proportion_ci()
    assert mean_interval(100.0 * (np.arange(1000) < 700)) == pytest.approx(100 * np.array(expected), abs=0.3)


@pytest.mark.parametrize("groups", [2, 4, 8])
def test_the_interval_of_few_groups_holds_the_truth_nearly_as_often_as_it_says(groups):
    random = np.random.default_rng(0)
    intervals = np.array([mean_interval(random.normal(70, 8, groups)) for _ in range(300)])
    assert 0.91 < np.mean((intervals[:, 0] < 70) & (intervals[:, 1] > 70)) < 0.98


def test_no_mistake_in_twelve_samples_is_no_certainty():
    assert accuracy_interval(np.full(6, 2), np.full(6, 2), 12) == [75.75, 100]


def test_one_group_says_nothing():
    assert mean_interval(np.array([80.0])) == [0, 100]


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (1, 0), (5, 0), (6, 0), (9, 2), (3, 8), (60, 40)])
def test_for_single_samples_the_paired_test_is_mcnemars(wins, losses):
    gains = np.array([1.0] * wins + [-1] * losses + [0] * 20) / 7
    expected = stats.binomtest(wins, wins + losses).pvalue if wins else 1
    assert paired_p_value(gains) == pytest.approx(expected, abs=0.008)
