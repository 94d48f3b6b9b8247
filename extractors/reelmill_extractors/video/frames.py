"""A video file as blocks of timed RGB frames."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

from reelmill.errors import SampleError
from reelmill.streams import Facts, Rows
from reelmill_extractors.video import timing
from reelmill_extractors.video.container import decoded_frames, open_video
from reelmill_extractors.video.picture import Painter

BLOCK_BYTES = 4_000_000
MAX_BLOCK_FRAMES = 16
# What FFmpeg assumes for a raw stream that states no rate.
UNSTATED_FPS = Fraction(25)


def read_frames(
    path: Path, facts: Facts, fps: Fraction | None, short_side: int | None, size: list[int] | None, keep_damaged: bool
) -> Iterator[Rows]:
    def on_damage(reason: str) -> None:
        if not keep_damaged:
            raise SampleError(
                f"the video is damaged: {reason}. Replace it, or set `on_damage: keep` to use what decodes"
            )
        facts.setdefault("damage", reason)

    with open_video(path, on_damage) as stream:
        frames = _timed(stream, decoded_frames(stream, on_damage), facts)
        first = next(frames, None)
        if first is None:
            raise SampleError("no frame could be decoded. Check the file")
        painter = Painter(first.frame, stream.sample_aspect_ratio, short_side, size)
        facts["native_size"] = painter.native_size
        frames = chain([first], frames)
        yield from _blocks(timing.resampled(frames, fps) if fps else frames, painter)


def _timed(
    stream: av.VideoStream, frames: Iterator[av.VideoFrame], facts: Facts
) -> Iterator[timing.Timed[av.VideoFrame]]:
    period = 1 / (stream.guessed_rate or stream.average_rate or UNSTATED_FPS)
    tick = stream.time_base or period
    clock_may_jump = av.format.Flags.ts_discont in av.format.Flags(stream.container.format.flags)
    stamped = ((frame, None if frame.pts is None else frame.pts * tick) for frame in frames)
    ordered = timing.with_sorted_times(timing.without_clock_jumps(stamped, period, clock_may_jump))
    for count, shown in enumerate(timing.on_display(ordered, period, tick), 1):
        facts.update(native_frames=count, native_fps=float(count / shown.end), duration_seconds=float(shown.end))
        yield shown


def _blocks(frames: Iterator[timing.Timed[av.VideoFrame]], painter: Painter) -> Iterator[Rows]:
    block_frames = min(BLOCK_BYTES // (3 * painter.size[0] * painter.size[1]) + 1, MAX_BLOCK_FRAMES)
    block: list[tuple[np.ndarray, float, float]] = []
    painted = None
    for frame, start, end in frames:
        if frame is not painted:
            painted, picture = frame, painter.paint(frame)
        block.append((picture, float(start), float(end)))
        if len(block) == block_frames:
            yield _rows(block)
            block = []
    if block:
        yield _rows(block)


def _rows(block: list[tuple[np.ndarray, float, float]]) -> Rows:
    pictures, starts, ends = map(np.array, zip(*block, strict=True))
    return Rows(pictures, starts, ends, np.zeros(len(block), bool))
