"""What the pose operators share: their output, and how people are found."""

from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from reelmill.operators import Device, NamesWeights, Transform, WeightsName
from reelmill.streams import PixelFrame, StreamType
from reelmill.weights.hub import hub_or_folder

DETECTOR_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")


class PoseOperator(Transform):
    """(T, people, joints, 3): x and y in the input frame's pixels, and a score. Nobody is all zeros."""

    takes = ("frames",)
    gives = "pose"
    is_sequential = True
    # None where the model decides.
    layout: ClassVar[str | None] = "coco17"

    weights: WeightsName
    max_people: int = Field(2, ge=1, le=100)

    def output_type(self, frame: PixelFrame) -> StreamType:
        return replace(super().output_type(frame), layout=self.layout)

    def validity(self, data: np.ndarray) -> np.ndarray:
        return data[..., 2].max(axis=(1, 2)) > 0

    def batch_size(self, device: Device) -> int:
        return 32 if device.is_gpu else 2


class TopDownOperator(PoseOperator):
    """A detector finds people, and a network reads each one's joints from a crop."""

    detector: Annotated[str, NamesWeights(partial(hub_or_folder, files=DETECTOR_FILES))] = "facebook/detr-resnet-50"
    detector_short_side: int = Field(320, ge=64, le=2048)
    min_score: float = Field(0.9, gt=0, lt=1)
    detect_every: int = Field(1, ge=1, le=1000)
