from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill.train.localize.pseudo_segments import TINY, from_classes, from_points


def test_each_of_a_videos_classes_gets_its_main_stretches():
    scores = np.zeros((20, 3))
    scores[2:10, 0] = 0.9
    scores[12, 0] = 0.9
    # It would lose to the third class, which the video lacks.
    scores[15:18, 1:] = 0.2, 0.7
    scores[10:12, 1] = 0.25
    assert from_classes(scores, np.array([0, 1]), rows_add_up=True).tolist() == [[0, 2, 10], [1, 15, 18]]


@given(st.integers(0, 999), st.integers(0, 1))
def test_two_points_grow_to_the_likeliest_of_all_boundaries(seed, second):
    shares = np.random.default_rng(seed).dirichlet(np.ones(3), 9)
    logs = np.log(shares + TINY)

    def likelihood(end, start):
        return logs[:end, 0].sum() + logs[end:start, 2].sum() + logs[start:, second].sum()

    found = from_points(shares[:, :2], np.array([[0, 0.5, 0.5], [second, 8.5, 8.5]]), classes_compete=True).astype(int)
    best = max(likelihood(*pair) for pair in combinations_with_replacement(range(1, 9), 2))
    assert likelihood(found[0, 2], found[1, 1]) == pytest.approx(best, abs=1e-3)


def test_an_action_grows_past_the_point_of_one_that_it_may_overlap():
    scores = np.full((12, 2), 0.1)
    scores[1:11, 0] = 0.9
    scores[4:7, 1] = 0.9
    points = np.array([[0, 2.5, 2.5], [1, 5.5, 5.5]])
    assert from_points(scores, points, classes_compete=False).tolist() == [[0, 1, 11], [1, 4, 7]]
