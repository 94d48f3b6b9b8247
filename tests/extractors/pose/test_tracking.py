import numpy as np
import pytest

from reelmill.windows import Windows
from reelmill_extractors.pose.top_down import TopDown
from reelmill_extractors.pose.tracking import without_duplicates


def box(left, score=1.0, height=60):
    return [left, 10, left + 30, 10 + height, score]


def follow(boxes_by_frame, max_people=2, detect_every=1, batch=4):
    """Each slot's left edge in each frame, or 0. Frames are blank but for their number, so only motion can help."""
    frames = [np.full((100, 400, 3), 0, np.uint8) for _ in boxes_by_frame]
    for number, frame in enumerate(frames):
        frame[0, 0, 0] = number
    asked = []

    def detect(frames):
        asked.extend(frame[0, 0, 0] for frame in frames)
        return [np.reshape(boxes_by_frame[frame[0, 0, 0]], (-1, 5)).astype(float) for frame in frames]

    def estimate(people):
        return np.array([[[box[0], 0, 1]] for _, box in people])

    estimate.joints = 1
    top_down = TopDown(detect, estimate, max_people, detect_every)
    windows = Windows(frames, np.arange(len(frames))[:, None])
    batches = [top_down(windows[start : start + batch]) for start in range(0, len(frames), batch)]
    lefts = np.concatenate(batches)[..., 0, 0]
    assert asked == list(range(0, len(frames), detect_every))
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
def test_boxes_move_on_between_detections_until_they_leave(batch):
    lefts = follow([[box(303 + 5 * t)] for t in range(20)], 1, detect_every=5, batch=batch)[:, 0]
    assert lefts.tolist() == [303] * 5 + [303 + 5 * t for t in range(5, 17)] + [0] * 3


def test_duplicates_are_dropped_and_the_largest_people_are_kept():
    boxes = [box(10, 0.9), box(11, 0.95), box(100, 0.99, height=20), box(200, 0.9, height=80)]
    assert without_duplicates(np.array(boxes))[:, 0].tolist() == [200, 11, 100]
    assert follow([boxes]).tolist() == [[200, 11]]
