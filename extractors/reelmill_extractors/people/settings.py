"""The settings that say how people are found."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from reelmill.operators import Device, NamesWeights, Settings
from reelmill.weights import Weights
from reelmill.weights.hub import hub_or_folder
from reelmill.weights.local import named_or_file
from reelmill.weights.named import named_checkpoints

HUB_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
# YOLOX's scores are far lower than DETR's.
YOLOX_MIN_SCORE = 0.3

# Frames -> for each, (people, 5): left, top, right, bottom and score.
Detect = Callable[[list[np.ndarray]], list[np.ndarray]]


def is_onnx(detector: str) -> bool:
    return detector in named_checkpoints() or detector.lower().endswith((".onnx", ".zip"))


def find_detector(name: str, folder: Path) -> Weights:
    is_misspelt = "/" not in name and name.lower().startswith("yolox") and not (folder / name).is_dir()
    return named_or_file(name, folder) if is_onnx(name) or is_misspelt else hub_or_folder(name, folder, HUB_FILES)


Detector = Annotated[str, NamesWeights(find_detector)]


class DetectorSettings(Settings):
    max_people: int = Field(2, ge=1, le=100)
    detector: Detector = "facebook/detr-resnet-50"
    detector_short_side: int = Field(320, ge=64, le=2048)
    min_score: float = Field(0.9, gt=0, lt=1)
    detect_every: int = Field(1, ge=1, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _suit_the_detector(cls, given: Any) -> Any:
        detector = given.get("detector", cls.model_fields["detector"].default) if isinstance(given, dict) else None
        if not isinstance(detector, str) or not is_onnx(detector):
            return given
        usual_side = cls.model_fields["detector_short_side"].default
        if given.get("detector_short_side", usual_side) != usual_side:
            raise ValueError("has a detector_short_side, but an ONNX detector has its own size. Remove it")
        return {"min_score": YOLOX_MIN_SCORE} | given

    def load_detector(self, path: Path, min_score: float, device: Device) -> Detect:
        if is_onnx(self.detector):
            from reelmill_extractors.people.onnx_detector import OnnxDetector

            return OnnxDetector(path, min_score, device)
        from reelmill_extractors.people.hub_detector import HubDetector

        return HubDetector(path, self.detector_short_side, min_score, device)
