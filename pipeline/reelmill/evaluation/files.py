"""Scoring a file of predictions against a file of labels."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from reelmill.config.schema import ColumnRole, Protocol
from reelmill.errors import UserError, listing, suggestion
from reelmill.evaluation.mean_ap import MapScores, evaluate
from reelmill.evaluation.segments import read_predictions
from reelmill.labels import read_entries
from reelmill.labels.reading import Reading
from reelmill.utils.progress import say
from reelmill.utils.split_names import split_name


def evaluate_file(
    predictions: Path,
    labels: list[str],
    split: str | None,
    columns: Mapping[str, str],
    fps: float | None,
    options: Mapping[str, object],
) -> MapScores:
    for role in columns.values():
        if role not in get_args(ColumnRole):
            raise UserError(f'"{role}" is no role of a column. {suggestion(role, get_args(ColumnRole))}')
    if fps is not None and not 0 < fps < math.inf:
        raise UserError(f"--fps should be above 0, not {fps}.")
    try:
        protocol = Protocol.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        message = error.errors()[0]["msg"]
        if name not in Protocol.model_fields:
            raise UserError(f"{name} is no option of evaluate. {suggestion(name, Protocol.model_fields)}") from None
        raise UserError(f"--{name.replace('_', '-')} {message[message.find('should') :]}.") from None
    reading = Reading(columns, fps, frozenset([split_name(split)] if split else []))
    entries = read_entries(labels, Path(), (), True, reading)
    for note in reading.notes:
        say(note)
    splits = {entry.split for entry in entries}
    default_split = "test" if "test" in splits else "validation"
    wanted = split_name(split or default_split)
    if wanted not in splits and splits != {None}:
        choices = listing(sorted(map(str, splits)))
        raise UserError(f'{listing(labels)} has no split "{wanted}". Give --split as one of: {choices}.')
    segments = read_predictions(predictions, reading)
    predicted = len({each.video for each in segments})
    labelled = len({each.video for each in entries if each.segment})
    if split and splits == {None} and predicted < labelled / 2:
        raise UserError(
            f"{listing(labels)} has no splits, and only {predicted} of its {labelled} videos have predictions. "
            "Add a split column, or leave out --split to score them all."
        )
    return evaluate(segments, [e for e in entries if e.split in (wanted, None)], protocol)
