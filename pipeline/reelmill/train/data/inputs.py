"""What a model must know of each stream, judged from a few training samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from reelmill.config.methods import HEATMAP_ENCODERS, POOLED_ENCODERS
from reelmill.errors import UserError
from reelmill.labels.spans import Span
from reelmill.store.stream import Stream
from reelmill.utils.skeletons import third_value
from reelmill.workspace.reader import Features

Form = Literal["vectors", "skeleton", "heatmaps"]

INSPECTED_SAMPLES = 50
MAX_STEPS = {"vectors": 64, "skeleton": 32, "heatmaps": 12}
MIN_SEQUENCE_ROWS = 8
MIN_JOINTS = 5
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

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Input":
        return replace(cls(**content), shape=tuple(content["shape"]))

    @property
    def width(self) -> int:
        """Of a prepared step. A skeleton gains its velocities."""
        return 2 * int(np.prod(self.shape)) if self.form == "skeleton" else self.shape[0]

    def as_sequence(self) -> "Input":
        """Early fusion and distillation need a network, also for a stream that alone gets a linear model."""
        return replace(self, encoder="tcn") if self.encoder in POOLED_ENCODERS else self


def form_of(kind: str, row_shape: tuple[int, ...]) -> tuple[Form, tuple[int, ...]]:
    if kind == "heatmaps":
        return "heatmaps", row_shape
    if kind == "pose":
        return "skeleton", (1, *row_shape[:-1], 2)[-3:]
    # One number a row is a vector of one.
    row_shape = row_shape or (1,)
    if kind != "features" and len(row_shape) in (2, 3) and row_shape[-1] in (2, 3) and row_shape[-2] >= MIN_JOINTS:
        return "skeleton", (1, *row_shape)[-3:]
    # The crops and grid cells of features are averaged.
    return "vectors", (row_shape[-1] if kind == "features" else int(np.prod(row_shape)),)


def columns_of(stream: Stream) -> str | None:
    return ", ".join(stream.provenance["source"].get("columns") or ()) or None


def describe(
    features: Features,
    name: str,
    ids: Sequence[str],
    encoder: str | None = None,
    steps: int | None = None,
    parts: Mapping[str, Span] | None = None,
) -> Input:
    """`parts` are the spans to which some samples are cut."""
    stream = features[name]
    finished = set(stream)
    ids = [sample_id for sample_id in ids if sample_id in finished]
    if not ids:
        raise UserError(f"No training sample has {stream.name}. Run `reelmill run`, and then `reelmill status`.")
    inspected = [
        stream[sample_id].between(*parts[sample_id]) if parts and sample_id in parts else stream[sample_id]
        for sample_id in ids[:: len(ids) // INSPECTED_SAMPLES + 1]
    ]
    rows = max(1, int(np.median([len(each) for each in inspected])))
    kind = "pose" if stream.kind == "arrays" and _has_scores(features, name, inspected) else stream.kind
    form, shape = form_of(kind, inspected[0].shape[1:])
    if encoder and (encoder in HEATMAP_ENCODERS) != (form == "heatmaps"):
        raise UserError(
            f"The encoder {encoder} does not suit {stream.name}. "
            f"Heatmaps need {' or '.join(HEATMAP_ENCODERS)}, and only they do."
        )
    # With few rows there is little order to learn, and with more features than samples a network only memorises.
    is_linear = rows < MIN_SEQUENCE_ROWS or (form == "vectors" and shape[0] > len(ids))
    encoder = encoder or ("conv3d" if form == "heatmaps" else "linear" if is_linear else "tcn")
    return Input(
        stream.name, kind, form, shape, steps or min(rows, MAX_STEPS[form]), encoder, columns_of(stream[ids[0]])
    )


def _has_scores(features: Features, name: str, streams: list[Stream]) -> bool:
    """Whether these arrays are joints whose third value is a score, and no coordinate."""
    form, shape = form_of("arrays", streams[0].shape[1:])
    if form != "skeleton" or shape[-1] != 3:
        return False
    third = getattr(features.config.stages[name].operator, "third", None)
    alike = [stream for stream in streams if stream.shape[1:] == streams[0].shape[1:]]
    third = third or third_value(np.concatenate([each[:: len(each) // INSPECTED_ROWS + 1].data for each in alike]))
    if third is None:
        raise UserError(
            f"The joints of {name} have three values, and the last may be a score or a depth. Say which in its stage: "
            "`third: score` or `third: depth`."
        )
    return third == "score"
