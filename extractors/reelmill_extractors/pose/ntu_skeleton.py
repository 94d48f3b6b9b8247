"""The `ntu_skeleton` operator."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from reelmill.errors import AbsentError, SampleError
from reelmill.operators import Source
from reelmill.streams import JOINT_AXES, Facts, PixelFrame, Rows, StreamType, evenly_timed

FPS = 30
JOINTS = 25
BODY_VALUES = 10
JOINT_VALUES = 12
COLUMNS = {"camera": slice(0, 3), "depth": slice(3, 5), "color": slice(5, 7)}
FRAME_SIZES = {"depth": [512, 424], "color": [1920, 1080]}

# Frame -> (25, 12).
Track = dict[int, np.ndarray]


def _read_tracks(path: Path) -> tuple[int, list[Track]]:
    tracks: dict[bytes, Track] = defaultdict(dict)
    with path.open("rb") as file:
        words = (word for line in file for word in line.split())
        try:
            frames = int(next(words))
            for frame in range(frames):
                for _ in range(int(next(words))):
                    # A body's id has more digits than a float holds.
                    body, *_, joints = islice(words, BODY_VALUES + 1)
                    values = np.array(list(islice(words, int(joints) * JOINT_VALUES)), np.float32)
                    tracks[body][frame] = values.reshape(JOINTS, JOINT_VALUES)
        except (StopIteration, ValueError):
            raise SampleError("not an NTU RGB+D skeleton file, or cut short. Download it again") from None
    return frames, list(tracks.values())


def _motion(track: Track) -> float:
    positions = np.nan_to_num(np.stack(list(track.values()))[..., :3])
    return len(track) * float(positions.var(axis=0).sum())


class NtuSkeleton(Source):
    """(T, people, 25, 3) metres from the camera, or (T, people, 25, 2) pixels. A missing body or joint is zeros."""

    version = 1
    gives = "skeleton"
    reads = "skeleton files"
    suffixes = frozenset({".skeleton"})

    max_people: int = Field(2, ge=1, le=6)
    space: Literal["camera", "color", "depth"] = "camera"

    def output_type(self, frame: PixelFrame) -> StreamType:
        if self.space == "camera":
            return StreamType("skeleton", JOINT_AXES, "depth", "kinect25")
        return StreamType("skeleton", JOINT_AXES, layout="kinect25", frame=frame)

    def read(self, path: Path, facts: Facts) -> Iterator[Rows]:
        frames, tracks = _read_tracks(path)
        if not tracks:
            raise AbsentError("the sensor tracked no body")
        columns = COLUMNS[self.space]
        data = np.zeros((frames, self.max_people, JOINTS, columns.stop - columns.start), np.float32)
        taken: list[set[int]] = [set() for _ in range(self.max_people)]
        # The sensor mistakes furniture for bodies, and gives a new id to someone whom it lost for a moment.
        for track in sorted(tracks, key=_motion, reverse=True):
            slot = next((slot for slot, used in enumerate(taken) if used.isdisjoint(track)), None)
            if slot is not None:
                taken[slot].update(track)
                data[list(track), slot] = np.stack(list(track.values()))[..., columns]
        data[~np.isfinite(data).all(axis=3)] = 0
        facts["duration_seconds"] = frames / FPS
        if self.space in FRAME_SIZES:
            facts["frame_size"] = FRAME_SIZES[self.space]
        yield evenly_timed(data, 0, FPS)

    def validity(self, data: np.ndarray) -> np.ndarray:
        return np.count_nonzero(data, axis=(1, 2, 3)) > 0
