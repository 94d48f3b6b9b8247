"""The `openpose` operator."""

from pathlib import Path

from pydantic import Field

from reelmill.operators import Compute, Device
from reelmill_extractors.pose.people import PoseOperator


class OpenPose(PoseOperator):
    version = 1

    # Frames are resized to this height for the network.
    height: int = Field(368, ge=32, le=2048)

    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        from reelmill_extractors.pose.openpose_estimator import BottomUp

        return BottomUp(weights["weights"], self.height, self.max_people, device)
