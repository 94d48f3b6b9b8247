"""From frames to keypoints in steady slots, with OpenPose."""

from pathlib import Path

import cv2
import numpy as np
import torch

from reelmill.operators import Device
from reelmill.windows import Windows
from reelmill_extractors.inference import Batched
from reelmill_extractors.people.tracking import Tracker
from reelmill_extractors.pose.grouping import group_people
from reelmill_extractors.pose.openpose_network import BRANCH_OUTPUTS, STRIDE, load_openpose

COCO_17 = [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]
FIELDS = BRANCH_OUTPUTS["L1"]


def _box_round(joints: np.ndarray) -> np.ndarray:
    points = joints[joints[:, 2] > 0, :2]
    margin = 1 + 0.1 * np.ptp(points, axis=0).max()
    return np.concatenate([points.min(axis=0) - margin, points.max(axis=0) + margin])


class BottomUp:
    def __init__(self, weights: Path, height: int, max_people: int, device: Device) -> None:
        self._network = load_openpose(weights).to(device.name)
        self._height = height
        self._max_people = max_people
        self._device = device.name
        self._batched = Batched(device, self._coarse_maps)

    def __call__(self, windows: Windows) -> np.ndarray:
        if windows.start == 0:
            self._tracker = Tracker(self._max_people)
        keypoints = np.zeros((len(windows), self._max_people, len(COCO_17), 3), np.float32)
        for row, (frame, coarse) in enumerate(
            zip(windows.rows, np.concatenate(self._batched(windows.rows)), strict=True)
        ):
            maps = self._at_frame_size(coarse, frame)
            people = group_people(maps[FIELDS:], maps[:FIELDS])
            boxes = np.reshape([_box_round(joints) for joints in people], (-1, 4))
            for slot, person in self._tracker.assign(windows.start + row, frame, boxes).items():
                keypoints[row, slot] = people[person, COCO_17]
        return keypoints

    def _input_size(self, frame: np.ndarray) -> tuple[int, int]:
        return max(1, round(frame.shape[1] * self._height / frame.shape[0])), self._height

    def _coarse_maps(self, frames: list[np.ndarray]) -> np.ndarray:
        width, height = self._input_size(frames[0])
        resized = np.stack(
            [cv2.resize(frame[..., ::-1], (width, height), interpolation=cv2.INTER_CUBIC) for frame in frames]
        )
        inputs = torch.from_numpy(resized).to(self._device).permute(0, 3, 1, 2) / 256 - 0.5
        return self._network(torch.nn.functional.pad(inputs, (0, -width % STRIDE, 0, -height % STRIDE))).cpu().numpy()

    def _at_frame_size(self, coarse: np.ndarray, frame: np.ndarray) -> np.ndarray:
        width, height = self._input_size(frame)
        fine = (cv2.resize(each, None, fx=STRIDE, fy=STRIDE, interpolation=cv2.INTER_CUBIC) for each in coarse)
        return np.stack(
            [cv2.resize(each[:height, :width], frame.shape[1::-1], interpolation=cv2.INTER_CUBIC) for each in fine]
        )
