"""Keeping each person in one slot from frame to frame. A box is (left, top, right, bottom)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

DUPLICATE_OVERLAP = 0.7
# How long a slot waits for someone who is hidden.
MEMORY_FRAMES = 50
# The dearest match: in box sizes of distance, plus unlikeness of size and of colour.
MAX_COST = 2.0
COLOUR_LEVELS = 4


def overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union: (N, 4), (M, 4) -> (N, M)."""
    sides = np.minimum(boxes[:, None, 2:4], others[:, 2:4]) - np.maximum(boxes[:, None, :2], others[:, :2])
    shared = sides.clip(0).prod(axis=2)
    return shared / (_areas(boxes)[:, None] + _areas(others) - shared + 1e-9)


def without_duplicates(detections: np.ndarray) -> np.ndarray:
    """(N, 5) boxes with scores -> those that no surer box repeats, the most prominent first."""
    detections = detections[(detections[:, 2:4] - detections[:, :2] >= 1).all(axis=1)]
    repeats = overlaps(detections, detections) > DUPLICATE_OVERLAP
    kept: list[int] = []
    for index in np.argsort(-detections[:, 4], kind="stable").tolist():
        if not repeats[index, kept].any():
            kept.append(index)
    return detections[kept][np.argsort(-_areas(detections[kept]) * detections[kept, 4], kind="stable")]


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:4] - boxes[:, :2]).prod(axis=1)


def _centre(box: np.ndarray) -> np.ndarray:
    return (box[:2] + box[2:]) / 2


def _colours(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A histogram of the box's middle, where the clothes are."""
    shares = np.linspace(0.25, 0.75, 16)
    x, y = ((box[i] + shares * (box[i + 2] - box[i])).astype(int).clip(0, frame.shape[1 - i] - 1) for i in (0, 1))
    levels = frame[np.ix_(y, x)].reshape(-1, 3) // (256 // COLOUR_LEVELS)
    return np.bincount(levels @ COLOUR_LEVELS ** np.arange(3), minlength=COLOUR_LEVELS**3) / len(levels)


@dataclass
class _Track:
    box: np.ndarray
    colours: np.ndarray
    seen_at: int
    first_seen_at: int
    # Pixels a frame. None until the second sighting.
    velocity: np.ndarray | None = None

    def expected_box(self, index: int) -> np.ndarray:
        return self.box if self.velocity is None else self.box + np.tile(self.velocity, 2) * (index - self.seen_at)

    def cost(self, index: int, box: np.ndarray, colours: np.ndarray) -> float:
        areas = _areas(np.stack([self.box, box]))
        distance = np.linalg.norm(_centre(self.expected_box(index)) - _centre(box)) / np.sqrt(areas.max())
        return distance + abs(np.log(areas[0] / areas[1])) / 4 + 1 - np.minimum(self.colours, colours).sum()

    def follow(self, index: int, box: np.ndarray, colours: np.ndarray, is_crowded: bool) -> None:
        # Where people overlap, a box may cover both, so it says little about either's pace or clothes.
        trust = 0.1 if is_crowded else 0.5
        velocity = (_centre(box) - _centre(self.box)) / (index - self.seen_at)
        self.velocity = velocity if self.velocity is None else self.velocity + trust * (velocity - self.velocity)
        self.box = box
        self.colours = self.colours + trust / 2 * (colours - self.colours)
        self.seen_at = index


class Tracker:
    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._tracks: dict[int, _Track] = {}
        self._latest = 0

    def assign(self, index: int, frame: np.ndarray, boxes: np.ndarray) -> dict[int, int]:
        """Take one frame's (N, 4) boxes, the most prominent first. Return slot -> row of `boxes`."""
        self._tracks = {
            slot: track
            for slot, track in self._tracks.items()
            if track.seen_at == self._latest or index - track.seen_at <= MEMORY_FRAMES
        }
        self._latest = index
        slots = list(self._tracks)
        tracks = list(self._tracks.values())
        colours = [_colours(frame, box) for box in boxes]
        expected = np.reshape([track.expected_box(index) for track in tracks], (-1, 4))
        costs = np.reshape(
            [track.cost(index, *person) for track in tracks for person in zip(boxes, colours, strict=True)],
            (len(tracks), len(boxes)),
        )
        touching = overlaps(expected, boxes) > 0
        assigned = {}
        for track, row in zip(*linear_sum_assignment(costs.clip(max=MAX_COST)), strict=True):
            if costs[track, row] < MAX_COST:
                tracks[track].follow(index, boxes[row], colours[row], is_crowded=touching[:, row].sum() > 1)
                assigned[slots[track]] = int(row)

        # Someone who should be where another person is seen is probably hidden, and keeps the slot.
        is_hidden = touching[:, list(assigned.values())].sum(axis=1) > 0
        vacant = [slot for slot in range(self._slots) if slot not in self._tracks]
        vacant += [slot for slot, hidden in zip(slots, is_hidden, strict=True) if slot not in assigned and not hidden]
        if not assigned:
            vacant.sort()
        newcomers = [row for row in range(len(boxes)) if row not in assigned.values()]
        for slot, row in zip(vacant, newcomers, strict=False):
            self._tracks[slot] = _Track(boxes[row], colours[row], index, index)
            assigned[slot] = row
        return assigned

    def first_seen_at(self, slot: int) -> int:
        return self._tracks[slot].first_seen_at

    def boxes_at(self, index: int, frame_shape: tuple[int, ...]) -> dict[int, np.ndarray]:
        """Slot -> box, for those seen at the latest detection. They keep their pace until they leave the frame."""
        boxes = {slot: t.expected_box(index) for slot, t in sorted(self._tracks.items()) if t.seen_at == self._latest}
        return {
            slot: box
            for slot, box in boxes.items()
            if ((_centre(box) >= 0) & (_centre(box) <= frame_shape[1::-1])).all()
        }
