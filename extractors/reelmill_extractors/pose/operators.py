"""What the pose operators share: their output, and where their boxes come from."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from reelmill.operators import Compute, Device, Parameters, SideInput, Transform, WeightsName
from reelmill.streams import PixelFrame, StreamType
from reelmill.weights import Weights
from reelmill_extractors.people.settings import DetectorSettings
from reelmill_extractors.pose.top_down import Estimate, keypoints_in

# ImageNet's, of red, green and blue.
MEAN = (123.675, 116.28, 103.53)
SPREAD = (58.395, 57.12, 57.375)

TAKES_BOXES = SideInput(("boxes",))
# Width and height, as the checkpoint was trained.
CropSize = Annotated[list[Annotated[int, Field(ge=32, le=1024, multiple_of=32)]], Field(min_length=2, max_length=2)]


class PoseOperator(Transform):
    """(T, people, joints, 3): x and y in the input frame's pixels, and a score. Nobody is all zeros."""

    takes = ("frames",)
    gives = "pose"
    # None where the model decides.
    layout: ClassVar[str | None] = "coco17"

    weights: WeightsName

    def output_type(self, frame: PixelFrame) -> StreamType:
        return replace(super().output_type(frame), layout=self.layout)

    def validity(self, data: np.ndarray) -> np.ndarray:
        return data[..., 2].max(axis=(1, 2)) > 0


class TopDownOperator(PoseOperator):
    """A network reads each person's joints from a crop round their box."""

    mixes_samples = True

    follow_joints: bool = True

    def batch_size(self, device: Device) -> int:
        return 64 if device.is_gpu else 16

    @abstractmethod
    def load_estimator(self, device: Device, weights: dict[str, Path]) -> Estimate: ...

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        estimate = self.load_estimator(device, weights)
        return lambda windows: keypoints_in(windows.rows, windows.side["boxes"].data, estimate, self.follow_joints)


class DetectingOperator(DetectorSettings, TopDownOperator):
    """Without `boxes`, it finds people itself."""

    added_settings: ClassVar[tuple[str, ...]] = ("boxes", "follow_joints", "precision")

    boxes: Annotated[str | None, TAKES_BOXES] = None

    @model_validator(mode="after")
    def _has_one_origin_of_boxes(self) -> Self:
        for name, field in DetectorSettings.model_fields.items():
            if self.boxes and getattr(self, name) != field.default:
                raise ValueError(f'has both boxes and {name}. Move {name} to the stage "{self.boxes}"')
        return self

    @property
    def is_sequential(self) -> bool:  # type: ignore[override]
        return not self.boxes

    def parameters(self) -> Parameters:
        unused = DetectorSettings.model_fields.keys() if self.boxes else {"follow_joints"}
        return {name: value for name, value in super().parameters().items() if name not in unused}

    def find_weights(self, folder: Path) -> dict[str, Weights]:
        found = super().find_weights(folder)
        if self.boxes:
            del found["detector"]
        return found

    def batch_size(self, device: Device) -> int:
        if self.boxes:
            return super().batch_size(device)
        # Without boxes it is also the detector's.
        return 32 if device.is_gpu else 4

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        if self.boxes:
            return super().setup(device, weights)
        from reelmill_extractors.people.following import PacedBoxes

        estimate = self.load_estimator(device, weights)
        detect = self.load_detector(weights["detector"], self.min_score, device)
        find = PacedBoxes(detect, self.max_people, self.detect_every)
        return lambda windows: keypoints_in(windows.rows, find(windows), estimate, follow_joints=False)
