"""The `pyskl` and `pyskl_3d` operators: keypoints from PYSKL's and mmaction2's annotation pickles."""

import hashlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from reelmill.errors import AbsentError, SampleError
from reelmill.operators import Earlier, KeyedSource
from reelmill.streams import JOINT_AXES, Facts, Kind, PixelFrame, Rows, StreamType, evenly_timed
from reelmill.utils.files import Stamp
from reelmill_extractors.pose.pyskl_pickle import as_array, read_pickle
from reelmill_extractors.rates import FrameRate

# Stands for the id in a pickle of one video, as mmaction2 writes them. Such a file is known by its own name.
WHOLE_FILE = ""


@lru_cache(maxsize=1)
def _items(path: Path, stamp: Stamp) -> dict[str, dict[str, Any]]:
    content = read_pickle(path)
    try:
        if isinstance(content, dict) and "keypoint" in content:
            return {WHOLE_FILE: content}
        items = content["annotations"] if isinstance(content, dict) else content
        named = {str(item.get("frame_dir") or item["filename"]): item for item in items}
    except (KeyError, TypeError, AttributeError):
        raise SampleError('it has no "annotations", each with a "frame_dir", as PYSKL\'s files do') from None
    if len(named) < len(items):
        raise SampleError('two of its annotations have the same "frame_dir". Give each its own')
    return named


def _keypoints(path: Path, member: str) -> tuple[np.ndarray, list[int]]:
    """(people, T, joints, 3), with a score or a depth last. Also the frame's width and height, for 2D."""
    item = _items(path, Stamp.of(path))[member]
    try:
        points = as_array(item["keypoint"]).astype(np.float32)
        _, _, _, axes = points.shape
        if axes == 3 and "img_shape" not in item:
            return points, []
        if axes == 2:
            scores = as_array(item["keypoint_score"]) if "keypoint_score" in item else np.abs(points).max(axis=3) > 0
            points = np.concatenate([points, scores[..., None]], axis=3, dtype=np.float32)
        height, width = as_array(item["img_shape"])[:2]
        return points, [int(width), int(height)]
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise SampleError(
            f'"{member or path.name}" has no keypoints of the shape (people, frames, joints, 2 or 3): {error}'
        ) from None


class Pyskl(KeyedSource):
    """(T, people, joints, 3): x and y in pixels, and a score."""

    version = 1
    corrections = 1
    gives: ClassVar[Kind] = "pose"
    reads = "PYSKL pickles"
    suffixes = frozenset({".pkl", ".pickle"})
    is_3d: ClassVar[bool] = False

    # The pickles hold none.
    fps: FrameRate = Field(30, validate_default=True)
    max_people: int = Field(2, ge=1, le=100)

    def guessed_rate(self) -> str | None:
        return None if "fps" in self.model_fields_set else "fps"

    def members(self, path: Path) -> list[str] | None:
        names = list(_items(path, Stamp.of(path)))
        return None if names == [WHOLE_FILE] else names

    def member_digest(self, path: Path, member: str) -> str:
        points, frame_size = _keypoints(path, member)
        return hashlib.sha256(f"{points.shape} {frame_size}".encode() + points.tobytes()).hexdigest()

    def read(self, path: Path, facts: Facts) -> Iterator[Rows]:
        names = list(_items(path, Stamp.of(path)))
        if len(names) != 1:
            raise SampleError(f"it holds {len(names)} samples. Name the file itself in `path`")
        return self.read_member(path, names[0], facts)

    def why_outdated(self, earlier: Earlier) -> str | None:
        return None if earlier.facts else "a pickle of one video is read now"

    def read_member(self, path: Path, member: str, facts: Facts) -> Iterator[Rows]:
        points, frame_size = _keypoints(path, member)
        if self.is_3d == bool(frame_size):
            raise SampleError(
                f"its joints are {'2D' if frame_size else '3D'}. Use `op: pyskl{'' if frame_size else '_3d'}`"
            )
        if not points.size:
            raise AbsentError("it shows nobody")
        kept = np.sort(np.argsort(-np.abs(points[..., 2]).sum(axis=(1, 2)), kind="stable")[: self.max_people])
        people = np.pad(points[kept], [(0, self.max_people - len(kept)), (0, 0), (0, 0), (0, 0)])
        facts["duration_seconds"] = float(points.shape[1] / self.fps)
        if frame_size:
            facts["frame_size"] = frame_size
        yield evenly_timed(np.nan_to_num(people.swapaxes(0, 1)), 0, self.fps)

    def validity(self, data: np.ndarray) -> np.ndarray:
        return np.count_nonzero(data[..., 2], axis=(1, 2)) > 0


class Pyskl3d(Pyskl):
    """(T, people, joints, 3): x, y and z."""

    gives = "skeleton"
    is_3d = True

    def output_type(self, frame: PixelFrame) -> StreamType:
        return StreamType("skeleton", JOINT_AXES, "depth")
