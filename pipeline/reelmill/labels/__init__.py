"""Reading labels, and joining them to samples by id."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reelmill.errors import NotFoundError, UserError, listing, suggestion
from reelmill.files import user_path
from reelmill.labels import activitynet, csv_file, hmdb51, kinetics, ntu, thumos14, ucf101
from reelmill.labels.class_folders import read_class_folders
from reelmill.labels.class_names import with_one_spelling
from reelmill.labels.entry import Entry
from reelmill.sources.lookup import SampleLookup

# Each has `recognises(path)` and `read(path)`. The first that recognises a path reads it.
FORMATS = (ucf101, hmdb51, thumos14, activitynet, kinetics, csv_file)


@dataclass(frozen=True)
class Labels:
    # One for each sample, in order of id.
    entries: list[Entry]
    # By id. Only multi-label samples have more or fewer than one.
    classes: dict[str, set[str]]
    # The entries that name no sample.
    unmatched: list[Entry]
    # Every entry, under its sample's id if it has one. Only scoring may look at their segments.
    everything: list[Entry]


def read_entries(sources: Sequence[str], folder: Path, sample_ids: Collection[str], multi_label: bool) -> list[Entry]:
    entries = (
        [entry for source in sources for entry in _read(source, folder, sample_ids)]
        if sources
        else read_class_folders(sample_ids)
    )
    if multi_label:
        entries = [
            replace(e, label=label.strip())
            for e in entries
            for label in ([e.label] if e.segment else re.split("[;|,]", e.label))
        ]
    return with_one_spelling(entries)


def load_labels(sources: Sequence[str], folder: Path, samples: dict[str, str], multi_label: bool = False) -> Labels:
    """`samples` maps each id to its file's name. Without `sources`, folder names are the classes."""
    entries = read_entries(sources, folder, samples, multi_label)
    lookup = SampleLookup(samples.items())
    matched: dict[str, Entry] = {}
    labels = Labels([], {}, [], [])
    for entry in entries:
        if not multi_label and (not entry.label or re.search("[;|]", entry.label)):
            problem = "holds several classes" if entry.label else "is empty"
            raise UserError(f"{entry.place}: the label {problem}. Give it one class, or set `multi_label: true`.")
        try:
            sample_id = lookup.find(entry.video) or (entry.alias and lookup.find(entry.alias))
        except NotFoundError as error:
            raise UserError(f"{entry.place}: {error}") from None
        labels.everything.append(replace(entry, video=sample_id or entry.video))
        if entry.is_ambiguous:
            continue
        if not sample_id:
            labels.unmatched.append(entry)
            continue
        first = matched.setdefault(sample_id, replace(entry, video=sample_id))
        if (first.group, first.split) != (entry.group, entry.split) or (first.label != entry.label and not multi_label):
            setting = "task: localize" if entry.segment else "multi_label: true"
            cure = "Keep one of them" + ("." if first.label == entry.label else f", or set `{setting}`.")
            raise UserError(f'{entry.place}: "{sample_id}" is listed differently at {first.place}. {cure}')
        labels.classes.setdefault(sample_id, set()).update({entry.label} - {""})
    if not matched:
        example = f'It names "{entries[0].video}"' if entries else "It gives no labels"
        raise UserError(
            f'{listing(sources)} names none of the samples. {example}, and a sample\'s id is "{next(iter(samples))}".'
        )
    return replace(labels, entries=[matched[sample_id] for sample_id in sorted(matched)])


def _read(source: str, folder: Path, sample_ids: Iterable[str]) -> Iterable[Entry]:
    if source.casefold() in ntu.PROTOCOLS:
        return ntu.read(source.casefold(), sample_ids)
    path = folder / user_path(source)
    if not path.exists() and source.casefold().startswith("ntu") and not path.suffix:
        raise UserError(f'The labels "{source}" are no file and no protocol. {suggestion(source, ntu.PROTOCOLS)}')
    try:
        if reader := next((each for each in FORMATS if each.recognises(path)), None):
            return list(reader.read(path))
    except OSError as error:
        raise UserError(f"{error.filename} cannot be read: {error.strerror}.") from None
    raise UserError(
        f"{path} holds no UCF101, HMDB51 or THUMOS14 lists. Name a CSV file, or remove `labels` to use class folders."
    )
