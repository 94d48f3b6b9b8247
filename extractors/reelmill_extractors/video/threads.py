"""Decoding with several threads, and still finding the damage that one thread would.

A threaded decoder forgets to mark about one damaged frame in a hundred, but it never forgets to log it.
"""

import logging
from collections.abc import Callable, Iterator
from typing import TypeVar

import av
import av.logging

# The codecs that are slow enough to gain, and that were tried with damaged files.
THREADED_CODECS = ("h264", "hevc")
# FFmpeg's own limit.
MAX_THREADS = 16

Frame = TypeVar("Frame")


class _Complaints(logging.Handler):
    """Counts what decoders say in their own threads, which no capture of the caller's thread hears."""

    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += 1


_complaints = _Complaints()


def spread_over_threads(track: av.VideoStream, threads: int) -> bool:
    """Whether it was. Call it before anything is decoded."""
    codec = track.codec_context
    if threads == 1 or codec.name not in THREADED_CODECS:
        return False
    logger = logging.getLogger(f"libav.{codec.name}")
    logger.addHandler(_complaints)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    codec.thread_type = "FRAME"
    # One of them is always waiting for the caller.
    codec.thread_count = min(threads + 1, MAX_THREADS)
    return True


def rechecked(frames: Iterator[Frame], check_with_one_thread: Callable[[], None]) -> Iterator[Frame]:
    """The check runs at the first complaint, before the frame that it may be about is passed on."""
    count = _complaints.count
    for frame in frames:
        if _complaints.count > count:
            check_with_one_thread()
            yield frame
            yield from frames
            return
        yield frame
    if _complaints.count > count:
        check_with_one_thread()
