"""Drawing clips of a stick figure in action."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from reelmill.utils.files import atomically

WIDTH = 320
HEIGHT = 256
FRAMES = 32
FPS = 25
# Pairs of COCO-17 joints.
BONES = ((5, 6), (5, 7), (7, 9), (6, 8), (8, 10), (5, 11), (6, 12), (11, 12), (11, 13), (13, 15), (12, 14), (14, 16))


class Posture(NamedTuple):
    """Angles in radians from straight down, outwards: upper and lower limb, for the left and then the right."""

    arms: tuple[float, float, float, float] = (0.3, 0.2, 0.3, 0.2)
    legs: tuple[float, float, float, float] = (0.15, 0.05, 0.15, 0.05)
    # In figure heights.
    lift: float = 0.0
    travel: float = 0.0


# Each takes a swing between -1 and 1, and the share of the clip that has passed.
ACTIONS: dict[str, Callable[[float, float], Posture]] = {
    "walk": lambda swing, time: Posture(
        (0.5 * swing, 0.7 * swing) * 2, (0.45 * swing, 0.3 * swing) * 2, travel=0.8 * (time - 0.5)
    ),
    "jump": lambda swing, _: Posture((1.6 + swing, 1.8 + swing) * 2, lift=0.12 * (swing + 1)),
    "wave": lambda swing, _: Posture((0.3, 0.2, 2.0, 2.8 + 0.7 * swing)),
    "squat": lambda swing, _: Posture((1.4, 1.6) * 2, (0.65 + 0.55 * swing, -0.3 - 0.3 * swing) * 2),
}


def joints_of(posture: Posture) -> np.ndarray:
    """(17, 2) COCO joints in figure heights, with the feet at y = 0 and y growing downwards."""
    joints = np.zeros((17, 2))
    joints[:5] = (0, -0.42), (0.025, -0.45), (-0.025, -0.45), (0.06, -0.43), (-0.06, -0.43)
    joints[[5, 6, 11, 12]] = (0.1, -0.3), (-0.1, -0.3), (0.06, 0), (-0.06, 0)
    for root, angles, length in ((5, posture.arms, 0.16), (11, posture.legs, 0.24)):
        for index, angle in enumerate(angles):
            side, part = divmod(index, 2)
            joint = root + side + 2 * part
            joints[joint + 2] = joints[joint] + length * np.array([np.sin(angle) * (1 - 2 * side), np.cos(angle)])
    return joints + np.array([posture.travel, -joints[:, 1].max() - posture.lift])


def write_clip(path: Path, action: str, seed: int) -> None:
    """Scene, colour, size, pace and direction are random, and say nothing of the action."""
    random = np.random.default_rng(seed)
    scene = cv2.resize(random.uniform(110, 230, (6, 8, 3)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    scene = (scene + cv2.GaussianBlur(random.normal(0, 25, (HEIGHT, WIDTH)), (0, 0), 1.5)[..., None]).clip(0, 255)
    colour = random.uniform(0, 90, 3).tolist()
    size = random.uniform(130, 170)
    feet = (WIDTH / 2 + random.uniform(-30, 30), HEIGHT - random.uniform(15, 30))
    facing = random.choice([-1, 1])
    phase = random.uniform(0, 2 * np.pi)
    pace = random.uniform(0.25, 0.4)
    with atomically(path) as temporary, av.open(str(temporary), "w", format="mp4") as container:
        stream = container.add_stream("libx264", FPS, width=WIDTH, height=HEIGHT, options={"crf": "18"})
        for index in range(FRAMES):
            posture = ACTIONS[action](np.sin(phase + pace * index), index / FRAMES)
            points = (joints_of(posture) * (facing * size, size) + feet).round().astype(int).tolist()
            picture = scene.astype(np.uint8)
            for start, end in BONES:
                cv2.line(picture, points[start], points[end], colour, round(size / 18), cv2.LINE_AA)
            cv2.circle(picture, points[0], round(size / 13), colour, cv2.FILLED, cv2.LINE_AA)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
