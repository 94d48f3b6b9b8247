"""Real frames for judging flow."""

import cv2
import numpy as np

from reelmill_extractors.video.decode import Decode

UNKNOWN_FLOW = 1e9


def distance(flow, other):
    """Mean end-point distance in pixels, where `other` is known."""
    return float(np.linalg.norm(flow - other, axis=-1)[(np.abs(other) < UNKNOWN_FLOW).all(axis=-1)].mean())


def clip_frames(data, count):
    """Name -> (count, 256, 340) grey frames, from the eleventh onwards."""
    clips = {}
    for path in sorted((data / "clips").iterdir()):
        frames = np.concatenate([rows.data for rows in Decode(size=[340, 256]).read(path, {})])
        clips[path.stem] = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames[10 : 10 + count]])
    return clips


def middlebury(data):
    """Name -> a (2, H, W) grey pair, and its true flow."""
    return {
        folder.name: (
            np.stack([cv2.cvtColor(cv2.imread(str(folder / f"frame{n}.png")), cv2.COLOR_BGR2GRAY) for n in (10, 11)]),
            cv2.readOpticalFlow(str(folder / "flow10.flo")),
        )
        for folder in sorted((data / "middlebury").iterdir())
    }
