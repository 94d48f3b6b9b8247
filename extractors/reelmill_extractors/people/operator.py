"""The `people` operator."""

from pathlib import Path

import numpy as np
from pydantic import Field

from reelmill.operators import Compute, Device, Transform
from reelmill.windows import Window
from reelmill_extractors.people.settings import Detector, DetectorSettings

# Of `min_score`: down to this, a box may continue a track, as in ByteTrack (Zhang et al., 2022).
DOUBTFUL_SHARE = 1 / 3


class People(DetectorSettings, Transform):
    """(T, slots, 5): left, top, right, bottom and score, in the input frame's pixels. Nobody is all zeros."""

    version = 1
    takes = ("frames",)
    gives = "boxes"
    is_sequential = True

    detector: Detector = "yolox_nano.coco"
    # Twice so many frames are held in memory.
    detect_every: int = Field(1, ge=1, le=100)

    def sliding_window(self) -> Window:
        return Window(2 * self.detect_every + 1, edges="ahead")

    def batch_size(self, device: Device) -> int:
        return min(self.detect_every * (32 if device.is_gpu else 4), 160)

    def validity(self, data: np.ndarray) -> np.ndarray:
        return data[..., 4].max(axis=1) > 0

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        from reelmill_extractors.people.following import InterpolatedBoxes

        detect = self.load_detector(weights["detector"], DOUBTFUL_SHARE * self.min_score, device)
        return InterpolatedBoxes(detect, self.max_people, self.detect_every, self.min_score)
