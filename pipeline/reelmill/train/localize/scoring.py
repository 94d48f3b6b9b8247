"""A localiser's figures on the test videos, as means over its seeds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from reelmill.config.schema import Protocol
from reelmill.errors import count
from reelmill.evaluation.frames import Curves, score_frames, score_points, weighted_auc
from reelmill.evaluation.mean_ap import Matched, excluded_videos, match, weighted_map
from reelmill.evaluation.segments import Segment
from reelmill.evaluation.uncertainty import interval
from reelmill.labels.entry import Entry
from reelmill.train.data.dataset import Study
from reelmill.train.results import LocalizationFigures

# The figure -> the name of its standard deviation.
SPREADS = {"map_average": "map_spread", "frame_auc": "frame_auc_spread"}


class Tested(NamedTuple):
    """What one seed's model found."""

    segments: list[Segment]
    # By video.
    curves: dict[str, Curves]


def has_segments(truth: list[Entry]) -> bool:
    """Rather than points, or no times at all."""
    timed = [entry for entry in truth if entry.segment]
    return bool(timed) and sum(entry.is_point for entry in timed) <= len(timed) / 2


class Scorer:
    """The folds' predictions are scored together."""

    def __init__(self, study: Study, truth: list[Entry], protocol: Protocol) -> None:
        self._study = study
        self._truth = truth
        self._protocol = protocol
        self._classes = study.final.classes
        self._has_segments = has_segments(truth)
        self._excluded = excluded_videos(truth, protocol) if self._has_segments else set()
        # A test video without features is a group of its own.
        groups: dict[str, object] = {entry.video: entry.video for entry in truth}
        groups |= {study.final.ids[index]: study.final.groups[index] for index in study.tests}
        numbers: dict[object, int] = {}
        self._group_of = {video: numbers.setdefault(group, len(numbers)) for video, group in groups.items()}
        self._groups = len(numbers)

    def figures(self, by_seed: list[Tested]) -> tuple[LocalizationFigures, list[str]]:
        """Also what the user should know of them."""
        if not self._has_segments:
            figures = _combined([self._without_segments(tested) for tested in by_seed], np.mean)
            return figures, ["The test videos have no segments, so there is no mAP."]
        matches = [match(tested.segments, self._truth, self._protocol) for tested in by_seed]
        scores = list(map(self._with_segments, by_seed, matches))
        figures = _combined(scores, np.mean)
        figures["protocol"] = matches[0].scores["protocol"]
        for name in SPREADS.keys() & scores[0].keys():
            figures[SPREADS[name]] = round(float(np.std([own[name] for own in scores])), 2)
        figures["map_interval"] = self._interval([weighted_map(each.rankings, self._group_of) for each in matches])
        if "frame_auc" in figures:
            aucs = [weighted_auc(self._curves(each), self._truth, self._classes, self._group_of) for each in by_seed]
            figures["frame_auc_interval"] = self._interval(aucs)
        if len(self._study.tested) > 1:
            figures["map_by_fold"] = self._map_by_fold(matches)
        notes = matches[-1].scores["notes"]
        if points := sum(entry.is_point for entry in self._truth):
            notes.append(f"The test labels have {count(points, 'single moment')}, which no segment can match.")
        return figures, notes

    def baseline(self, tested: Tested) -> LocalizationFigures:
        """Each figure's better one of two answers: the commonest training class at all times, and no action at all."""
        throughout = Tested([], {})
        nowhere = Tested([], {})
        for dataset in self._study.tested:
            known = self._study.baseline_dataset(dataset)
            commonest = known.targets[known.indices("train")].sum(axis=0).argmax()
            row = np.append(np.arange(len(self._classes)) == commonest, 1.0)[None]
            for video in (dataset.ids[index] for index in dataset.indices("test")):
                seconds = tested.curves[video].seconds
                throughout.segments.append(Segment(video, self._classes[commonest], 0, seconds, 1))
                throughout.curves[video] = Curves(row, seconds)
                nowhere.curves[video] = Curves(0 * row, seconds)
        answers = (throughout, nowhere)
        if not self._has_segments:
            return _combined(list(map(self._without_segments, answers)), np.max)
        scores = [self._with_segments(each, match(each.segments, self._truth, self._protocol)) for each in answers]
        return _combined(scores, np.max)

    def _without_segments(self, tested: Tested) -> dict[str, Any]:
        points = [entry for entry in self._truth if entry.is_point]
        score = score_points if any(entry.label for entry in self._truth) else score_frames
        return {"map": {}, "map_average": None, **score(tested.curves, points, self._classes)}

    def _with_segments(self, tested: Tested, matched: Matched) -> dict[str, Any]:
        scores: dict[str, Any] = {key: each for key, each in matched.scores.items() if key not in ("notes", "protocol")}
        if curves := self._curves(tested):
            scores |= score_frames(curves, self._truth, self._classes)
        return scores

    def _curves(self, tested: Tested) -> dict[str, Curves]:
        return {video: each for video, each in tested.curves.items() if video not in self._excluded}

    def _interval(self, by_seed: list[Callable[[np.ndarray], float]]) -> list[float]:
        return interval(lambda counts: float(np.mean([score(counts) for score in by_seed])), self._groups)

    def _map_by_fold(self, matches: list[Matched]) -> dict[str, float]:
        """Of the folds that have segments."""
        scores = [weighted_map(each.rankings, self._group_of) for each in matches]
        with_segments = {video for ranking in matches[0].rankings for video in ranking.true_videos}
        by_fold = {}
        for dataset in self._study.tested:
            videos = [dataset.ids[index] for index in dataset.indices("test")]
            counts = np.isin(range(self._groups), [self._group_of[video] for video in videos]).astype(int)
            if not with_segments.isdisjoint(videos):
                by_fold[dataset.name] = round(float(np.mean([score(counts) for score in scores])), 2)
        return by_fold


def verdict(model: str, figures: LocalizationFigures, baseline: LocalizationFigures) -> str:
    if figures["map_average"] is not None:
        low, high = figures["map_interval"]
        found = f"an average mAP of {figures['map_average']:.1f} (95% interval {low:.1f} to {high:.1f})"
        return f"{model} has {found}, against {baseline['map_average']:.1f} for one answer at all times."
    if "point_accuracy" in figures:
        found = f"the right class at {figures['point_accuracy']:.1f}% of the labelled moments"
        return f"{model} has {found}, against {baseline['point_accuracy']:.1f}% for one answer at all times."
    return f"{model} cannot be judged, since the test videos have no timed actions."


def _combined(scores: Sequence[Mapping[str, Any]], combine: Callable[[list[float]], Any]) -> Any:
    combined = {}
    for key, first in scores[0].items():
        values = [figures[key] for figures in scores]
        if isinstance(first, dict):
            combined[key] = _combined(values, combine)
        else:
            combined[key] = None if first is None else round(float(combine(values)), 2)
    return combined
