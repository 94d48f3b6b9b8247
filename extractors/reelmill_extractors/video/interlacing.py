"""An interlaced frame holds two moments, in alternate lines. FFmpeg's bwdif filter makes a whole picture of one."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, groupby

import av

from reelmill_extractors.video.timing import Timed

Shown = Timed[av.VideoFrame]

# These say of each frame whether it is interlaced.
SELF_MARKING_CODECS = ("h264", "mpeg2video", "mpeg4", "dvvideo", "prores", "vc1", "ffv1", "dnxhd")
# By FFmpeg's field order.
PARITIES = {2: "tff", 3: "bff", 4: "tff", 5: "bff"}


def stated_parity(track: av.VideoStream) -> str | None:
    """Which field comes first, "tff" or "bff", if only the container says that the track is interlaced."""
    codec = track.codec_context
    return None if codec.name in SELF_MARKING_CODECS else PARITIES.get(codec.field_order)


def deinterlaced(frames: Iterable[Shown], both_fields: bool, parity: str | None) -> Iterator[Shown]:
    """Each interlaced frame becomes its first moment, or with `both_fields` two frames. The others stay as they are.

    With a `parity`, all frames are interlaced.
    """
    # A filter takes one size, and a broadcast may change it.
    for _, alike in groupby(frames, lambda shown: (shown.frame.width, shown.frame.height, shown.frame.format.name)):
        for shown in alike:
            if parity or shown.frame.interlaced_frame:
                yield from _filtered(shown.frame, chain([shown], alike), both_fields, parity)  # noqa: B031
            else:
                yield shown


def _filtered(
    template: av.VideoFrame, frames: Iterator[Shown], both_fields: bool, parity: str | None
) -> Iterator[Shown]:
    graph = av.filter.Graph()
    graph.threads = 1
    layout = f"video_size={template.width}x{template.height}:pix_fmt={template.format.name}:time_base=1"
    source = graph.add("buffer", f"{layout}:colorspace={template.colorspace}:range={template.color_range}")
    mode = "send_field" if both_fields else "send_frame"
    chosen = f"deint=all:parity={parity}" if parity and not template.interlaced_frame else "deint=interlaced"
    bwdif = graph.add("bwdif", f"mode={mode}:{chosen}")
    graph.link_nodes(source, bwdif, graph.add("buffersink")).configure()
    # The filter looks one frame ahead, so the times of its results wait here.
    spans: deque[tuple[Fraction, Fraction]] = deque()
    for number, (frame, start, end) in enumerate(frames):
        middle = (start + end) / 2
        if both_fields and (parity or frame.interlaced_frame):
            spans.extend([(start, middle), (middle, end)])
        else:
            spans.append((start, end))
        frame.pts = number
        graph.vpush(frame)
        yield from _results(graph, spans)
    graph.vpush(None)
    yield from _results(graph, spans)


def _results(graph: av.filter.Graph, spans: deque[tuple[Fraction, Fraction]]) -> Iterator[Shown]:
    while spans:
        try:
            frame = graph.vpull()
        except (av.BlockingIOError, av.EOFError):
            return
        yield Timed(frame, *spans.popleft())
