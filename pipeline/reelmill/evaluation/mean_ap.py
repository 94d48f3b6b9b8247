"""Scoring predicted segments against the labels, with the protocol stated."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypedDict

import numpy as np

from reelmill.config.schema import Protocol
from reelmill.errors import NotFoundError, UserError, count, listing
from reelmill.evaluation.precision import Ranking, rank, spans_by_video
from reelmill.evaluation.segments import Segment, temporal_iou
from reelmill.labels.entry import OVERRUN_SECONDS, Entry
from reelmill.sources.lookup import SampleLookup

MATCHINGS = {"activitynet": "ActivityNet", "thumos14": "THUMOS14 toolkit"}
AMBIGUOUS_RULES = {
    "count": "no rule for Ambiguous",
    "excuse": "misses on Ambiguous excused",
    "drop": "predictions on Ambiguous dropped",
}


class MapScores(TypedDict):
    """Percentages."""

    # By tIoU.
    map: dict[str, float]
    map_average: float
    ap_by_class: dict[str, float]
    protocol: str
    notes: list[str]


def describe_protocol(protocol: Protocol, videos: int) -> str:
    times = "times in seconds"
    if protocol.grid_seconds:
        times = f"truth rounded to a grid of {protocol.grid_seconds:g} s"
    scored = count(videos, "video")
    if protocol.exclude:
        scored += f" ({len(protocol.exclude)} excluded)"
    return f"{MATCHINGS[protocol.matching]} matching, {times}, {scored}, {AMBIGUOUS_RULES[protocol.ambiguous_rule]}"


class Matched(NamedTuple):
    scores: MapScores
    # One for each class.
    rankings: list[Ranking]


def evaluate(predictions: list[Segment], entries: list[Entry], protocol: Protocol) -> MapScores:
    """`entries` are the labels of one split. Scores are percentages."""
    return match(predictions, entries, protocol).scores


def weighted_map(rankings: list[Ranking], group_of: Mapping[str, int]) -> Callable[[np.ndarray], float]:
    """The average mAP, as a function of how often each group of videos counts."""
    groups = []
    for ranking in rankings:
        groups.append(
            [np.array([group_of[name] for name in names], int) for names in (ranking.videos, ranking.true_videos)]
        )

    def score(counts: np.ndarray) -> float:
        precisions = []
        for ranking, (predicted, true) in zip(rankings, groups, strict=True):
            if true_weight := counts[true].sum():
                precisions.append(ranking.average_precision(counts[predicted], true_weight))
        return 100 * float(np.mean(precisions)) if precisions else 0.0

    return score


def match(predictions: list[Segment], entries: list[Entry], protocol: Protocol) -> Matched:
    ids = _ids_by_name(predictions, entries, protocol)
    excluded = {ids[name] for name in protocol.exclude}
    scored_entries = [entry for entry in entries if entry.video not in excluded]
    truths = []
    ambiguous = []
    for entry in scored_entries:
        if entry.segment and entry.is_ambiguous:
            ambiguous.append(Segment(entry.video, entry.label, *entry.segment))
        elif entry.segment:
            truths.append(Segment(entry.video, entry.label, *entry.segment))
    _check_truths(truths, scored_entries)

    classes = {truth.label.casefold(): truth.label for truth in truths}
    scored_predictions = []
    for each in predictions:
        if each.label.casefold() in classes and ids[each.video] not in excluded:
            video = ids[each.video] or each.video
            scored_predictions.append(each._replace(video=video, label=classes[each.label.casefold()]))
    rankings = _rankings(scored_predictions, truths, ambiguous, protocol)
    precisions = {}
    for label, ranking in rankings.items():
        precisions[label] = 100 * ranking.average_precision(np.ones(len(ranking.videos)), len(ranking.true_videos))

    means = np.mean(list(precisions.values()), axis=0)
    by_tiou = {f"{tiou:g}": round(float(mean), 2) for tiou, mean in zip(protocol.tiou, means, strict=True)}
    videos = {entry.video for entry in scored_entries if not entry.is_ambiguous}
    scores: MapScores = {
        "map": by_tiou,
        "map_average": round(float(means.mean()), 2),
        "ap_by_class": {label: round(float(values.mean()), 2) for label, values in precisions.items()},
        "protocol": describe_protocol(protocol, len(videos)),
        "notes": _notes(predictions, entries, ids, set(classes), truths),
    }
    return Matched(scores, list(rankings.values()))


def excluded_videos(entries: list[Entry], protocol: Protocol) -> set[str | None]:
    """As the labels call them."""
    return set(_ids_by_name([], entries, protocol).values())


def _ids_by_name(predictions: list[Segment], entries: list[Entry], protocol: Protocol) -> dict[str, str | None]:
    """How the labels call each video that is predicted or excluded, or None if they lack it."""
    spellings = [(video, video) for video in {entry.video for entry in entries}]
    spellings += [(entry.video, entry.alias) for entry in entries if entry.alias]
    lookup = SampleLookup(spellings)
    names = {each.video for each in predictions} | set(protocol.exclude)
    ids = {name: _find(lookup, name) for name in names}
    if unknown := [name for name in protocol.exclude if ids[name] is None]:
        raise UserError(f"The labels of this split have no video {listing(unknown)} to exclude.")
    return ids


def _check_truths(truths: list[Segment], entries: list[Entry]) -> None:
    if not truths:
        raise UserError(
            "The labels of this split have no segments to score against. Give each action a start and an end."
        )
    instants = [truth for truth in truths if truth.start_seconds == truth.end_seconds]
    if len(instants) > len(truths) / 2:
        raise UserError(
            f'Most true segments have no length, as in "{instants[0].video}", so nothing could overlap them. '
            "Give each action a start and a later end."
        )
    for entry in entries:
        if entry.label and not entry.segment:
            raise UserError(
                f'{entry.place}: "{entry.label}" has no start and end, so finding it would count as wrong. '
                "Give its times, or exclude the video from the scoring."
            )


def _rankings(
    predictions: list[Segment], truths: list[Segment], ambiguous: list[Segment], protocol: Protocol
) -> dict[str, Ranking]:
    """By class."""
    touching = _touching(predictions, ambiguous)
    predicted_by_class = defaultdict(list)
    excused = set()
    for prediction in predictions:
        rule = protocol.ambiguous_rule if prediction in touching else "count"
        on_grid = _in_steps(prediction, protocol.grid_seconds, digits=2)
        if rule != "drop":
            predicted_by_class[prediction.label].append(on_grid)
        if rule == "excuse":
            excused.add(on_grid)
    true_by_class = defaultdict(list)
    for truth in truths:
        true_by_class[truth.label].append(_in_steps(truth, protocol.grid_seconds, digits=0))
    thresholds = np.array(protocol.tiou)
    rankings = {}
    for label, true in sorted(true_by_class.items()):
        rankings[label] = rank(predicted_by_class[label], true, thresholds, protocol.matching, excused)
    return rankings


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
            overlaps = temporal_iou(spans, unclear[video][1]).max(axis=1)
            for row in np.flatnonzero(overlaps):
                touching.add(predictions[rows[row]])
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
        late = set()
        for each in segments:
            video = ids.get(each.video) or each.video
            if each.end_seconds > ends.get(video, np.inf):
                late.add(each.video)
        return late

    unknown_videos = {each.video for each in predictions if not ids[each.video]}
    unknown_classes = {each.label for each in predictions if each.label.casefold() not in classes}
    findings = {
        "Predictions for videos that this split lacks count as wrong": unknown_videos,
        "Predictions of classes that this split lacks are left out": unknown_classes,
        "There are actions but no predictions in": {each.video for each in truths} - set(ids.values()),
        "Predicted segments run past the end of": overrunning(predictions),
        "True segments run past the end of": overrunning(truths),
    }
    return [f"{finding}: {listing(sorted(names))}." for finding, names in findings.items() if names]
