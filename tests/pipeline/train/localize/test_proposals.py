import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reelmill.evaluation.segments import temporal_iou
from reelmill.train.localize.proposals import (
    NMS_SPREAD,
    best_of,
    contrasts,
    outer_inner,
    overlaps_between,
    runs_above,
    soft_nms,
    threshold_spans,
)


def propose(activation, video_score):
    spans = threshold_spans(activation)
    return best_of(spans, contrasts(activation, spans, video_score), len(activation))


def test_no_activation_gives_no_proposal():
    assert propose(np.zeros(5), 0.0).shape == (0, 3)


def test_a_long_recording_loses_no_action():
    activation = np.tile([0.05] * 6 + [0.9] * 4, 700)
    sure = [row for row in propose(activation, 1.0) if row[2] > 0.6]
    assert {int(start // 10) for start, _, _ in sure} == set(range(700))


@given(st.integers(1, 40), st.integers(0, 999))
def test_soft_nms_equals_the_plain_loop(count, seed):
    random = np.random.default_rng(seed)
    starts = random.integers(0, 30, count)
    spans = np.column_stack([starts, starts + random.integers(1, 15, count)])
    scores = random.uniform(size=count)
    left = dict(enumerate(scores))
    expected = {}
    dampings = np.exp(-(temporal_iou(spans, spans) ** 2) / NMS_SPREAD)
    while left:
        best = max(left, key=left.get)
        expected[best] = left.pop(best)
        left = {row: score * dampings[best, row] for row, score in left.items()}
    kept, final = soft_nms(spans, scores)
    assert kept == list(expected)
    assert np.allclose(final, list(expected.values()))


def test_proposals_worked_example():
    signal = np.array([0, 0.2, 1, 1, 0.6, 0.6, 0, 0.8])
    runs = runs_above(signal, np.array([0.5, 0.9]))
    assert runs.tolist() == [[2, 4], [2, 6], [7, 8]]
    assert np.allclose(outer_inner(signal, runs), [1 - 0.4, 0.8 - 0.1, 0.8])
    kept, scores = soft_nms(runs, np.array([0.6, 0.7, 0.8]))
    assert kept == [2, 1, 0]
    assert np.allclose(scores, [0.8, 0.7, 0.6 * np.exp(-0.25 / 0.3)])
    assert np.allclose(propose(np.repeat([0.0, 1, 0], 10), 1)[0, :2], [10, 20], atol=0.5)
    assert propose(np.full(7, 0.9), 1)[0, :2].tolist() == [0, 7]


@given(st.integers(0, 12), st.integers(0, 12), st.integers(0, 999))
def test_the_overlapping_pairs_are_those_of_the_whole_table(count, others, seed):
    spans = np.random.default_rng(seed).integers(0, 9, (count + others, 2)).cumsum(axis=1)
    table = np.zeros((count, others))
    firsts, seconds, overlaps = overlaps_between(spans[:count], spans[count:])
    table[firsts, seconds] = overlaps
    assert np.allclose(table, temporal_iou(spans[:count], spans[count:]))
