"""From frames and boxes to keypoints, with any single-person estimator."""

from typing import Protocol

import numpy as np

# Joints with lower scores do not move a box.
MIN_JOINT_SCORE = 0.4
MIN_JOINTS = 4
# A crop reaches an eighth of the box beyond it. A joint that is this far out may be cut off.
STRAY_SHARE = 0.05


class Estimate(Protocol):
    joints: int

    def __call__(self, people: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Pairs of a frame and a box -> (people, joints, 3)."""


def keypoints_in(frames: list[np.ndarray], boxes: np.ndarray, estimate: Estimate, follow_joints: bool) -> np.ndarray:
    """(frames, slots, 5) boxes with scores -> (frames, slots, joints, 3). All the crops share a batch."""
    keypoints = np.zeros((*boxes.shape[:2], estimate.joints, 3), np.float32)
    places = [(row, slot) for row, slot in np.argwhere(boxes[..., 4] > 0)]
    if places:
        keypoints[tuple(np.transpose(places))] = estimate([(frames[row], boxes[row, slot, :4]) for row, slot in places])
    if follow_joints:
        moved = {place: _box_round_strays(boxes[place][:4], keypoints[place], frames[0].shape) for place in places}
        again = {place: box for place, box in moved.items() if box is not None}
        crops = [(frames[row], box) for (row, _), box in again.items()]
        for place, joints in zip(again, estimate(crops) if crops else (), strict=True):
            if joints[:, 2].mean() > keypoints[place][:, 2].mean():
                keypoints[place] = joints
    return keypoints


def _box_round_strays(box: np.ndarray, joints: np.ndarray, frame_shape: tuple[int, ...]) -> np.ndarray | None:
    """A box that also holds the joints that have left this one, if any have."""
    points = joints[joints[:, 2] > MIN_JOINT_SCORE, :2].clip(0, frame_shape[1::-1])
    if len(points) < MIN_JOINTS:
        return None
    margin = STRAY_SHARE * (box[2:] - box[:2]).max()
    low = points.min(axis=0)
    high = points.max(axis=0)
    if (low >= box[:2] - margin).all() and (high <= box[2:] + margin).all():
        return None
    return np.concatenate([np.minimum(box[:2], low - margin), np.maximum(box[2:], high + margin)])
