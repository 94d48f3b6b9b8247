import numpy as np
import pytest

from reelmill.utils.skeletons import third_value


def joints(xy_range, third_range):
    random = np.random.default_rng(0)
    return np.concatenate([random.uniform(*xy_range, (50, 17, 2)), random.uniform(*third_range, (50, 17, 1))], axis=-1)


@pytest.mark.parametrize(
    ("xy_range", "third_range", "expected"),
    [
        ((100, 600), (0.3, 1), "score"),
        ((100, 600), (-0.01, 1.1), "score"),
        ((-1, 1), (2, 4), "depth"),
        ((-1, 1), (-1, 1), "depth"),
        ((0, 1), (0, 1), None),
        ((0, 1), (30, 100), None),
        ((0, 96), (30, 100), None),
    ],
)
def test_the_ranges_tell_what_a_third_value_is(xy_range, third_range, expected):
    assert third_value(joints(xy_range, third_range)) == expected


def test_a_joint_that_was_not_found_does_not_make_scores_depths():
    values = joints((100, 600), (0.3, 1))
    values[0, 0] = -1
    assert third_value(values) == "score"
