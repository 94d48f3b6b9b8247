"""The `mmpose` operator."""

from pathlib import Path
from typing import Annotated

from reelmill.operators import Device, NamesWeights
from reelmill_extractors.pose.mmpose_config import MmposeConfig
from reelmill_extractors.pose.operators import DetectingOperator
from reelmill_extractors.pose.top_down import Estimate


class Mmpose(DetectingOperator):
    version = 1
    layout = None

    # The name of one of mmpose's own configs, or a file.
    config: Annotated[str, NamesWeights(MmposeConfig)]

    def load_estimator(self, device: Device, weights: dict[str, Path]) -> Estimate:
        from reelmill_extractors.pose.mmpose_estimator import MmposeEstimator

        return MmposeEstimator(weights["config"], weights["weights"], device)
