"""Boxes for every frame, from detections in some. Each function of windows gives (frames, slots, 5)."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from reelmill.windows import Windows
from reelmill_extractors.people.settings import Detect
from reelmill_extractors.people.tracking import Tracker, overlaps, without_duplicates

CONTINUING_OVERLAP = 0.3


class _Sighting(NamedTuple):
    frame: int
    boxes: np.ndarray
    # For each slot, the frame in which its person was first seen, or -1.
    arrivals: np.ndarray


class InterpolatedBoxes:
    """A box moves evenly from one detection to the next, or past one that missed it. The windows reach that far."""

    def __init__(self, detect: Detect, slots: int, detect_every: int, min_score: float = 0) -> None:
        """A box that scores less than `min_score` can only continue someone's track."""
        self._detect = detect
        self._slots = slots
        self._detect_every = detect_every
        self._min_score = min_score

    def __call__(self, windows: Windows) -> np.ndarray:
        if windows.start == 0:
            self._tracker = Tracker(self._slots)
            self._sightings: list[_Sighting] = []
        frames = dict(enumerate(windows.rows, windows.start))
        is_at_end = windows.indices[-1, -1] == windows.indices[-1, -2]
        latest = self._sightings[-1].frame if self._sightings else -1
        due = [n for n in frames if n > latest and (n % self._detect_every == 0 or (is_at_end and n + 1 not in frames))]
        for index, found in zip(due, self._detect([frames[n] for n in due]) if due else [], strict=True):
            self._sightings.append(self._sighting(index, frames[index], self._credible(without_duplicates(found))))
            self._bridge_a_miss()
        boxes = np.stack([self._boxes_at(windows.start + row) for row in range(len(windows))])
        del self._sightings[: self._before(windows.start + len(windows))]
        return boxes

    def _credible(self, found: np.ndarray) -> np.ndarray:
        is_sure = found[:, 4] > self._min_score
        known = self._sightings[-1].boxes if self._sightings else np.zeros((0, 5))
        is_near = overlaps(known, found) > CONTINUING_OVERLAP
        is_lost = ~is_near[:, is_sure].any(axis=1)
        kept = is_sure.copy()
        for candidates in is_near[is_lost & is_near.any(axis=1)]:
            kept[np.argmax(candidates * found[:, 4])] = True
        return found[kept]

    def _bridge_a_miss(self) -> None:
        if len(self._sightings) >= 3:
            before, missing, after = self._sightings[-3:]
            slots = (missing.arrivals < 0) & (before.arrivals == after.arrivals)
            missing.boxes[slots] = _between(before, after, missing.frame)[slots]
            missing.arrivals[slots] = before.arrivals[slots]

    def _sighting(self, index: int, frame: np.ndarray, found: np.ndarray) -> _Sighting:
        sighting = _Sighting(index, np.zeros((self._slots, 5), np.float32), np.full(self._slots, -1))
        for slot, row in self._tracker.assign(index, frame, found[:, :4]).items():
            sighting.boxes[slot] = found[row]
            sighting.arrivals[slot] = self._tracker.first_seen_at(slot)
        return sighting

    def _before(self, index: int) -> int:
        return bisect_right(self._sightings, index, key=lambda sighting: sighting.frame) - 1

    def _boxes_at(self, index: int) -> np.ndarray:
        before = self._sightings[self._before(index)]
        if before.frame == index:
            return before.boxes
        return _between(before, self._sightings[self._before(index) + 1], index)


def _between(before: _Sighting, after: _Sighting, index: int) -> np.ndarray:
    share = np.float32((index - before.frame) / (after.frame - before.frame))
    # Someone who comes or goes between two detections does so halfway.
    nearest = before if share <= 0.5 else after
    is_same_person = (before.arrivals == after.arrivals)[:, None]
    return np.where(is_same_person, before.boxes + share * (after.boxes - before.boxes), nearest.boxes)


class PacedBoxes:
    """A box keeps its pace until the next detection, so no frame waits for a later one. Every score is 1."""

    def __init__(self, detect: Detect, slots: int, detect_every: int) -> None:
        self._detect = detect
        self._slots = slots
        self._detect_every = detect_every

    def __call__(self, windows: Windows) -> np.ndarray:
        if windows.start == 0:
            self._tracker = Tracker(self._slots)
        frames = dict(enumerate(windows.rows, windows.start))
        due = [index for index in frames if index % self._detect_every == 0]
        detections = dict(zip(due, self._detect([frames[index] for index in due]) if due else [], strict=True))
        boxes = np.zeros((len(frames), self._slots, 5))
        for index, frame in frames.items():
            if index in detections:
                self._tracker.assign(index, frame, without_duplicates(detections[index])[:, :4])
            for slot, box in self._tracker.boxes_at(index, frame.shape).items():
                boxes[index - windows.start, slot] = *box, 1
        return boxes
