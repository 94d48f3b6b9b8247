"""Holding the labels' times against the lengths of the samples."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from reelmill.errors import UserError, count
from reelmill.labels.entry import OVERRUN_SECONDS, Entry

Span = tuple[float, float]
# From a sample's id to its seconds, if it has a length.
DurationOf = Callable[[str], float | None]

# A clip that was cut without encoding starts at a keyframe, and so is a little longer than its label.
CUT_SLACK_SHARE = 0.5


def as_segment_samples(entries: list[Entry], notes: list[str]) -> list[Entry]:
    """Where a video has several segments, each becomes a sample."""
    if not any(entry.segment and not entry.is_point for entry in entries):
        return entries
    spans = defaultdict(set)
    for entry in entries:
        if not entry.is_point:
            spans[entry.video].add(entry.segment)
    if points := [entry for entry in entries if entry.is_point]:
        notes.append(
            f"Left out {count(len(points), 'single moment')}, as at {points[0].place}: a sample needs a length."
        )
    return [replace(entry, is_own_sample=len(spans[entry.video]) > 1) for entry in entries if not entry.is_point]


def spans_by_video(entries: Iterable[Entry]) -> dict[str, Span]:
    """From the start of each video's first timed label to the end of its last."""
    timed = defaultdict(list)
    for entry in entries:
        if not entry.is_ambiguous and (span := entry.segment or entry.cut):
            timed[entry.video].append(span)
    return {video: (min(spans)[0], max(end for _, end in spans)) for video, spans in timed.items()}


def labelled_parts(entries: Iterable[Entry], duration_of: DurationOf) -> dict[str, Span]:
    """By id, for the samples whose label is of only a part. The times of a clip that is cut already do not count."""
    timed = {}
    for video, (start, end) in spans_by_video(entries).items():
        if (duration := duration_of(video)) is not None and start < end:
            timed[video] = (start, end, duration)
    cut_count = sum(_is_cut(*times) and times[1] > times[2] + OVERRUN_SECONDS for times in timed.values())
    # The table then holds times in the recordings that the clips came from, also where those happen to fit.
    if cut_count > len(timed) / 2:
        return {}
    parts = {}
    for video, (start, end, duration) in timed.items():
        if duration <= end - start:
            continue
        is_cut = _is_cut(start, end, duration)
        if end <= duration + OVERRUN_SECONDS or (start < duration and not is_cut):
            parts[video] = max(start, 0), min(end, duration)
        elif not is_cut:
            raise UserError(
                f'The label of "{video}" is from {start:g} to {end:g}, and the video lasts {duration:.1f} s. Give the '
                "times in seconds from its start. If it is trimmed already, `ignore` the times in `label_columns`."
            )
    return parts


def _is_cut(start: float, end: float, duration: float) -> bool:
    return duration <= (1 + CUT_SLACK_SHARE) * (end - start)


def overrunning(entries: Iterable[Entry], duration_of: DurationOf) -> list[str]:
    """The videos with a segment past their end. Published labels have a few. Where most do, they are not seconds."""
    spans = spans_by_video(entry for entry in entries if entry.segment)
    lengths = {video: duration_of(video) or math.inf for video in spans}
    late = [video for video, (_, end) in spans.items() if end > lengths[video] + OVERRUN_SECONDS]
    if len(late) > len(spans) / 2:
        raise UserError(
            f'Most segments run past their videos: one of "{late[0]}" ends at {spans[late[0]][1]:g}, and the video at '
            f"{lengths[late[0]]:.1f} s. Give the times in seconds, not in frames."
        )
    return late
