"""The `mmpose` operator."""

from pathlib import Path
from typing import Any

from reelmill.operators import Compute, Device
from reelmill.weights import Weights
from reelmill_extractors.pose.mmpose_config import MmposeConfig
from reelmill_extractors.pose.people import TopDownOperator


class Mmpose(TopDownOperator):
    version = 1

    # The name of one of mmpose's own configs, or a file.
    config: str

    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in super().parameters().items() if name != "config"}

    def find_weights(self, folder: Path) -> dict[str, Weights]:
        return super().find_weights(folder) | {"config": MmposeConfig(self.config, folder)}

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        from reelmill_extractors.pose.detector import PersonDetector
        from reelmill_extractors.pose.mmpose_estimator import MmposeEstimator
        from reelmill_extractors.pose.top_down import TopDown

        estimate = MmposeEstimator(weights["config"], weights["weights"], device)
        detect = PersonDetector(weights["detector"], self.detector_short_side, self.min_score, device)
        return TopDown(detect, estimate, self.max_people, self.detect_every)
