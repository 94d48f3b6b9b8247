"""Scoring predicted segments against the labels, with the protocol stated."""

from collections import defaultdict
from typing import TypedDict

import numpy as np

from reelmill.config.schema import Protocol
from reelmill.errors import NotFoundError, UserError, count, listing
from reelmill.evaluation.precision import average_precision, spans_by_video
from reelmill.evaluation.segments import Segment, temporal_iou
from reelmill.labels.entry import OVERRUN_SECONDS, Entry
from reelmill.sources.lookup import SampleLookup


class MapScores(TypedDict):
    """Percentages."""

    # By tIoU.
    map: dict[str, float]
    map_average: float
    ap_by_class: dict[str, float]
    protocol: str
    notes: list[str]


def describe_protocol(protocol: Protocol, videos: int) -> str:
    parts = [
        f"{ {'activitynet': 'ActivityNet', 'thumos14': 'THUMOS14 toolkit'}[protocol.matching] } matching",
        f"truth rounded to a grid of {protocol.grid_seconds:g} s" if protocol.grid_seconds else "times in seconds",
        count(videos, "video") + (f" ({len(protocol.exclude)} excluded)" if protocol.exclude else ""),
        {
            "count": "no rule for Ambiguous",
            "excuse": "misses on Ambiguous excused",
            "drop": "predictions on Ambiguous dropped",
        }[protocol.ambiguous_rule],
    ]
    return ", ".join(parts)


def evaluate(predictions: list[Segment], entries: list[Entry], protocol: Protocol) -> MapScores:
    """`entries` are the labels of one split. Scores are percentages."""
    videos = {entry.video for entry in entries}
    names = SampleLookup([(video, video) for video in videos] + [(e.video, e.alias) for e in entries if e.alias])
    ids = {name: _find(names, name) for name in {each.video for each in predictions} | set(protocol.exclude)}
    if unknown := [name for name in protocol.exclude if ids[name] is None]:
        raise UserError(f"The labels of this split have no video {listing(unknown)} to exclude.")
    excluded = {ids[name] for name in protocol.exclude}
    timed = [(e, Segment(e.video, e.label, *e.segment)) for e in entries if e.segment and e.video not in excluded]
    truths = [segment for entry, segment in timed if not entry.is_ambiguous]
    if not truths:
        raise UserError(
            "The labels of this split have no segments to score against. Give each action a start and an end."
        )
    if len(instants := [truth for truth in truths if truth.start_seconds == truth.end_seconds]) > len(truths) / 2:
        raise UserError(
            f'Most true segments have no length, as in "{instants[0].video}", so nothing could overlap them. '
            "Give each action a start and a later end."
        )
    if untimed := [e for e in entries if e.label and not e.segment and e.video not in excluded]:
        raise UserError(
            f'{untimed[0].place}: "{untimed[0].label}" has no start and end, so finding it would count as wrong. '
            "Give its times, or exclude the video from the scoring."
        )

    classes = {truth.label.casefold(): truth.label for truth in truths}
    notes = _notes(predictions, entries, ids, set(classes), truths)
    predictions = [
        each._replace(video=ids[each.video] or each.video, label=classes[each.label.casefold()])
        for each in predictions
        if each.label.casefold() in classes and ids[each.video] not in excluded
    ]
    touching = _touching(predictions, [segment for entry, segment in timed if entry.is_ambiguous])
    by_class: dict[str, tuple[list[Segment], list[Segment]]] = defaultdict(lambda: ([], []))
    for side, segments in enumerate((predictions, truths)):
        for segment in segments:
            if side or protocol.ambiguous_rule != "drop" or segment not in touching:
                by_class[segment.label][side].append(_in_steps(segment, protocol.grid_seconds, 0 if side else 2))
    excused = {_in_steps(each, protocol.grid_seconds, 2) for each in touching if protocol.ambiguous_rule == "excuse"}
    thresholds = np.array(protocol.tiou)
    precisions = {
        label: 100 * average_precision(*by_class[label], thresholds, protocol.matching, excused)
        for label in sorted(by_class)
    }
    means = np.mean(list(precisions.values()), axis=0)
    scored = {entry.video for entry in entries if not entry.is_ambiguous} - excluded
    return {
        "map": {f"{threshold:g}": round(float(mean), 2) for threshold, mean in zip(thresholds, means, strict=True)},
        "map_average": round(float(means.mean()), 2),
        "ap_by_class": {label: round(float(values.mean()), 2) for label, values in precisions.items()},
        "protocol": describe_protocol(protocol, len(scored)),
        "notes": notes,
    }


def _find(names: SampleLookup, name: str) -> str | None:
    try:
        return names.find(name)
    except NotFoundError as error:
        raise UserError(f"In the predictions, {error}") from None


def _in_steps(segment: Segment, step: float | None, digits: int) -> Segment:
    """On a grid many overlaps equal a threshold exactly, and rounding errors in seconds would decide them."""
    start, end = (round(time / step, digits) if step else time for time in segment[2:4])
    return segment._replace(start_seconds=start, end_seconds=end)


def _touching(predictions: list[Segment], ambiguous: list[Segment]) -> set[Segment]:
    unclear = spans_by_video(ambiguous)
    touching = set()
    for video, (rows, spans) in spans_by_video(predictions).items():
        if video in unclear:
            touching |= {
                predictions[rows[row]] for row in temporal_iou(spans, unclear[video][1]).max(axis=1).nonzero()[0]
            }
    return touching


def _notes(
    predictions: list[Segment],
    entries: list[Entry],
    ids: dict[str, str | None],
    classes: set[str],
    truths: list[Segment],
) -> list[str]:
    ends = {entry.video: entry.duration_seconds + OVERRUN_SECONDS for entry in entries if entry.duration_seconds}

    def overrunning(segments: list[Segment]) -> set[str]:
        return {
            each.video for each in segments if each.end_seconds > ends.get(ids.get(each.video) or each.video, np.inf)
        }

    findings = {
        "Predictions for videos that this split lacks count as wrong": {
            each.video for each in predictions if not ids[each.video]
        },
        "Predictions of classes that this split lacks are left out": {
            e.label for e in predictions if e.label.casefold() not in classes
        },
        "There are actions but no predictions in": {each.video for each in truths} - set(ids.values()),
        "Predicted segments run past the end of": overrunning(predictions),
        "True segments run past the end of": overrunning(truths),
    }
    return [f"{finding}: {listing(sorted(names))}." for finding, names in findings.items() if names]
