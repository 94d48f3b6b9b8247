"""Timed pictures as a small WebM film, which every current browser plays."""

import io
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av
import cv2
import numpy as np

from reelmill.streams import Rows

HEIGHT = 256
MAX_WIDTH = 640
MAX_FRAMES = 3000
MAX_FPS = 30
MILLISECOND = Fraction(1, 1000)


class Span(NamedTuple):
    start_seconds: float
    end_seconds: float

    @property
    def seconds(self) -> float:
        return self.end_seconds - self.start_seconds

    def percent(self, seconds: float) -> float:
        return round(100 * min(max((seconds - self.start_seconds) / self.seconds, 0), 1), 3)


def shown_rows(blocks: Iterable[Rows], span: Span) -> Iterator[tuple[float, np.ndarray]]:
    """The start and the data of the rows within the span. A long one is thinned."""
    step = max(1 / MAX_FPS, span.seconds / MAX_FRAMES)
    last = -math.inf
    for rows in blocks:
        for start, end, data in zip(rows.start_seconds.tolist(), rows.end_seconds, rows.data, strict=True):
            if start >= span.end_seconds:
                return
            if end > span.start_seconds and (tick := math.floor(start / step + 1e-6)) > last:
                last = tick
                yield start, data


def film(pictures: Iterable[tuple[float, np.ndarray]], span: Span) -> bytes:
    """Its clock starts with the span. Empty without pictures."""
    buffer = io.BytesIO()
    stream = None
    last_pts = -1
    with av.open(buffer, "w", format="webm") as container:
        for seconds, picture in pictures:
            if stream is None:
                options = {"deadline": "realtime", "cpu-used": "8", "crf": "34", "b": "0", "g": "50"}
                stream = container.add_stream("libvpx-vp9", MAX_FPS, options, time_base=MILLISECOND)
                scale = min(HEIGHT / picture.shape[0], MAX_WIDTH / picture.shape[1])
                height, width = (2 * math.ceil(side * scale / 2) for side in picture.shape[:2])
                stream.codec_context.height = height
                stream.codec_context.width = width
            how = cv2.INTER_AREA if len(picture) > height else cv2.INTER_LINEAR
            frame = av.VideoFrame.from_ndarray(cv2.resize(picture, (width, height), interpolation=how))
            last_pts = max(round((seconds - span.start_seconds) * 1000), last_pts + 1) if last_pts >= 0 else 0
            frame.pts = last_pts
            frame.time_base = MILLISECOND
            container.mux(stream.encode(frame))
        if stream:
            container.mux(stream.encode())
    return buffer.getvalue() if stream else b""
