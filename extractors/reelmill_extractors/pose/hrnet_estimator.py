"""One person's joints from a box: mmpose's crop, flip test and decoding around HRNet."""

from pathlib import Path

import cv2
import numpy as np
import torch

from reelmill.errors import UserError
from reelmill.operators import Device
from reelmill_extractors.inference import Batched
from reelmill_extractors.pose.hrnet_network import load_hrnet

BOX_PADDING = 1.25
MEAN = (123.675, 116.28, 103.53)
SPREAD = (58.395, 57.12, 57.375)
# COCO-17 lists the nose, and then pairs of left and right.
MIRRORED_JOINTS = [0, *(joint + 1 if joint % 2 else joint - 1 for joint in range(1, 17))]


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


def decode_peaks(heatmaps: np.ndarray) -> np.ndarray:
    """(B, joints, H, W) -> (B, joints, 3): each peak, a quarter pixel towards its higher side, and its height."""
    height, width = heatmaps.shape[2:]
    flat = heatmaps.reshape(*heatmaps.shape[:2], -1)
    peaks = flat.argmax(axis=2)
    y, x = np.divmod(peaks, width)

    def beside(offset: int) -> np.ndarray:
        return np.take_along_axis(flat, (peaks[..., None] + offset) % flat.shape[2], axis=2)[..., 0]

    nudge_x = np.sign(beside(1) - beside(-1)) * ((x > 1) & (x < width - 1) & (y > 0))
    nudge_y = np.sign(beside(width) - beside(-width)) * ((y > 1) & (y < height - 1) & (x > 0))
    return np.stack([x + nudge_x / 4, y + nudge_y / 4, beside(0)], axis=2)


class HrnetEstimator:
    def __init__(self, weights: Path, crop_size: list[int], flip_test: bool, device: Device) -> None:
        self._network = load_hrnet(weights).to(device.name, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.joints = self._network.joints
        if flip_test and self.joints != len(MIRRORED_JOINTS):
            raise UserError(
                f"{weights} has {self.joints} joints, and the flip test knows COCO's 17. Set `flip_test: false`."
            )
        self._crop_size = crop_size
        self._flip_test = flip_test
        self._device = device.name
        self._batched = Batched(device, self.heatmaps)

    def __call__(self, people: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        heatmaps = np.concatenate(self._batched(people))
        keypoints = decode_peaks(heatmaps)
        for person, (_, box) in zip(keypoints, people, strict=True):
            back = cv2.invertAffineTransform(crop_transform(box, self._crop_size))
            person[:, :2] = (person[:, :2] * self._crop_size[0] / heatmaps.shape[3]) @ back[:, :2].T + back[:, 2]
        return keypoints * (keypoints[..., 2:] > 0)

    def heatmaps(self, people: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Pairs of a frame and a box -> (people, joints, H / 4, W / 4)."""
        crops = torch.from_numpy(np.stack([self._crop(frame, box) for frame, box in people])).to(self._device)
        mean, spread = (torch.tensor(values, device=self._device) for values in (MEAN, SPREAD))
        inputs = ((crops - mean) / spread).permute(0, 3, 1, 2)
        if not self._flip_test:
            return self._network(inputs).cpu().numpy()
        plain, mirrored = self._network(torch.cat([inputs, inputs.flip(3)])).chunk(2)
        mirrored = mirrored.flip(3)[:, MIRRORED_JOINTS]
        # Mirroring moves a peak by 3/4 of a heatmap pixel, and mmpose undoes that with a whole one.
        return ((plain + torch.cat([mirrored[..., :1], mirrored[..., :-1]], dim=3)) / 2).cpu().numpy()

    def _crop(self, frame: np.ndarray, box: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(frame, crop_transform(box, self._crop_size), tuple(self._crop_size))
