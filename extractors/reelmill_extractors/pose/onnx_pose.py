"""The `onnx_pose` operator."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from reelmill.errors import UserError
from reelmill.operators import Device
from reelmill_extractors.pose.operators import MEAN, SPREAD, TAKES_BOXES, CropSize, TopDownOperator
from reelmill_extractors.pose.top_down import Estimate
from reelmill_extractors.snippets import Precision


class OnnxPose(TopDownOperator):
    """Any top-down model that gives heatmaps, or SimCC's scores along each axis as RTMPose does."""

    version = 1
    layout = None
    unkeyed_at = {"udp": False}

    boxes: Annotated[str, TAKES_BOXES]
    flip_test: bool = False
    # For heatmaps that were trained with unbiased data processing, as ViTPose's are.
    udp: bool = False
    # For a model that does not state it.
    crop_size: CropSize | None = None
    # How the model wants its pixels. The mean and std are in levels of 255, in the order of the channels.
    channels: Literal["rgb", "bgr"] = "rgb"
    mean: list[float] = Field(list(MEAN), min_length=3, max_length=3)
    std: list[PositiveFloat] = Field(list(SPREAD), min_length=3, max_length=3)
    precision: Precision = "float32"

    def load_estimator(self, device: Device, weights: dict[str, Path]) -> Estimate:
        import torch

        from reelmill_extractors.networks.onnx_network import OnnxNetwork
        from reelmill_extractors.pose.crop_estimator import CropEstimator, Pixels

        path = weights["weights"]
        network = OnnxNetwork(path, device, self.precision)
        own_size = network.size[::-1]
        if not all(own_size) and not self.crop_size:
            raise UserError(f"{path} takes crops of any size. Set `crop_size` to the width and height of its training.")
        if all(own_size) and self.crop_size not in (None, own_size):
            raise UserError(f"{path} takes only crops of {own_size}. Remove `crop_size`.")

        def maps(crops: torch.Tensor) -> list[np.ndarray]:
            return [np.concatenate(output) for output in zip(*network(crops), strict=True)]

        pixels = Pixels(self.mean, self.std, self.channels == "bgr")
        return CropEstimator(maps, path, self.crop_size or own_size, self.flip_test, device, pixels, self.udp)
