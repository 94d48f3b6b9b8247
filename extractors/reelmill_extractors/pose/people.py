"""What the pose operators share: their output, and how people are found."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from reelmill.operators import Device, Transform
from reelmill.weights import Weights
from reelmill.weights.hub import hub_or_folder
from reelmill.weights.local import named_or_file

DETECTOR_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")


class PoseOperator(Transform):
    """(T, people, joints, 3): x and y in the input frame's pixels, and a score. Nobody is all zeros."""

    takes = ("frames",)
    gives = "pose"
    is_sequential = True

    weights: str
    max_people: int = Field(2, ge=1, le=100)

    def find_weights(self, folder: Path) -> dict[str, Weights]:
        return {"weights": named_or_file(self.weights, folder)}

    def validity(self, data: np.ndarray) -> np.ndarray:
        return data[..., 2].max(axis=(1, 2)) > 0

    def batch_size(self, device: Device) -> int:
        return 32 if device.is_gpu else 2


class TopDownOperator(PoseOperator):
    """A detector finds people, and a network reads each one's joints from a crop."""

    detector: str = "facebook/detr-resnet-50"
    detector_short_side: int = Field(320, ge=64, le=2048)
    min_score: float = Field(0.9, gt=0, lt=1)
    detect_every: int = Field(1, ge=1, le=1000)

    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in super().parameters().items() if name != "detector"}

    def find_weights(self, folder: Path) -> dict[str, Weights]:
        return super().find_weights(folder) | {"detector": hub_or_folder(self.detector, folder, DETECTOR_FILES)}
