"""Which joints each skeleton's limbs connect, and what a joint's values mean."""

from itertools import pairwise
from typing import Literal

import numpy as np

Limbs = list[tuple[int, int]]
Third = Literal["score", "depth"]

# A heatmap's peak may be a little over 1.
MAX_SCORE, MAX_PERCENT = 1.5, 100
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
    """What the last of (..., 3) values is, or None if that is not plain. A score is never negative, and is small."""
    seen = joints[joints[..., :2].any(axis=-1)]
    if not len(seen) or seen[:, 2].min() < 0:
        return "depth"
    highest = seen[:, 2].max()
    is_in_pixels = np.abs(seen[:, :2]).max() > MAX_METRES
    # COCO marks a joint's visibility by 0, 1 or 2.
    if highest <= MAX_SCORE or np.isin(seen[:, 2], (0, 1, 2)).all():
        return "score" if is_in_pixels else None
    return None if is_in_pixels and highest <= MAX_PERCENT < seen[:, :2].max() else "depth"
