"""Which joints each skeleton's limbs connect, and what a joint's values mean."""

from itertools import pairwise
from typing import Literal

import numpy as np

Limbs = list[tuple[int, int]]
Third = Literal["score", "depth"]

# A heatmap's peak may be a little under 0 or over 1.
MIN_SCORE = -0.1
MAX_SCORE = 1.5
MAX_PERCENT = 100
MAX_METRES = 10


def _chains(*chains: tuple[int, ...]) -> Limbs:
    return [limb for chain in chains for limb in pairwise(chain)]


# In PoseC3D's order.
COCO_17 = [
    (0, 1),
    (0, 2),
    (1, 3),
    (2, 4),
    *_chains((0, 5, 7, 9), (0, 6, 8, 10), (5, 11, 13, 15), (6, 12, 14, 16), (11, 12)),
]
KINECT_20 = _chains((0, 1, 2, 3), (2, 4, 5, 6, 7), (2, 8, 9, 10, 11), (0, 12, 13, 14, 15), (0, 16, 17, 18, 19))
KINECT_25 = _chains(
    (0, 1, 20, 2, 3),
    (20, 4, 5, 6, 7, 21),
    (7, 22),
    (20, 8, 9, 10, 11, 23),
    (11, 24),
    (0, 12, 13, 14, 15),
    (0, 16, 17, 18, 19),
)
# Name -> joints and limbs.
LAYOUTS = {"coco17": (17, COCO_17), "kinect20": (20, KINECT_20), "kinect25": (25, KINECT_25)}


def limbs_of(layout: str, points: np.ndarray) -> Limbs:
    """`points` are (..., joints, 2). Kinect's first four joints run from hip to head; UTD-MHAD reverses them."""
    if layout == "kinect20":
        to_hips = np.linalg.norm(
            points[..., [0, 3], :] - points[..., [12, 16], :].mean(axis=-2, keepdims=True), axis=-1
        )
        if to_hips[..., 0].sum() > to_hips[..., 1].sum():
            return [(3 - a if a < 4 else a, 3 - b if b < 4 else b) for a, b in KINECT_20]
    return LAYOUTS[layout][1]


def third_value(joints: np.ndarray) -> Third | None:
    """What the last of (..., 3) values is, or None if that is not plain. A score lies between 0 and about 1."""
    # Zeros and -1 both stand for a joint that was not found.
    is_missing = (joints[..., :2] == 0).all(axis=-1) | (joints[..., :2] == -1).all(axis=-1)
    seen = joints[~is_missing & (joints[..., 2] != -1)]
    if not len(seen) or seen[:, 2].min() < MIN_SCORE:
        return "depth"
    highest = seen[:, 2].max()
    is_in_pixels = np.abs(seen[:, :2]).max() > MAX_METRES
    # COCO marks a joint's visibility by 0, 1 or 2.
    if highest <= MAX_SCORE or np.isin(seen[:, 2], (0, 1, 2)).all():
        return "score" if is_in_pixels else None
    may_be_percent = highest <= MAX_PERCENT and (is_in_pixels or highest > MAX_METRES)
    return None if may_be_percent else "depth"
