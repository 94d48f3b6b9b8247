"""A video file or a folder of images, as blocks of timed frames."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from reelmill.errors import SampleError
from reelmill.streams import Facts, Rows
from reelmill_extractors.video import timing
from reelmill_extractors.video.container import damage_handler, decoded_frames, open_video
from reelmill_extractors.video.decode import FrameSource
from reelmill_extractors.video.decord_frames import decord_frames
from reelmill_extractors.video.images import timed_images
from reelmill_extractors.video.picture import Painter

BLOCK_BYTES = 4_000_000
MAX_BLOCK_FRAMES = 16
# What FFmpeg assumes for a raw stream that states no rate.
UNSTATED_FPS = Fraction(25)

Frames = Iterator[timing.Timed[Any]]


def read_frames(
    path: Path, facts: Facts, settings: FrameSource, painter_class: type[Painter], use_decord: bool = False
) -> Iterator[Rows]:
    on_damage = damage_handler(facts, settings.on_damage)
    with ExitStack() as stack:
        frames: Frames
        if path.is_dir():
            if not (rate := settings.image_fps or settings.fps):
                raise SampleError("it is a folder of images, which have no rate of their own. Set `image_fps`")
            frames, pixel_aspect = timed_images(path, rate), None
        else:
            stream = stack.enter_context(open_video(path, on_damage))
            frames, pixel_aspect = _timed(stream, decoded_frames(stream, on_damage)), stream.sample_aspect_ratio
        first = next(frames, None)
        if first is None:
            raise SampleError("no frame could be decoded. Check the file")
        painter = painter_class(first.frame, pixel_aspect, settings.short_side, settings.size)
        facts.update(native_size=painter.native_size, frame_size=painter.size)
        frames, paint = chain([first], frames), painter.paint
        if use_decord and not path.is_dir():
            # decord hides damage, so PyAV reads the file through first.
            for _ in frames:
                pass
            frames, paint = decord_frames(path, painter.size), np.asarray  # type: ignore[assignment]
        frames = _counted(frames, facts)
        block_frames = min(BLOCK_BYTES // (3 * painter.size[0] * painter.size[1]) + 1, MAX_BLOCK_FRAMES)
        yield from _blocks(timing.resampled(frames, settings.fps) if settings.fps else frames, paint, block_frames)


def _timed(stream: av.VideoStream, frames: Iterator[av.VideoFrame]) -> Frames:
    period = 1 / (stream.guessed_rate or stream.average_rate or UNSTATED_FPS)
    tick = stream.time_base or period
    clock_may_jump = av.format.Flags.ts_discont in av.format.Flags(stream.container.format.flags)
    stamped = ((frame, None if frame.pts is None else frame.pts * tick) for frame in frames)
    ordered = timing.with_sorted_times(timing.without_clock_jumps(stamped, period, clock_may_jump))
    return timing.on_display(ordered, period, tick)


def _counted(frames: Frames, facts: Facts) -> Frames:
    for count, shown in enumerate(frames, 1):
        facts.update(native_frames=count, native_fps=float(count / shown.end), duration_seconds=float(shown.end))
        yield shown


def _blocks(frames: Frames, paint: Callable[[Any], np.ndarray], block_frames: int) -> Iterator[Rows]:
    block: list[tuple[np.ndarray, float, float]] = []
    painted = None
    for frame, start, end in frames:
        if frame is not painted:
            painted, picture = frame, paint(frame)
        block.append((picture, float(start), float(end)))
        if len(block) == block_frames:
            yield _rows(block)
            block = []
    if block:
        yield _rows(block)


def _rows(block: list[tuple[np.ndarray, float, float]]) -> Rows:
    pictures, starts, ends = map(np.array, zip(*block, strict=True))
    return Rows(pictures, starts, ends, np.zeros(len(block), bool))
