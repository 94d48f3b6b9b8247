"""The `hrnet` operator."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from reelmill.operators import Compute, Device
from reelmill_extractors.pose.people import TopDownOperator


class Hrnet(TopDownOperator):
    version = 1

    flip_test: bool = True
    # Width and height, as the checkpoint was trained.
    crop_size: list[Annotated[int, Field(ge=32, le=1024, multiple_of=32)]] = Field(
        [192, 256], min_length=2, max_length=2
    )

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        from reelmill_extractors.pose.detector import PersonDetector
        from reelmill_extractors.pose.hrnet_estimator import HrnetEstimator
        from reelmill_extractors.pose.top_down import TopDown

        estimate = HrnetEstimator(weights["weights"], self.crop_size, self.flip_test, device)
        detect = PersonDetector(weights["detector"], self.detector_short_side, self.min_score, device)
        return TopDown(detect, estimate, self.max_people, self.detect_every)
