"""One person's joints from a box: mmpose's crop and flip test around any top-down network."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from reelmill.errors import UserError
from reelmill.operators import Device
from reelmill_extractors.inference import Batched, normalised
from reelmill_extractors.pose.joint_maps import MIRRORED_JOINTS, Outputs, joint_maps_for
from reelmill_extractors.pose.operators import MEAN, SPREAD

BOX_PADDING = 1.25
# Fewer read the weights too often, and more leave the cache.
CROPS_AT_ONCE_ON_A_CPU = 4

# Pairs of a frame and a box.
People = list[tuple[np.ndarray, np.ndarray]]


class Pixels(NamedTuple):
    """How a network wants them."""

    mean: Sequence[float] = MEAN
    spread: Sequence[float] = SPREAD
    is_bgr: bool = False


def crop_corners(box: np.ndarray, crop_size: list[int]) -> np.ndarray:
    """(3, 2) in the frame: the padded crop's centre, the middle of its left edge, and half its width below that.

    These are mmpose's own three points, in float32, so that every pixel of the crop rounds as it does there.
    """
    box = box.astype(np.float32)
    width, height = (box[2:] - box[:2]) * BOX_PADDING
    centre = (box[:2] + box[2:]) / 2
    left = centre - np.array([max(width, height * (crop_size[0] / crop_size[1])) / 2, 0], np.float32)
    return np.stack([centre, left, left + (centre - left)[::-1]])


def crop_transform(box: np.ndarray, crop_size: list[int]) -> np.ndarray:
    """(2, 3): from frame pixels to crop pixels."""
    x = crop_size[0] / 2
    y = crop_size[1] / 2
    return cv2.getAffineTransform(crop_corners(box, crop_size), np.array([[x, y], [0, y], [0, y + x]], np.float32))


class CropEstimator:
    def __init__(
        self,
        network: Callable[[torch.Tensor], Outputs],
        weights: Path,
        crop_size: list[int],
        flip_test: bool,
        device: Device,
        pixels: Pixels | None = None,
        is_udp: bool = False,
    ) -> None:
        self._network = network
        self._crop_size = crop_size
        self._flip_test = flip_test
        self._pixels = pixels or Pixels()
        self._device = device.name
        self._batched = Batched(device, self._estimate, CROPS_AT_ONCE_ON_A_CPU)
        with torch.inference_mode():
            shapes = [each.shape for each in network(torch.zeros((1, 3, *crop_size[::-1]), device=device.name))]
        maps = joint_maps_for(shapes, crop_size, is_udp)
        if not maps:
            raise UserError(
                f"{weights} is not a top-down pose model: its outputs, of the shapes {shapes}, are neither heatmaps "
                "nor SimCC's two. Give a name from `reelmill weights`."
            )
        self._maps = maps
        self.joints = shapes[0][1]
        if flip_test and self.joints != len(MIRRORED_JOINTS):
            raise UserError(
                f"{weights} has {self.joints} joints, and the flip test knows COCO's 17. Set `flip_test: false`."
            )

    def __call__(self, people: People) -> np.ndarray:
        return np.concatenate(self._batched(people))

    def outputs(self, people: People) -> Outputs:
        """The network's, after the flip test."""
        size = tuple(self._crop_size)
        crops = [cv2.warpAffine(frame, crop_transform(box, self._crop_size), size) for frame, box in people]
        if self._pixels.is_bgr:
            crops = [cv2.cvtColor(crop, cv2.COLOR_RGB2BGR) for crop in crops]
        if self._flip_test:
            crops += [cv2.flip(crop, 1) for crop in crops]
        outputs = self._network(normalised(np.stack(crops), self._pixels.mean, self._pixels.spread, self._device))
        if not self._flip_test:
            return outputs
        mirrored = self._maps.unmirrored([each[len(people) :] for each in outputs])
        return [(plain[: len(people)] + other) / 2 for plain, other in zip(outputs, mirrored, strict=True)]

    def _estimate(self, people: People) -> np.ndarray:
        keypoints = self._maps.joints(self.outputs(people))
        for person, (_, box) in zip(keypoints, people, strict=True):
            back = cv2.invertAffineTransform(crop_transform(box, self._crop_size))
            person[:, :2] = person[:, :2] @ back[:, :2].T + back[:, 2]
        return keypoints * (keypoints[..., 2:] > 0)
