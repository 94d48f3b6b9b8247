"""The `heatmaps` operator."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from reelmill.errors import SampleError
from reelmill.operators import Earlier, Render, WholeStream
from reelmill.streams import Facts, StreamType
from reelmill.utils.skeletons import LAYOUTS, MAX_SCORE, Third, limbs_of, third_value
from reelmill_extractors.pose.rendering import MIN_SCORE, draw_joints, draw_limbs

COMPACT_PADDING = 1.25
MIN_COMPACT_PIXELS = 10
# The axes that become a map's x and y.
VIEWS = {"front": [0, 1], "side": [2, 1], "top": [0, 2]}

Pair = Field(min_length=2, max_length=2)


def _may_be_scores(values: np.ndarray) -> bool:
    return bool(0 <= values.min() <= values.max() < MAX_SCORE)


class Heatmaps(WholeStream):
    """PoseC3D's volumes: (T, joints or limbs or both, size, size) in [0, 1]."""

    version = 1
    mixes_samples = True
    corrections = 1
    takes = ("pose", "skeleton", "arrays")
    gives = "heatmaps"

    size: int = Field(56, ge=4, le=1024)
    sigma: float = Field(0.6, ge=0.1, le=32)
    maps: Literal["joints", "limbs", "both"] = "joints"
    compact: bool = True
    # These follow from the input unless given.
    layout: Literal["coco17", "kinect20", "kinect25"] | None = None
    limbs: Annotated[list[Annotated[list[NonNegativeInt], Pair]], Field(min_length=1)] | None = None
    third: Literal["score", "depth"] | None = None
    frame_size: Annotated[list[PositiveInt], Pair] | None = None
    view: Literal["front", "side", "top"] = "front"

    @model_validator(mode="after")
    def _has_one_layout(self) -> Self:
        if self.layout and self.limbs:
            raise ValueError("has both layout and limbs. Keep one of them")
        return self

    def validity(self, data: np.ndarray) -> np.ndarray:
        return data.max(axis=(1, 2, 3)) > 0

    def check_input(self, input_type: StreamType) -> None:
        if input_type.axes and not input_type.has_joints:
            raise ValueError("gives no joints, and heatmaps needs them")
        if self.layout and input_type.layout and LAYOUTS[self.layout][0] != LAYOUTS[input_type.layout][0]:
            raise ValueError(f"gives joints in the layout {input_type.layout}, not {self.layout}")

    def renderer(self, data: np.ndarray, input_type: StreamType, facts: Facts) -> Render:
        keypoints = data[:, None] if data.ndim == 3 else data
        if keypoints.ndim != 4 or keypoints.shape[3] not in (2, 3):
            raise SampleError(f"its input has the shape {data.shape}, not (T, [people,] joints, 2 or 3)")
        joints = keypoints.shape[2]
        layout = self.layout or input_type.layout or {count: name for name, (count, _) in LAYOUTS.items()}.get(joints)
        if layout and LAYOUTS[layout][0] != joints:
            raise SampleError(f"its input has {joints} joints, and the layout {layout} has {LAYOUTS[layout][0]}")
        third = None
        if data.shape[-1] == 3:
            third = self.third or input_type.third or self._guess_third(keypoints, layout)
        if third == "score" and not self.layout and layout != "coco17" and input_type.kind == "arrays":
            # OpenPose also has 25 joints, in another order than Kinect's.
            layout = None
        scores = keypoints[..., 2].clip(0, 1) if third == "score" else np.sign(np.abs(keypoints).max(axis=3))
        points = keypoints[..., :2].astype(float)
        if third == "depth":
            # In 3D, y points up.
            points = keypoints[..., VIEWS[self.view]] * (1.0, -1.0)
        frame_size = self.frame_size or input_type.frame_size(facts)
        corner, sides = self._region(points[scores >= MIN_SCORE], None if third == "depth" else frame_size)
        points = (points - corner) * (self.size / sides)
        limbs = self._limbs(layout, points) if self.maps != "joints" else np.zeros((0, 2), int)
        first_limb = 0 if self.maps == "limbs" else joints

        def render(rows: slice) -> np.ndarray:
            maps = np.zeros((len(points[rows]), first_limb + len(limbs), self.size, self.size), np.float32)
            if len(maps) and first_limb:
                draw_joints(maps, 0, points[rows], scores[rows], self.sigma)
            if len(maps) and len(limbs):
                draw_limbs(maps, first_limb, points[rows], scores[rows], self.sigma, limbs)
            return maps

        return render

    def why_outdated(self, earlier: Earlier) -> str | None:
        size = earlier.input_type.frame_size(earlier.facts)
        if size and not self.frame_size and list(size) != earlier.facts.get("frame_size"):
            return "its joints were drawn in the video's frame, and not in the crop's"
        if self.third or self.limbs or earlier.input_type.kind != "arrays" or (data := earlier.input_data()) is None:
            return None
        was_drawn_in_3d = data.shape[-2:] in ((20, 3), (25, 3))
        is_score = was_drawn_in_3d and (earlier.input_type.third or third_value(data)) == "score"
        return "its scores were drawn as depths" if is_score else None

    def _guess_third(self, keypoints: np.ndarray, layout: str | None) -> Third:
        if third_value(keypoints) == "score":
            return "score"
        if layout is None or self.limbs or (layout == "coco17" and not _may_be_scores(keypoints[..., 2])):
            raise SampleError("its joints have three values. Say what the last is: `third: score` or `third: depth`")
        return "score" if layout == "coco17" else "depth"

    def _region(self, points: np.ndarray, frame: Sequence[int] | None) -> tuple[np.ndarray, np.ndarray]:
        """The corner and the sides of what the maps show: a square round everyone in the whole stream, or the frame."""
        low, high = (points.min(axis=0), points.max(axis=0)) if len(points) else (np.zeros(2), np.zeros(2))
        if frame and (not self.compact or (high - low).min() < MIN_COMPACT_PIXELS):
            return np.zeros(2), np.array(frame)
        if not self.compact:
            raise SampleError("`compact: false` needs 2D joints and the size of their frame. Set `frame_size`")
        reach = COMPACT_PADDING * (high - low).max() / 2 or 1.0
        corners = (low + high) / 2 + np.array([[-reach], [reach]])
        # PoseC3D crops whole pixels. Without a frame the units may be anything.
        corners = np.trunc(corners) if frame else corners
        return corners[0], corners[1] - corners[0]

    def _limbs(self, layout: str | None, points: np.ndarray) -> np.ndarray:
        limbs = np.array(self.limbs or (limbs_of(layout, points) if layout else []))
        if not len(limbs) or limbs.max() >= points.shape[2]:
            raise SampleError(f"its input has {points.shape[2]} joints. Give `limbs` as pairs of them, counted from 0")
        return limbs
