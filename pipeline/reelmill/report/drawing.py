"""One row of a stream as an (H, W, 3) uint8 RGB picture."""

from collections.abc import Callable

import cv2
import numpy as np

from reelmill.utils.skeletons import LAYOUTS, limbs_of

PEOPLE_COLOURS = ((255, 176, 0), (0, 200, 255), (255, 90, 160), (120, 230, 90))
MIN_SCORE = 0.2
GROUND = (24, 28, 36)
# OpenCV draws at fractions of a pixel with this many bits.
SHIFT_BITS = 4

# Draws a row, by its number, on a picture.
Paint = Callable[[np.ndarray, int], np.ndarray]


def flow_picture(flow: np.ndarray, full_pixels: float) -> np.ndarray:
    """(H, W, 2). The hue is the direction, and white is still."""
    speed, degrees = cv2.cartToPolar(*cv2.split(flow), angleInDegrees=True)
    hsv = np.dstack([degrees, (speed / full_pixels).clip(0, 1), np.ones_like(speed)])
    return (255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)).astype(np.uint8)


def flow_wheel(side: int = 64) -> np.ndarray:
    """(side, side, 4): the key to `flow_picture`."""
    flow = np.dstack(np.meshgrid(*[np.linspace(-1, 1, side, dtype=np.float32)] * 2))
    return np.dstack([flow_picture(flow, 1), (255 * (np.linalg.norm(flow, axis=2) <= 1)).astype(np.uint8)])


def heatmap_picture(maps: np.ndarray) -> np.ndarray:
    """(maps, size, size), each in its own hue."""
    hues = np.linspace(0, 360, len(maps), endpoint=False, dtype=np.float32)
    colours = cv2.cvtColor(np.dstack([hues, np.full_like(hues, 0.7), np.ones_like(hues)]), cv2.COLOR_HSV2RGB)[0]
    return (255 * colours[maps.argmax(axis=0)] * maps.max(axis=0)[..., None]).astype(np.uint8)


def feature_picture(rows: np.ndarray, most_channels: int = 48) -> np.ndarray:
    """(T, D) -> (channels, T, 3): the channels that vary most, each from blue below its mean to red above."""
    spreads = rows.std(axis=0)
    kept = np.sort(np.argsort(-spreads, kind="stable")[:most_channels])
    scores = ((rows - rows.mean(axis=0)) / (2.5 * spreads + 1e-12))[:, kept].T.clip(-1, 1)[..., None]
    return (247 + np.abs(scores) * (np.where(scores > 0, (190, 40, 40), (30, 90, 180)) - 247)).astype(np.uint8)


def box_painter(boxes: np.ndarray) -> Paint:
    """From (T, people, 5) corners and scores."""

    def paint(ground: np.ndarray, row: int) -> np.ndarray:
        picture = ground.copy()
        for person in np.flatnonzero(boxes[row, :, 4]):
            corners = boxes[row, person, :4].round().astype(int).reshape(2, 2).tolist()
            cv2.rectangle(picture, *corners, PEOPLE_COLOURS[person % len(PEOPLE_COLOURS)], _line_width(ground))
        return picture

    return paint


def _line_width(picture: np.ndarray) -> int:
    return max(1, round(len(picture) / 130))


def skeleton_painter(points: np.ndarray, is_seen: np.ndarray) -> Paint:
    """From (T, people, joints, 2) pixels and (T, people, joints) bool."""
    layout = {joints: name for name, (joints, _) in LAYOUTS.items()}.get(points.shape[2])
    limbs = limbs_of(layout, points) if layout else []

    def paint(ground: np.ndarray, row: int) -> np.ndarray:
        picture = ground.copy()
        width = _line_width(ground)
        for person, (joints, seen) in enumerate(zip(points[row], is_seen[row], strict=True)):
            at = (joints.clip(-1e5, 1e5) * 2**SHIFT_BITS).astype(int).tolist()
            colour = PEOPLE_COLOURS[person % len(PEOPLE_COLOURS)]
            for start, end in (limb for limb in limbs if seen[list(limb)].all()):
                cv2.line(picture, at[start], at[end], colour, width, cv2.LINE_AA, SHIFT_BITS)
            for joint in np.flatnonzero(seen):
                cv2.circle(picture, at[joint], (width + 1) << SHIFT_BITS, colour, cv2.FILLED, cv2.LINE_AA, SHIFT_BITS)
        return picture

    return paint


def png(picture: np.ndarray) -> bytes:
    return cv2.imencode(".png", picture[..., [2, 1, 0, 3][: picture.shape[2]]])[1].tobytes()
