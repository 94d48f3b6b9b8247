"""Other projects store no times. They work them out from a window, a stride and a frame rate, so those must fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from reelmill.config import Config
from reelmill.config.stages import chain_to
from reelmill.errors import UserError
from reelmill.exports.selection import Selection
from reelmill.operators import Transform
from reelmill.store.stream import Stream
from reelmill.workspace.reader import StageStreams

FEATURE_KINDS = ("features", "arrays")
# Rows that did not come from frames are taken to be this many frames apart, as published snippets are.
NOMINAL_STRIDE = 16
SNIPPET_SECONDS = 0.64
# A cut that was made without encoding lacks the B-frames between its last few frames.
CUT_FRAMES = 3


class Timing(NamedTuple):
    """In frames. Row i is centred on frame i * stride + window / 2."""

    window: int
    stride: int
    has_frames: bool


class Clip(NamedTuple):
    """`rows` has one (T, D) array for each stream."""

    rows: list[np.ndarray]
    fps: float
    duration_seconds: float

    @property
    def joined(self) -> np.ndarray:
        return np.concatenate(self.rows, axis=1)


@dataclass
class TimedFeatures:
    """Feature streams that share one timing."""

    selection: Selection

    def __post_init__(self) -> None:
        self.streams = self.selection.streams(FEATURE_KINDS, most=2)
        config = self.selection.config
        self.timing, *others = (_timing_of(config, stream) for stream in self.streams)
        if any(other[:2] != self.timing[:2] for other in others):
            raise self.refusal("one window and stride in all its stages", "Give them the same `window` and `stride`")

    def refusal(self, need: str, cure: str) -> UserError:
        found = "; ".join(
            f"{stream.name} has {_describe(_timing_of(self.selection.config, stream), stream)}"
            for stream in self.streams
        )
        return UserError(f"{self.selection.format_name} needs {need}, but {found}. {cure}, and run again.")

    def clips(self, ids: list[str]) -> Iterator[tuple[str, Clip]]:
        return self.selection.each(((each, self._clip(each)) for each in ids), len(ids))

    def snippets(self, ids: list[str]) -> Iterator[tuple[str, Clip]]:
        """For the weakly supervised projects, whose timing is fixed in their code."""
        for sample_id, clip in self.clips(ids):
            if self.timing.window != self.timing.stride or abs(self.timing.stride / clip.fps - SNIPPET_SECONDS) > 1e-4:
                cure = "Set `fps: 25` in decode, and `window: 16, stride: 16, edges: drop` in the features"
                raise self.refusal(
                    "rows of 0.64 s that do not overlap",
                    cure if self.timing.has_frames else "Set `rate: 25/16` if that is their rate",
                )
            yield sample_id, clip

    def _clip(self, sample_id: str) -> Clip:
        streams = [each[sample_id] for each in self.streams]
        fps = _fps(streams[0], self.timing)
        length = min(map(len, streams))
        # Published RGB and flow features often differ by a row.
        if max(map(len, streams)) > length + 1:
            raise self.refusal(f'as many rows in each stage of "{sample_id}"', "Give them one source and rate")
        for stream in streams:
            if len(stream.shape) > 2:
                raise self.refusal(f"one vector a row, not {stream.shape[1:]}", "Use one crop and no `grid`")
            if _frames_off(stream, self.timing, fps) > 1 + self.timing.stride / 4:
                cure = f'The rows of "{sample_id}" are not evenly spaced at one rate. Set `fps` in decode'
                raise self.refusal("evenly spaced rows", cure)
        duration = streams[0].provenance["source"].get("duration_seconds") or float(streams[0].end_seconds[-1])
        # Their first row is at 0 s, so ours repeats until a late picture begins.
        rows = np.arange(-_rows_before(streams[0], self.timing, fps), length).clip(0)
        return Clip([stream.data[rows].reshape(len(rows), -1).astype(np.float32) for stream in streams], fps, duration)


def _rows_before(stream: Stream, timing: Timing, fps: float) -> int:
    return round(stream.start_seconds[0] * fps / timing.stride)


def _frames_off(stream: Stream, timing: Timing, fps: float) -> float:
    """How far a row lies, at most, from where the other project would put it. A cut may have lost its last frames."""
    numbers = _rows_before(stream, timing, fps) + np.arange(len(stream))
    errors = np.abs(stream.start_seconds * fps - numbers * timing.stride)
    return float(errors[: max(2, len(errors) - CUT_FRAMES // timing.stride)].max())


def _timing_of(config: Config, streams: StageStreams) -> Timing:
    source, *later = chain_to(streams.name, config.stages)
    if source.operator.gives not in ("frames", "depth"):
        stream = next((each for each in streams.values() if len(each) > 1), None)
        if stream is None:
            raise UserError(f"{streams.name} has one row a sample, so no timing. Give it a `rate`, or export to npy.")
        row_share = (stream.end_seconds[0] - stream.start_seconds[0]) / np.diff(stream.start_seconds[:2])[0]
        return Timing(round(NOMINAL_STRIDE * row_share), NOMINAL_STRIDE, has_frames=False)
    size = stride = 1
    for window in (stage.operator.sliding_window() for stage in later if isinstance(stage.operator, Transform)):
        # A centred or repeating window's row is timed like one row of its input.
        size += (window.size - 1) * stride * (window.edges == "drop")
        stride = stride * window.stride
    return Timing(size, stride, has_frames=True)


def _fps(stream: Stream, timing: Timing) -> float:
    if len(stream) > 1 and not timing.has_frames:
        return timing.stride / float(np.diff(stream.start_seconds[:2])[0])
    if not timing.has_frames:
        return timing.window / float(stream.end_seconds[0] - stream.start_seconds[0])
    if chosen_fps := stream.recipe[0]["parameters"].get("fps"):
        return float(Fraction(chosen_fps))
    rates = [stream.provenance["source"]["native_fps"]]
    if len(stream) > 1:
        steps = np.diff(stream.start_seconds)
        rates += [round(timing.stride / float(step), 9) for step in (np.median(steps), steps.mean())]
    return min(rates, key=lambda fps: round(_frames_off(stream, timing, fps), 3))


def _describe(timing: Timing, streams: StageStreams) -> str:
    fps = _fps(next(iter(streams.values())), timing)
    if not timing.has_frames:
        return f"{fps / timing.stride:.4g} rows a second, each of {timing.window / fps:.3g} s"
    return f"rows of {timing.window} frames at a stride of {timing.stride} and {fps:.4g} fps"
