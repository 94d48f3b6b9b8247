"""Saying which classes a stage's own head, or some names, find in its stored rows."""

import re
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from scipy.special import softmax

from reelmill.config import Config
from reelmill.errors import UserError
from reelmill.heads import Head
from reelmill.meaning.stage_heads import backbone_stage, is_text_aligned, own_head, text_encoder, text_stage
from reelmill.store.stream import Stream

TOP_CLASSES = 5


class Named(TypedDict):
    label: str
    # Percentages of the likeliest classes, the highest first.
    scores: dict[str, float]


class NamedSpan(Named):
    start_seconds: float
    end_seconds: float


class NamedSample(Named):
    # Neighbouring rows with the same best class are one.
    spans: list[NamedSpan]


def as_text(class_name: str, prompt: str) -> str:
    """`brush_hair` and `BrushHair` both become "brush hair"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", class_name).lower()
    return prompt.replace("{}", words)


def text_head(config: Config, stage: str, names: Sequence[str], prompt: str) -> Head:
    head = text_encoder(config, stage)([as_text(name, prompt) for name in names])
    return head._replace(classes=list(names))


def stage_and_head(config: Config, stage: str | None, names: Sequence[str], prompt: str) -> tuple[str, Head]:
    if "{}" not in prompt:
        raise UserError('The prompt needs {} where the name goes, as in "a video of {}".')
    if len(set(names)) == 1:
        raise UserError("One name would always win. Give two or more, or use `reelmill search`.")
    if names:
        stage = text_stage(config, stage)
        return stage, text_head(config, stage, list(dict.fromkeys(names)), prompt)
    stage = backbone_stage(config, stage)
    if head := own_head(config, stage):
        return stage, head
    cure = "Give some, as in --name run --name walk." if is_text_aligned(config, stage) else "Train a classifier on it."
    raise UserError(f"The model of {stage} has no classes of its own. {cure}")


def named_sample(stream: Stream, head: Head) -> NamedSample:
    stream.preload()
    # One for each run of rows: its first and last row, and the sum of their logits.
    runs: list[tuple[int, int, np.ndarray]] = []
    rows = (logits for block in stream.data_blocks() for logits in head.logits(block))
    for row, logits in enumerate(rows):
        if runs and runs[-1][2].argmax() == logits.argmax():
            first, _, total = runs.pop()
            runs.append((first, row, total + logits))
        else:
            runs.append((row, row, logits.astype(float)))
    spans: list[NamedSpan] = []
    for first, last, total in runs:
        start = round(float(stream.start_seconds[first]), 3)
        end = round(float(stream.end_seconds[last]), 3)
        spans.append({"start_seconds": start, "end_seconds": end, **_named(total / (last + 1 - first), head)})
    return {**_named(np.sum([total for _, _, total in runs], axis=0) / len(stream), head), "spans": spans}


def _named(logits: np.ndarray, head: Head) -> Named:
    percents = 100 * softmax(logits)
    best = np.argsort(-logits, kind="stable")[:TOP_CLASSES]
    return {
        "label": head.classes[best[0]],
        "scores": {head.classes[index]: round(float(percents[index]), 2) for index in best},
    }
