"""The `mmpose` operator."""

from pathlib import Path
from typing import Annotated

from reelmill.operators import Compute, Device, NamesWeights
from reelmill_extractors.pose.mmpose_config import MmposeConfig
from reelmill_extractors.pose.people import TopDownOperator


class Mmpose(TopDownOperator):
    version = 1
    layout = None

    # The name of one of mmpose's own configs, or a file.
    config: Annotated[str, NamesWeights(MmposeConfig)]

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        from reelmill_extractors.pose.detector import PersonDetector
        from reelmill_extractors.pose.mmpose_estimator import MmposeEstimator
        from reelmill_extractors.pose.top_down import TopDown

        estimate = MmposeEstimator(weights["config"], weights["weights"], device)
        detect = PersonDetector(weights["detector"], self.detector_short_side, self.min_score, device)
        return TopDown(detect, estimate, self.max_people, self.detect_every)
