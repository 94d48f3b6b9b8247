"""What a model must know of each stream, judged from a few training samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Literal

import numpy as np

from reelmill.config.methods import HEATMAP_ENCODERS, POOLED_ENCODERS
from reelmill.errors import UserError
from reelmill.labels.spans import Span
from reelmill.store.stream import Stream
from reelmill.streams import StreamType
from reelmill.train.encoders import WIDTH
from reelmill.utils.skeletons import third_value
from reelmill.workspace.reader import StageStreams

Form = Literal["vectors", "skeleton", "heatmaps"]

INSPECTED_SAMPLES = 50
MAX_STEPS = {"vectors": 64, "skeleton": 32, "heatmaps": 12}
MIN_SEQUENCE_ROWS = 8
INSPECTED_ROWS = 200
# Wider inputs are a network's features, which already span some time, and not raw readings.
MAX_RAW_WIDTH = 400


@dataclass(frozen=True)
class Input:
    name: str
    # The kind of stream, as its operator names it. Arrays of x, y and a score count as "pose".
    kind: str
    form: Form
    # Of one step: (width,), (people, joints, 2 or 3), or (maps, size, size).
    shape: tuple[int, ...]
    steps: int
    encoder: str
    # The titles of a table's columns, joined. Every sample that has titles must have these.
    columns: str | None = None
    # Of a network's layers.
    channels: int = WIDTH

    @property
    def width(self) -> int:
        """Of a prepared step. A skeleton gains its velocities."""
        return 2 * int(np.prod(self.shape)) if self.form == "skeleton" else self.shape[0]

    @property
    def is_wide(self) -> bool:
        """Whether it is a network's features, and not raw readings."""
        return self.width > MAX_RAW_WIDTH

    def as_sequence(self) -> "Input":
        """Early fusion and distillation need a network, also for a stream that alone gets a linear model."""
        return replace(self, encoder="tcn") if self.encoder in POOLED_ENCODERS else self


def form_of(stream_type: StreamType) -> Form:
    if stream_type.kind == "heatmaps":
        return "heatmaps"
    return "skeleton" if stream_type.has_joints else "vectors"


def step_shape(kind: str, form: Form, row_shape: tuple[int, ...]) -> tuple[int, ...]:
    if form == "heatmaps":
        return row_shape
    if form == "skeleton":
        # A score is no coordinate.
        values = (2,) if kind == "pose" else row_shape[-1:]
        return (1, *row_shape[:-1], *values)[-3:]
    # The crops and grid cells of features are averaged.
    return (math.prod(row_shape[-1:] if kind == "features" else row_shape),)


def columns_of(stream: Stream) -> str | None:
    return ", ".join(stream.provenance["source"].get("columns") or ()) or None


def describe(
    stream: StageStreams,
    ids: Sequence[str],
    encoder: str | None = None,
    steps: int | None = None,
    spans: Sequence[Span | None] | None = None,
) -> Input:
    """`spans` has, for each of the `ids`, the part to which the sample is cut."""
    finished = set(stream)
    samples = [pair for pair in zip(ids, spans or repeat(None), strict=False) if pair[0] in finished]
    if not samples:
        raise UserError(f"No training sample has {stream.name}. Run `reelmill run`, and then `reelmill status`.")
    inspected = []
    for sample_id, span in samples[:: len(samples) // INSPECTED_SAMPLES + 1]:
        inspected.append(stream[sample_id].between(*span) if span else stream[sample_id])
    rows = max(1, int(np.median([len(each) for each in inspected])))
    stream_type = _settled_type(stream, inspected)
    form = form_of(stream_type)
    kind = "pose" if stream_type.third == "score" else stream_type.kind
    shape = step_shape(kind, form, inspected[0].shape[1:])
    if encoder and (encoder in HEATMAP_ENCODERS) != (form == "heatmaps"):
        raise UserError(
            f"The encoder {encoder} does not suit {stream.name}. "
            f"Heatmaps need {' or '.join(HEATMAP_ENCODERS)}, and only they do."
        )
    # With few rows there is little order to learn, and with more features than samples a network only memorises.
    is_linear = rows < MIN_SEQUENCE_ROWS or (form == "vectors" and shape[0] > len(samples))
    if form == "heatmaps":
        encoder = encoder or "conv3d"
    else:
        encoder = encoder or ("linear" if is_linear else "tcn")
    steps = steps or min(rows, MAX_STEPS[form])
    return Input(stream.name, kind, form, shape, steps, encoder, columns_of(inspected[0]))


def _settled_type(stream: StageStreams, samples: list[Stream]) -> StreamType:
    """The declared type, with what only the files can tell."""
    row_shape = samples[0].shape[1:]
    settled = stream.type.with_axes(row_shape)
    if settled.has_joints and (len(row_shape) not in (2, 3) or row_shape[-1] not in (2, 3)):
        raise UserError(
            f"{stream.name} has rows of the shape {row_shape}, not ([people,] joints, 2 or 3). Check `joints`."
        )
    if not settled.has_joints or row_shape[-1] != 3:
        return replace(settled, third=None)
    if settled.third or settled.kind != "arrays":
        return settled
    alike = [sample for sample in samples if sample.shape[1:] == row_shape]
    third = third_value(np.concatenate([sample[:: len(sample) // INSPECTED_ROWS + 1].data for sample in alike]))
    if third is None:
        raise UserError(
            f"The joints of {stream.name} have three values, and the last may be a score or a depth. Say which in its "
            "stage: `third: score` or `third: depth`. If they are no joints, set `joints: false`."
        )
    return replace(settled, third=third)
