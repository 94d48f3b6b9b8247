"""A video file or a folder of images, as blocks of timed frames."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from reelmill.errors import SampleError
from reelmill.streams import Facts, Rows
from reelmill_extractors.video import timing
from reelmill_extractors.video.container import check_whole_video, damage_handler, open_video
from reelmill_extractors.video.decord_frames import decord_frames
from reelmill_extractors.video.images import timed_images
from reelmill_extractors.video.interlacing import deinterlaced, stated_parity
from reelmill_extractors.video.picture import Painter
from reelmill_extractors.video.playback import Playback
from reelmill_extractors.video.seeking import stamps_to_skip
from reelmill_extractors.video.settings import FrameSettings
from reelmill_extractors.video.threads import rechecked, spread_over_threads
from reelmill_extractors.video.tracks import exact, start_of

BLOCK_BYTES = 4_000_000
MAX_BLOCK_FRAMES = 16
MAX_RATE_DENOMINATOR = 10_000
# Far more than times are ever rounded by.
SKIP_MARGIN_SECONDS = 1
# From this many rows for each interlaced frame on, both of its moments are used.
ROWS_FOR_BOTH_FIELDS = Fraction(3, 2)

Frames = Iterator[timing.Timed[Any]]


def read_frames(
    path: Path,
    facts: Facts,
    settings: FrameSettings,
    painter_class: type[Painter],
    use_decord: bool = False,
    threads: int = 1,
    first_row: int = 0,
) -> Iterator[Rows]:
    on_damage = damage_handler(facts, settings.on_damage)
    is_file = not path.is_dir()
    left_out = timing.NOTHING
    with ExitStack() as stack:
        frames: Frames
        if is_file:
            track = stack.enter_context(open_video(path, on_damage, painter_class.is_depth))
            playback = Playback(track)
            if first_row and settings.on_damage == "fail" and not use_decord and not stated_parity(track):
                playback.skip(_stamps_before(first_row, path, settings, playback, track))
                left_out = playback.left_out
            frames = playback.frames(on_damage)
            # What threads make of a damaged frame differs from run to run.
            if settings.on_damage == "fail" and spread_over_threads(track, threads):
                # PyAV 18.1.0 and 19.0.0 hang if they free a decoder while one of its threads is logging.
                stack.callback(track.codec_context.flush_buffers)
                frames = rechecked(frames, partial(check_whole_video, path, on_damage))
            period = playback.period
            pixel_aspect = exact(track.sample_aspect_ratio)
        elif settings.folder_fps:
            frames = timed_images(path, settings.folder_fps)
            period = 1 / settings.folder_fps
            pixel_aspect = None
        else:
            raise SampleError("it is a folder of images, which have no rate of their own. Set `image_fps`")

        first = next(frames, None)
        if first is None:
            raise SampleError("no frame could be decoded. Check the file")
        frames = chain([first], frames)
        painter = painter_class(first.frame, pixel_aspect, settings.short_side, settings.size)
        facts["native_size"] = painter.native_size
        facts["frame_size"] = painter.size

        paint: Callable[[Any], np.ndarray] = painter.paint
        first_seconds = first.start - left_out.seconds
        if is_file and use_decord:
            # decord hides damage, so PyAV reads the file through first.
            for _ in frames:
                pass
            frames = decord_frames(path, painter.size)
            paint = np.asarray
            first_seconds = Fraction(0)
        frames = _counted(frames, period, facts, left_out)
        if is_file and not use_decord and not painter.is_depth:
            both_fields = (settings.fps or 0) * period >= ROWS_FOR_BOTH_FIELDS
            frames = deinterlaced(frames, both_fields, stated_parity(track))
        yield from _as_rows(frames, paint, painter.size, settings.fps, first_seconds, first_row, left_out.frames)


def _stamps_before(
    row: int, path: Path, settings: FrameSettings, playback: Playback, track: av.VideoStream
) -> list[int]:
    if not settings.fps:
        return stamps_to_skip(path, most_frames=row)
    seconds = row / settings.fps - playback.delay_of(start_of(track))
    return stamps_to_skip(path, most_seconds=seconds - SKIP_MARGIN_SECONDS)


def read_array(pictures: np.ndarray, fps: float, facts: Facts, settings: FrameSettings) -> Iterator[Rows]:
    """(T, H, W, 3) uint8 RGB, resized and resampled as a file's frames are."""
    # Finds 30000/1001 in 29.97002997.
    period = 1 / Fraction(float(fps)).limit_denominator(MAX_RATE_DENOMINATOR)
    images = (av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24") for picture in pictures)
    first = next(images)
    painter = Painter(first, None, settings.short_side, settings.size)
    facts["native_size"] = painter.native_size
    facts["frame_size"] = painter.size
    frames = (timing.Timed(image, n * period, (n + 1) * period) for n, image in enumerate(chain([first], images)))
    return _as_rows(_counted(frames, period, facts), painter.paint, painter.size, settings.fps, Fraction(0))


def _as_rows(
    frames: Frames,
    paint: Callable[[Any], np.ndarray],
    size: list[int],
    fps: Fraction | None,
    first_seconds: Fraction,
    first_row: int = 0,
    left_out_frames: int = 0,
) -> Iterator[Rows]:
    rows = timing.resampled(frames, fps, first_row) if fps else islice(frames, first_row - left_out_frames, None)
    block_frames = min(BLOCK_BYTES // (3 * size[0] * size[1]) + 1, MAX_BLOCK_FRAMES)
    return _blocks(_painted(rows, paint), block_frames, first_seconds)


def _counted(frames: Frames, period: Fraction, facts: Facts, left_out: timing.LeftOut = timing.NOTHING) -> Frames:
    """The native rate is the stated one if most frames keep to it, and otherwise the average."""
    regular_count = left_out.regular_frames
    total_seconds = left_out.seconds
    for count, shown in enumerate(frames, left_out.frames + 1):
        seconds = shown.end - shown.start
        regular_count += seconds == period
        total_seconds += seconds
        native_fps = 1 / period if 2 * regular_count > count else count / total_seconds
        facts["native_frames"] = count
        facts["native_fps"] = float(native_fps)
        facts["duration_seconds"] = float(shown.end)
        yield shown


def _painted(frames: Frames, paint: Callable[[Any], np.ndarray]) -> Frames:
    """A frame that fills several rows is painted once."""
    painted = None
    for frame, start, end in frames:
        if frame is not painted:
            painted = frame
            picture = paint(frame)
        yield timing.Timed(picture, start, end)


def _blocks(pictures: Frames, block_frames: int, first_seconds: Fraction) -> Iterator[Rows]:
    """Rows before the first frame's time only repeat it, and so count as padding."""
    while block := list(islice(pictures, block_frames)):
        starts = np.array([shown.start for shown in block], float)
        ends = np.array([shown.end for shown in block], float)
        is_early = (starts + ends) / 2 < float(first_seconds)
        yield Rows(np.array([shown.frame for shown in block]), starts, ends, is_early)
