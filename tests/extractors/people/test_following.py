import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelmill.streams import evenly_timed
from reelmill.windows import Slider, Window
from reelmill_extractors.people.following import InterpolatedBoxes, PacedBoxes
from reelmill_extractors.people.tracking import without_duplicates


def box(left, score=1.0, height=60):
    return [left, 10, left + 30, 10 + height, score]


def follow(boxes_by_frame, max_people=2, detect_every=1, batch=4, kind=InterpolatedBoxes):
    """Each slot's left edge in each frame, or 0. Frames are blank but for their number, so only motion can help."""
    count = len(boxes_by_frame)
    frames = np.zeros((count, 100, 400, 3), np.uint8)
    frames[:, 0, 0, 0] = range(count)
    asked = []

    def detect(frames):
        asked.extend(frame[0, 0, 0] for frame in frames)
        return [np.reshape(boxes_by_frame[frame[0, 0, 0]], (-1, 5)).astype(float) for frame in frames]

    find = kind(detect, max_people, detect_every, *[0.3] * (kind is InterpolatedBoxes))
    slider = Slider(Window() if kind is PacedBoxes else Window(2 * detect_every + 1, edges="ahead"), batch)
    batches = [*slider.push(evenly_timed(frames, 0, 25)), *slider.finish()]
    lefts = np.concatenate([find(each.windows) for each in batches])[..., 0]
    assert asked == sorted({*range(0, count, detect_every), 0 if kind is PacedBoxes else count - 1})
    return lefts


@pytest.mark.parametrize("is_hidden", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_two_people_who_cross_keep_their_slots(seed, is_hidden):
    random = np.random.default_rng(seed)
    truth = []
    boxes = []
    for step in range(60):
        truth.append((50 + 4 * step, 290 - 4 * step))
        seen = truth[-1][:1] if is_hidden and abs(truth[-1][0] - truth[-1][1]) < 25 else truth[-1]
        boxes.append(random.permutation([box(left + random.normal(), random.uniform(0.9, 1)) for left in seen]))
    lefts = follow(boxes)
    lefts = lefts if lefts[0, 0] < lefts[0, 1] else lefts[:, ::-1]
    apart = np.abs(np.diff(truth)).ravel() > 25
    assert np.abs(lefts - truth)[apart].max() < 5


def test_a_bystander_does_not_take_the_slot_of_someone_hidden():
    boxes = [[box(100), box(300, height=20), *([box(40 + 6 * t)] if not 7 < t < 13 else [])] for t in range(20)]
    assert 300 not in follow(boxes)


def test_nobody_is_zeros_and_someone_who_enters_takes_the_first_slot():
    lefts = follow([[]] * 50 + [[box(20)]] * 2 + [[]] * 3 + [[box(350)]])
    assert not lefts[:50].any()
    assert lefts[50:].tolist() == [[20, 0], [20, 0], [0, 0], [0, 0], [0, 0], [350, 0]]


@pytest.mark.parametrize("batch", [1, 7])
def test_paced_boxes_move_on_between_detections_until_they_leave(batch):
    lefts = follow([[box(303 + 5 * t)] for t in range(20)], 1, detect_every=5, batch=batch, kind=PacedBoxes)[:, 0]
    assert lefts.tolist() == [303] * 5 + [303 + 5 * t for t in range(5, 17)] + [0] * 3


@given(st.integers(1, 40), st.integers(1, 9), st.integers(1, 12))
def test_boxes_are_interpolated_whatever_the_batch(count, detect_every, batch):
    lefts = 100 + 30 * np.sin(np.arange(count) / 9)
    seen = sorted({*range(0, count, detect_every), count - 1})
    found = follow([[box(left)] for left in lefts], 1, detect_every, batch)[:, 0]
    assert np.allclose(found, np.interp(range(count), seen, lefts[seen]))


def test_a_box_never_slides_from_one_person_to_the_next():
    lefts = follow([[box(20)]] * 3 + [[box(350)]] * 4 + [[]] * 4, 1, detect_every=5)[:, 0]
    assert lefts.tolist() == [20] * 3 + [350] * 5 + [0] * 3


@pytest.mark.parametrize("batch", [1, 3, 50])
def test_one_missed_detection_is_bridged_and_two_are_not(batch):
    boxes = [[] if t in (4, 10, 12) else [box(20 + t)] for t in range(17)]
    assert follow(boxes, 1, 2, batch)[:, 0].tolist() == [*range(20, 29), 28, 0, 0, 0, 0, 34, 35, 36]


def test_a_doubtful_box_continues_a_track_but_starts_none():
    boxes = [[box(20 + t, 0.2 if t else 0.9), box(300, 0.2)] for t in range(5)]
    assert follow(boxes).tolist() == [[20 + t, 0] for t in range(5)]


def test_duplicates_are_dropped_and_the_largest_people_are_kept():
    boxes = [box(10, 0.9), box(11, 0.95), box(100, 0.99, height=20), box(200, 0.9, height=80)]
    assert without_duplicates(np.array(boxes))[:, 0].tolist() == [200, 11, 100]
    assert follow([boxes]).tolist() == [[200, 11]]
