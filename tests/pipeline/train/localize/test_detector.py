import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reelmill.train.localize.candidates import candidate_spans
from reelmill.train.localize.detector import describe_actions, segment_labels


@given(st.floats(0, 15), st.floats(0, 4), st.floats(0.8, 1.2))
def test_an_action_has_a_row_however_short_it_is(start, length, step):
    moments = (np.arange(-1, 30) + 0.5) * step
    labels = segment_labels(np.array([[1, start, start + length]]), moments, step * 1.001, 2)
    assert not labels[..., 0].any()
    inside = labels[:, 0, 1] > 0
    assert inside.any()
    middles = moments[inside] + np.diff(labels[inside, :, 1])[:, 0] * step * 1.001 / 2
    assert np.allclose(middles, start + length / 2, atol=1e-4)


def test_sloppy_ends_are_no_overlap_but_an_action_within_another_is():
    sloppy = np.array([[0, 0, 21], [1, 20, 40.0]])
    within = np.array([[0, 0, 40], [1, 20, 25.0]])
    assert describe_actions([sloppy], 2, None).classes_compete
    assert not describe_actions([within], 2, None).classes_compete
    assert describe_actions([within], 2, False).classes_compete


def test_actions_with_no_gap_between_them_are_candidates_each():
    segments = np.array([[0, 2, 9], [0, 9, 20.0]])
    distances = segment_labels(segments, np.arange(24) + 0.5, 1, 1)[..., 0]
    spans = candidate_spans((distances[:, 0] > 0) * 0.9, distances).tolist()
    assert [2, 9] in spans
    assert [9, 20] in spans
