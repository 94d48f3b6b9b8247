"""Which part of its video each sample is."""

from functools import cache

import numpy as np

from reelmill.config.schema import Experiment, Localization
from reelmill.errors import count, listing
from reelmill.labels import Labels
from reelmill.labels.entry import Entry
from reelmill.labels.spans import Span, labelled_parts, overrunning
from reelmill.workspace.reader import StageStreams


class Durations:
    """In seconds, or None where there is no length. Each file is asked once."""

    def __init__(self, streams: list[StageStreams]) -> None:
        self.streams = streams
        by_name = {stream.name: stream for stream in streams}
        self.of_stream = cache(lambda stage, video: by_name[stage].duration_seconds(video))

    def of_video(self, video: str) -> float | None:
        """Its longest stream's."""
        return max(filter(None, (self.of_stream(stream.name, video) for stream in self.streams)), default=None)


def within_videos(samples: list[Entry], durations: Durations, notes: list[str]) -> np.ndarray:
    """(samples,) bool. Published labels have a few segments that start after their video's end."""
    if not any(entry.is_own_sample for entry in samples):
        return np.ones(len(samples), bool)
    if late := overrunning(samples, durations.of_video):
        notes.append(f"Labels run past the end of {listing(late, 5)}.")
    is_within = np.array([_starts_before(entry.segment, durations.of_video(entry.video)) for entry in samples])
    if beyond := [samples[index].sample_id for index in np.flatnonzero(~is_within)]:
        notes.append(f"Left out {count(len(beyond), 'segment')} after the video's end: {listing(beyond, 5)}.")
    return is_within


def parts_of(
    experiment: Experiment, samples: list[Entry], labels: Labels, durations: Durations, notes: list[str]
) -> dict[str, Span]:
    """By id, for the samples that are only a part of their video."""
    videos = {entry.video for entry in samples}
    timed = [entry for entry in labels.everything if entry.segment and entry.video in videos]
    if isinstance(experiment, Localization):
        late = overrunning(timed, durations.of_video)
        if late and experiment.supervision != "video":
            notes.append(f"Labels run past the end of {listing(late)}. Training leaves out what lies beyond it.")
        return {}
    if timed and all(entry.is_point for entry in timed):
        notes.append("The labels' times are not used: a classifier sees each whole sample. See `task: localize`.")
        return {}
    if not experiment.has_segment_samples and timed:
        notes.append("The labels' times are not used: each whole video is a sample. See `samples: segments`.")
        return {}
    if any(entry.is_own_sample for entry in samples):
        notes.append(f"Each labelled segment is a sample: {len(samples):,} in {count(len(videos), 'video')}.")
        return {
            entry.sample_id: _clipped(entry.segment, durations.of_video(entry.video))
            for entry in samples
            if entry.segment
        }
    # With one label each, the videos may be cut already.
    parts = labelled_parts(samples, durations.of_video)
    if parts:
        notes.append(f"In {count(len(parts), 'sample')}, only the labelled span is used, and not the whole video.")
    return parts


def has_rows(stream: StageStreams, samples: list[Entry], parts: dict[str, Span], durations: Durations) -> np.ndarray:
    """(samples,) bool. One of a video's streams may end before the others."""
    finished = set(stream)
    has = np.array([entry.video in finished for entry in samples])
    for index, entry in enumerate(samples):
        if has[index] and entry.sample_id in parts:
            has[index] = _starts_before(parts[entry.sample_id], durations.of_stream(stream.name, entry.video))
    return has


def _starts_before(span: Span | None, seconds: float | None) -> bool:
    return span is None or seconds is None or span[0] < seconds


def _clipped(span: Span, seconds: float | None) -> Span:
    return max(span[0], 0), min(span[1], seconds or span[1])
