"""What training may read of the labels' times."""

import numpy as np

from reelmill.errors import UserError, count, listing
from reelmill.labels.entry import Entry
from reelmill.train.data.dataset import Dataset


def check_supervision(name: str, supervision: str, dataset: Dataset, entries: list[Entry], notes: list[str]) -> None:
    """`entries` are the training labels."""
    actions = [entry for entry in entries if entry.label and not entry.is_ambiguous]
    untimed = [entry for entry in actions if not entry.segment]
    points = [entry for entry in actions if entry.is_point]
    # The setting that would read all that the labels have.
    fullest = "points" if len(points) > len(actions) / 2 else "segments"
    if not actions:
        raise UserError(f"{name}: no training video has an action. Label some.")
    if supervision == "video":
        _check_teachable(name, dataset, None if untimed else fullest)
        if timed := len(actions) - len(untimed):
            notes.append(
                f"{name} does not use the times of {count(timed, 'training label')}. "
                f"To learn from them, set `supervision: {fullest}`."
            )
    elif untimed:
        lacking = "time" if supervision == "points" else "start and end"
        raise UserError(
            f'{untimed[0].place}: "{untimed[0].label}" has no {lacking}, which `supervision: {supervision}` needs for '
            "every training action. Give its times, or set `supervision: video`."
        )
    elif supervision == "segments" and fullest == "points":
        raise UserError(
            f'{points[0].place}: "{points[0].label}" is a single moment, as most training labels are. '
            "Set `supervision: points`, or give each action a start and a later end."
        )
    elif supervision == "segments" and points:
        notes.append(
            f"{name} learns {count(len(points), 'single moment')}, as at {points[0].place}, as actions of one row. "
            "Give each a start and a later end."
        )


def _check_teachable(name: str, dataset: Dataset, better: str | None) -> None:
    """A class is learned from how the videos that have it differ from those that lack it."""
    is_everywhere = dataset.targets[dataset.indices("train")].all(axis=0)
    if everywhere := [dataset.classes[index] for index in np.flatnonzero(is_everywhere)]:
        cure = "Add videos without it, or cut the recordings into shorter ones."
        if better:
            cure = f"Set `supervision: {better}`, to learn from the times in the labels."
        raise UserError(
            f"{name}: every training video has {listing(everywhere)}, so video-level labels cannot show where that "
            f"happens. {cure}"
        )


def training_actions(supervision: str, dataset: Dataset, entries: list[Entry], seed: int) -> dict[int, np.ndarray]:
    """By training sample, (actions, 3) in the order of time: the class, and the start and end in seconds.

    With `points`, a segment gives one random moment of itself, as both.
    """
    if supervision == "video":
        return {}
    numbers = {name: number for number, name in enumerate(dataset.classes)}
    by_id: dict[str, set[tuple[float, float, int]]] = {dataset.ids[index]: set() for index in dataset.indices("train")}
    for entry in entries:
        if entry.segment and entry.label and not entry.is_ambiguous:
            by_id[entry.video].add((*entry.segment, numbers[entry.label]))
    random = np.random.default_rng(seed)
    by_sample = {}
    for index, own in zip(dataset.indices("train").tolist(), by_id.values(), strict=True):
        starts, ends, labels = np.reshape(sorted(own), (-1, 3)).T
        if supervision == "points":
            starts = random.uniform(starts, ends)
            ends = starts
        by_sample[index] = np.column_stack([labels, starts, ends])[np.argsort(starts, kind="stable")]
    return by_sample
