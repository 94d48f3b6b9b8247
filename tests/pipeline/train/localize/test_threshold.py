import numpy as np

from reelmill.train.localize.threshold import best_threshold


def test_it_parts_hits_from_repeats_and_wrong_classes():
    segments = np.array([[0, 0, 10], [1, 20, 30]])
    proposals = np.array([[0, 0, 10, 0.9], [1, 21, 30, 0.7], [0, 1, 10, 0.55], [0, 20, 30, 0.6]])
    assert 0.6 < best_threshold([proposals], [segments]) <= 0.7
