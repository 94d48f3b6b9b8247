"""Reading labels, and joining them to samples by id."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from reelmill.errors import NotFoundError, UserError, listing, suggestion
from reelmill.labels import activitynet, csv_file, hmdb51, kinetics, ntu, thumos14, ucf101
from reelmill.labels.class_folders import read_class_folders
from reelmill.labels.class_names import one_class_each, with_one_spelling
from reelmill.labels.entry import Entry
from reelmill.labels.numbered_lists import lists_by_number
from reelmill.labels.reading import Reading
from reelmill.labels.spans import as_segment_samples
from reelmill.labels.splits import check_splits
from reelmill.sources.lookup import SampleLookup
from reelmill.utils.files import user_place
from reelmill.utils.split_names import split_among_words, split_in_name

# Each has `recognises(path)` and `read(path)`. The first that recognises a path reads it. Any other file is a table.
FORMATS = (ucf101, hmdb51, thumos14, activitynet, kinetics)
# These come as several splits of the same videos, with the number in their `LIST_NAME`.
SPLIT_FORMATS = (ucf101, hmdb51)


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
    # How the files were understood, for the user.
    notes: list[str]


def read_entries(
    sources: Sequence[str],
    folder: Path,
    sample_ids: Collection[str],
    multi_label: bool,
    reading: Reading | None = None,
) -> list[Entry]:
    reading = reading or Reading()
    if not sources:
        entries = read_class_folders(sample_ids)
    elif sources[0].casefold() in ntu.PROTOCOLS:
        entries = _read_ntu(sources, folder, sample_ids, reading)
    else:
        entries = _read_files(sources, folder, reading)
    check_splits(entries, reading.named_splits)
    if multi_label:
        entries = one_class_each(entries, reading.has_class_lists)
    return with_one_spelling(entries)


def load_labels(
    sources: Sequence[str],
    folder: Path,
    samples: dict[str, str],
    multi_label: bool = False,
    reading: Reading | None = None,
    by_segment: bool = False,
) -> Labels:
    """`samples` maps each id to its file's name. Without `sources`, folder names are the classes.

    With `by_segment`, each of a video's segments is a sample.
    """
    reading = reading or Reading()
    entries = read_entries(sources, folder, samples, multi_label, reading)
    lookup = SampleLookup(samples.items())
    everything = []
    matched = []
    unmatched = []
    for entry in entries:
        if not multi_label and (not entry.label or re.search("[;|]", entry.label)):
            problem = "holds several classes" if entry.label else "is empty"
            raise UserError(f"{entry.place}: the label {problem}. Give it one class, or set `multi_label: true`.")
        joined = _joined(entry, lookup)
        everything.append(joined or entry)
        if joined and not entry.is_ambiguous:
            matched.append(joined)
        elif not entry.is_ambiguous:
            unmatched.append(entry)
    if not matched:
        example = f'It names "{entries[0].video}"' if entries else "It gives no labels"
        raise UserError(
            f'{listing(sources)} names none of the samples. {example}, and a sample\'s id is "{next(iter(samples))}".'
        )
    if by_segment:
        matched = as_segment_samples(matched, reading.notes)
    firsts, classes = _by_sample(matched, multi_label)
    return Labels(firsts, classes, unmatched, everything, reading.notes)


def official_splits(sources: Sequence[str], folder: Path) -> dict[str, tuple[str, ...]]:
    """By name, the `sources` of each split, where they hold several. Otherwise there is one, without a name."""
    found: dict[int, Path] = {}
    for source in sources:
        lists: dict[int, Path] = {}
        # Reading it says what is wrong.
        with suppress(OSError):
            for each in SPLIT_FORMATS:
                lists |= lists_by_number(folder / user_place(source), each.LIST_NAME)
        if not lists:
            return {"": tuple(sources)}
        found |= lists
    if len(found) < 2:
        return {"": tuple(sources)}
    return {f"split {number}": (str(found[number]),) for number in sorted(found)}


def _joined(entry: Entry, lookup: SampleLookup) -> Entry | None:
    """Under its sample's id, if it has one."""
    try:
        if sample_id := lookup.find(entry.video):
            # The times in its name say that it is cut already.
            return replace(entry, video=sample_id, cut=None)
        sample_id = entry.alias and lookup.find(entry.alias)
    except NotFoundError as error:
        raise UserError(f"{entry.place}: {error}") from None
    return replace(entry, video=sample_id) if sample_id else None


def _by_sample(entries: list[Entry], multi_label: bool) -> tuple[list[Entry], dict[str, set[str]]]:
    """Each sample's first entry, in the order of videos and times, and its classes."""
    firsts: dict[str, Entry] = {}
    classes: dict[str, set[str]] = {}
    for entry in entries:
        first = firsts.setdefault(entry.sample_id, entry)
        if (first.group, first.split) != (entry.group, entry.split) or (first.label != entry.label and not multi_label):
            settings = "`multi_label: true` and `samples: segments`" if entry.is_own_sample else "`multi_label: true`"
            settings = "`task: localize`" if entry.is_point else settings
            cure = "Keep one of them" + ("." if first.label == entry.label else f", or set {settings}.")
            raise UserError(f'{entry.place}: "{entry.sample_id}" is listed differently at {first.place}. {cure}')
        classes.setdefault(entry.sample_id, set()).update({entry.label} - {""})
    return sorted(firsts.values(), key=lambda entry: (entry.video, entry.segment or ())), classes


def _read_ntu(sources: Sequence[str], folder: Path, sample_ids: Iterable[str], reading: Reading) -> list[Entry]:
    """A protocol, and perhaps the list of samples to leave out, or more labels."""
    protocol = sources[0].casefold()
    missing: set[str] = set()
    others = []
    for source in sources[1:]:
        names = ntu.missing_names(folder / user_place(source))
        missing |= names
        if not names:
            others.append(source)
    if not missing:
        reading.notes.append(ntu.NO_LIST_NOTE.format(protocol, "120" if "120" in protocol else ""))
    return [*ntu.read(protocol, sample_ids, missing), *_read_files(others, folder, reading)]


def _read_files(sources: Sequence[str], folder: Path, reading: Reading) -> list[Entry]:
    """A file without splits takes one from its name. Beside other files, one word of the name is enough."""
    files = [(Path(source).stem, _read_file(source, folder, reading)) for source in sources]
    mentioned = [split_among_words(name) for name, _ in files]
    entries = []
    for (name, own), word in zip(files, mentioned, strict=True):
        split = split_in_name(name) or (word if len(set(mentioned)) > 1 else None)
        entries += [replace(entry, split=split) if split and entry.split is None else entry for entry in own]
    return entries


def _read_file(source: str, folder: Path, reading: Reading) -> list[Entry]:
    path = folder / user_place(source)
    if source.casefold() in ntu.PROTOCOLS:
        raise UserError(f'The protocol "{source}" should come first in `labels`. Move it.')
    if not path.exists() and source.casefold().startswith("ntu") and not path.suffix:
        raise UserError(f'The labels "{source}" are no file and no protocol. {suggestion(source, ntu.PROTOCOLS)}')
    try:
        if reader := next((each for each in FORMATS if each.recognises(path)), None):
            return list(reader.read(path))
        if not path.is_dir():
            return csv_file.read(path, reading)
    except OSError as error:
        raise UserError(f"{error.filename} cannot be read: {error.strerror}.") from None
    raise UserError(
        f"{path} holds no UCF101, HMDB51 or THUMOS14 lists. Name a CSV file, or remove `labels` to use class folders."
    )
