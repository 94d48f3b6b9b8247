"""Which joints each skeleton's limbs connect."""

from itertools import pairwise

import numpy as np

Limbs = list[tuple[int, int]]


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
