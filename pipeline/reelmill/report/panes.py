"""The moving pictures of one sample's page."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reelmill.config import Config
from reelmill.errors import UserError
from reelmill.report import drawing
from reelmill.report.films import HEIGHT, Span, film, shown_rows
from reelmill.sources.items import Item
from reelmill.store.stream import Stream
from reelmill.utils.skeletons import third_value
from reelmill.workspace.source_rows import source_rows

Pictures = Iterator[tuple[float, np.ndarray]]
SPEED_ROWS = 30
MIN_FULL_PIXELS = 1.0


class Pane(NamedTuple):
    stage: str
    film: bytes
    caption: str = ""
    # A PNG file.
    legend: bytes = b""


@dataclass
class Panes:
    config: Config
    span: Span
    # By stage: the sample's file.
    items: dict[str, Item]
    sample_id: str

    def frames(self, stage: str) -> Pane:
        return Pane(stage, film(self._frames(stage), self.span))

    def flow(self, stage: str, stream: Stream) -> Pane:
        if not len(part := stream.between(*self.span)):
            return Pane(stage, b"")
        speeds = np.linalg.norm(part[:: len(part) // SPEED_ROWS + 1].data, axis=3)
        full_pixels = max(float(np.percentile(speeds, 99.5)), MIN_FULL_PIXELS)
        pictures = (
            (start, drawing.flow_picture(row, full_pixels)) for start, row in shown_rows(part.blocks(), self.span)
        )
        caption = f"full colour at {full_pixels:.1f} pixels a frame"
        return Pane(stage, film(pictures, self.span), caption, drawing.png(drawing.flow_wheel()))

    def heatmaps(self, stage: str, stream: Stream) -> Pane:
        rows = shown_rows(stream.between(*self.span).blocks(), self.span)
        return Pane(stage, film(((start, drawing.heatmap_picture(row)) for start, row in rows), self.span))

    def boxes(self, stage: str, stream: Stream) -> Pane:
        return self._on_frames(stage, stream, drawing.box_painter(stream.data)) or Pane(stage, b"")

    def pose(self, stage: str, stream: Stream) -> Pane:
        points = stream.data[..., :2]
        is_seen = stream.data[..., 2] > drawing.MIN_SCORE
        on_frames = self._on_frames(stage, stream, drawing.skeleton_painter(points, is_seen))
        return on_frames or self._skeleton(stage, stream, points, is_seen)

    def _on_frames(self, stage: str, stream: Stream, paint: drawing.Paint) -> Pane | None:
        """Those that it was found in, where they can be had. If not, their own pane says why."""
        if not (frames := self.config.stages[stage].input):
            return None
        rows = ((start, frame, np.searchsorted(stream.start_seconds, start)) for start, frame in self._frames(frames))
        try:
            return Pane(stage, film(((start, paint(frame, int(row))) for start, frame, row in rows), self.span))
        except UserError:
            return None

    def skeleton(self, stage: str, stream: Stream) -> Pane:
        """(T, [people,] joints, 2 or 3). In 3D it is seen from the front, with y up."""
        data = stream.data.reshape(len(stream), -1, *stream.shape[-2:])
        is_3d = data.shape[3] == 3 and (self.config.stages[stage].type.third or third_value(data)) == "depth"
        return self._skeleton(stage, stream, data[..., :2] * (1, -1 if is_3d else 1), np.abs(data).max(axis=3) > 0)

    def _skeleton(self, stage: str, stream: Stream, points: np.ndarray, is_seen: np.ndarray) -> Pane:
        seen = points[is_seen] if is_seen.any() else np.zeros((1, 2))
        middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
        reach = 1.15 * np.ptp(seen, axis=0).max() or 1
        paint = drawing.skeleton_painter(((points - middle) / reach + 0.5) * HEIGHT, is_seen)
        ground = np.full((HEIGHT, HEIGHT, 3), drawing.GROUND, np.uint8)
        starts = (start for start, _ in shown_rows(stream.blocks(), self.span))
        return Pane(
            stage, film(((s, paint(ground, int(np.searchsorted(stream.start_seconds, s)))) for s in starts), self.span)
        )

    def _frames(self, stage: str) -> Pictures:
        for _, blocks in source_rows(self.config, stage, {self.sample_id: self.items[stage]}):
            yield from shown_rows(blocks, self.span)
