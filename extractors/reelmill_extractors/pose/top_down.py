"""From frames to keypoints in steady slots, with any detector and any single-person estimator."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from reelmill.windows import Windows
from reelmill_extractors.pose.tracking import Tracker, without_duplicates

# Frames -> for each, (people, 5): left, top, right, bottom and score.
Detect = Callable[[list[np.ndarray]], list[np.ndarray]]


class Estimate(Protocol):
    joints: int

    def __call__(self, people: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Pairs of a frame and a box -> (people, joints, 3)."""


class TopDown:
    def __init__(self, detect: Detect, estimate: Estimate, max_people: int, detect_every: int) -> None:
        self._detect = detect
        self._estimate = estimate
        self._max_people = max_people
        self._detect_every = detect_every

    def __call__(self, windows: Windows) -> np.ndarray:
        if windows.start == 0:
            self._tracker = Tracker(self._max_people)
        frames = dict(enumerate(windows.rows, windows.start))
        due = [index for index in frames if index % self._detect_every == 0]
        detections = dict(zip(due, self._detect([frames[index] for index in due]) if due else [], strict=True))

        places = []
        people = []
        for index, frame in frames.items():
            if index in detections:
                self._tracker.assign(index, frame, without_duplicates(detections[index])[:, :4])
            for slot, box in self._tracker.boxes_at(index, frame.shape).items():
                places.append((index - windows.start, slot))
                people.append((frame, box))
        keypoints = np.zeros((len(frames), self._max_people, self._estimate.joints, 3), np.float32)
        if people:
            keypoints[tuple(np.transpose(places))] = self._estimate(people)
        return keypoints
