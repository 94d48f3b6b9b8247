"""What a model must know of each stream, judged from a few training samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from reelmill.errors import UserError
from reelmill.reader import StageStreams
from reelmill.store.stream import Stream
from reelmill.train.encoders import HEATMAP_ENCODERS, POOLED_ENCODERS

Form = Literal["vectors", "skeleton", "heatmaps"]

INSPECTED_SAMPLES = 50
MAX_STEPS = {"vectors": 64, "skeleton": 32, "heatmaps": 12}
MIN_SEQUENCE_ROWS = 8
MIN_JOINTS = 5
# Wider inputs are a network's features, which already span some time, and not raw readings.
MAX_RAW_WIDTH = 400


@dataclass(frozen=True)
class Input:
    name: str
    # The kind of stream, as its operator names it.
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
        return "skeleton", (*row_shape[:2], 2)
    if kind != "features" and len(row_shape) in (2, 3) and row_shape[-1] in (2, 3) and row_shape[-2] >= MIN_JOINTS:
        return "skeleton", (1, *row_shape)[-3:]
    # The crops and grid cells of features are averaged.
    return "vectors", (row_shape[-1] if kind == "features" else int(np.prod(row_shape)),)


def columns_of(stream: Stream) -> str | None:
    return ", ".join(stream.provenance["source"].get("columns") or ()) or None


def describe(stream: StageStreams, ids: Sequence[str], encoder: str | None = None, steps: int | None = None) -> Input:
    finished = set(stream)
    ids = [sample_id for sample_id in ids if sample_id in finished]
    if not ids:
        raise UserError(f"No training sample has {stream.name}. Run `reelmill run`, and then `reelmill status`.")
    shapes = [stream[sample_id].shape for sample_id in ids[:: len(ids) // INSPECTED_SAMPLES + 1]]
    rows = int(np.median([shape[0] for shape in shapes]))
    form, shape = form_of(stream.kind, shapes[0][1:])
    if encoder and (encoder in HEATMAP_ENCODERS) != (form == "heatmaps"):
        raise UserError(
            f"The encoder {encoder} does not suit {stream.name}. "
            f"Heatmaps need {' or '.join(HEATMAP_ENCODERS)}, and only they do."
        )
    # With few rows there is little order to learn, and with more features than samples a network only memorises.
    is_linear = rows < MIN_SEQUENCE_ROWS or (form == "vectors" and shape[0] > len(ids))
    encoder = encoder or ("conv3d" if form == "heatmaps" else "linear" if is_linear else "tcn")
    return Input(
        stream.name, stream.kind, form, shape, steps or min(rows, MAX_STEPS[form]), encoder, columns_of(stream[ids[0]])
    )
