"""Refusing a dataset that cannot be trained on, and noting what would make its scores misleading."""

import numpy as np

from reelmill.config import Config
from reelmill.config.stages import chain_to
from reelmill.errors import UserError, count, listing
from reelmill.operators import Source
from reelmill.train.data.dataset import Dataset
from reelmill.workspace.reader import StageStreams


def check_joined(streams: list[StageStreams]) -> None:
    first = streams[0]
    for stream in streams:
        if not stream.samples:
            raise UserError(f"{stream.name} has no readable samples. See `reelmill status`.")
        if stream.samples.keys().isdisjoint(first.samples):
            raise UserError(
                f'{first.name} and {stream.name} share no sample: their ids are like "{next(iter(first.samples))}" '
                f'and "{next(iter(stream.samples))}". Give the files of one sample the same name.'
            )


def check_rates(config: Config, streams: list[StageStreams]) -> None:
    for stream in streams:
        source = chain_to(stream.name, config.stages)[0]
        if isinstance(source.operator, Source) and (setting := source.operator.guessed_rate()):
            raise UserError(
                f"The labels have times, but the files of {source.name} state no rate. Set its `{setting}`."
            )


def check_dataset(dataset: Dataset, streams: list[StageStreams], notes: list[str]) -> None:
    where = f" in {dataset.name}" if dataset.name else ""
    for split, word in (("train", "training"), ("test", "test")):
        if not len(dataset.indices(split)):
            inputs = " or ".join(stream.name for stream in streams)
            raise UserError(f"No {word} sample{where} has {inputs}. Run `reelmill run`, then `status`.")
    for stream in streams if dataset.name else ():
        if not dataset.has[stream.name][dataset.indices("train")].any():
            raise UserError(f"No training sample has {stream.name}{dataset.when_tested}. Leave that input out.")
    targets = dataset.targets[dataset.indices("train")]
    trained = np.unique(targets) if targets.ndim == 1 else targets.nonzero()[1]
    if unseen := np.delete(dataset.classes, trained).tolist():
        notes.append(f"No training sample has the class {listing(unseen)}{dataset.when_tested}.")
    for split, earlier_split in (("test", "train"), ("test", "validation"), ("validation", "train")):
        _note_leak(dataset, split, earlier_split, notes)


def check_classes(dataset: Dataset) -> None:
    if len(np.unique(dataset.targets[dataset.indices("train")], axis=0)) < 2:
        raise UserError(f"All training samples have the same label{dataset.when_tested}. Add samples of another class.")


def note_lacking(dataset: Dataset, stream: StageStreams, notes: list[str]) -> None:
    finished = set(stream)
    by_cause: dict[str, list[str]] = {}
    for index in np.flatnonzero(~dataset.has[stream.name]):
        cause = "has no file, failed or is not computed"
        if dataset.videos[index] in stream.absent:
            cause = "is absent"
        elif dataset.videos[index] in finished:
            cause = "ends before the segment starts"
        by_cause.setdefault(cause, []).append(dataset.ids[index])
    for cause, ids in by_cause.items():
        notes.append(
            f"{stream.name} {cause} in {count(len(ids), 'sample')}: {listing(ids, 5)}. "
            f"The other streams decide there, and {stream.name} alone would be wrong."
        )


def _note_leak(dataset: Dataset, split: str, earlier_split: str, notes: list[str]) -> None:
    samples = dataset.indices(split)
    earlier_groups = dataset.groups[dataset.indices(earlier_split)]
    is_leaked = np.isin(dataset.groups[samples], earlier_groups)
    if leaked := [dataset.ids[index] for index in samples[is_leaked]]:
        notes.append(
            f'Warning: the {split} scores may be too high{dataset.when_tested}. Samples in "{earlier_split}" '
            f"share a group or a file with {count(len(leaked), f'{split} sample')}: {listing(leaked, 5)}."
        )
