"""What passes between stages: rows of arrays with their times, and what kind of thing they are."""

from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from reelmill.utils.skeletons import Third

# A NumPy array, or a torch tensor on its way from one GPU stage to the next.
Array: TypeAlias = Any

Kind = Literal["frames", "depth", "flow", "heatmaps", "features", "arrays", "boxes", "pose", "skeleton"]
# These have an image in each row. They are stored compressed.
PICTURE_KINDS = ("frames", "depth", "flow", "heatmaps")
JOINT_AXES = ("person", "joint", "value")
USUAL_AXES = {
    "frames": ("y", "x", "colour"),
    "depth": ("y", "x"),
    "flow": ("y", "x", "direction"),
    "heatmaps": ("map", "y", "x"),
    "features": ("feature",),
    "boxes": ("person", "value"),
    "pose": JOINT_AXES,
}
MIN_JOINTS = 5

INT8_LIMIT = 127


class Facts(TypedDict, total=False):
    """What a source learned about one file. It is stored with every stream that is made from that file."""

    name: str
    content: str
    duration_seconds: float
    # Why `on_damage: keep` was needed.
    damage: str
    # Of a video. Sizes are [width, height]: the file's own, and that of the source's rows.
    native_fps: float
    native_frames: int
    native_size: list[int]
    frame_size: list[int]
    # Of a depth video: the values that become black and white.
    value_range: list[int]
    # Of a table: the titles that were read, and why the others were not.
    columns: list[str] | None
    left_out: dict[str, str]


@dataclass(frozen=True)
class PixelFrame:
    """The pictures that a stream's pixels belong to."""

    # The stage that makes them.
    stage: str
    # Width and height, if the config fixes them. Otherwise they are those of each file's source.
    size: tuple[int, int] | None = None


@dataclass(frozen=True)
class StreamType:
    """What a stage's rows mean. It is known when the config is read. None is for what only the files can tell."""

    kind: Kind
    # Of one row.
    axes: tuple[str, ...] | None = None
    # For joints: what a third value is, and the name of their order.
    third: Third | None = None
    layout: str | None = None
    # For pictures, flow and joints in pixels.
    frame: PixelFrame | None = None

    @classmethod
    def of(cls, kind: Kind, frame: PixelFrame | None = None) -> "StreamType":
        """What is usual for this kind."""
        has_pixels = kind in ("frames", "depth", "flow", "boxes", "pose")
        return cls(kind, USUAL_AXES.get(kind), "score" if kind == "pose" else None, frame=frame if has_pixels else None)

    @property
    def has_joints(self) -> bool:
        return "joint" in (self.axes or ())

    def with_axes(self, row_shape: tuple[int, ...]) -> "StreamType":
        """Where nobody has declared the axes, rows of ([people,] joints, 2 or 3) are joints."""
        if self.axes is not None:
            return self
        is_joints = len(row_shape) in (2, 3) and row_shape[-1] in (2, 3) and row_shape[-2] >= MIN_JOINTS
        return replace(self, axes=JOINT_AXES if is_joints else ("value",))

    def frame_size(self, facts: Facts) -> tuple[int, int] | None:
        """The width and height of the pictures that its pixels belong to, for one file."""
        if self.frame and self.frame.size:
            return self.frame.size
        size = facts.get("frame_size")
        return (size[0], size[1]) if size else None


@dataclass(frozen=True)
class Rows:
    """`data` is (T, ...), and the rest are (T,). `padded` marks rows that are partly made of repeated input."""

    data: Array
    start_seconds: np.ndarray
    end_seconds: np.ndarray
    padded: np.ndarray

    def __len__(self) -> int:
        return len(self.start_seconds)

    def __getitem__(self, part: slice) -> "Rows":
        return Rows(self.data[part], self.start_seconds[part], self.end_seconds[part], self.padded[part])


def evenly_timed(data: np.ndarray, first_row: int, rate: Fraction | float, row_seconds: float | None = None) -> Rows:
    """Row i starts at i / rate, and by default ends where the next one starts."""
    edges = (first_row + np.arange(len(data) + 1)) / float(rate)
    return Rows(data, edges[:-1], edges[:-1] + row_seconds if row_seconds else edges[1:], np.zeros(len(data), bool))


def concatenate(blocks: list[Rows]) -> Rows:
    return Rows(*(np.concatenate([getattr(block, column.name) for block in blocks]) for column in fields(Rows)))


def to_numpy(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def quantise(values: Array, bound: float) -> Array:
    """The int8 code of each value within +-bound, still as floats."""
    return (values * (INT8_LIMIT / bound)).round().clip(-INT8_LIMIT, INT8_LIMIT)


def dequantise(codes: Array, bound: float) -> Array:
    values = codes * (bound / INT8_LIMIT)
    # This turns -0.0 into the 0.0 that comes back from the store.
    values += 0.0
    return values
