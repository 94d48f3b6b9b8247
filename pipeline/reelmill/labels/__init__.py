"""Reading labels, and joining them to samples by id."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from reelmill.errors import NotFoundError, UserError
from reelmill.labels.class_folders import read_class_folders
from reelmill.labels.csv_file import read_csv_labels
from reelmill.labels.entry import Entry
from reelmill.sources.lookup import SampleLookup


@dataclass(frozen=True)
class Labels:
    # In order of id.
    entries: list[Entry]
    # Those that name no sample.
    unmatched: list[Entry]


def load_labels(path: Path | None, samples: dict[str, str]) -> Labels:
    """`samples` maps each id to its file's name. Without a `path`, folder names are the classes."""
    entries = _one_spelling_a_class(read_csv_labels(path) if path else read_class_folders(samples))
    lookup = SampleLookup(samples.items())
    matched: dict[str, Entry] = {}
    unmatched = []
    for entry in entries:
        try:
            sample_id = lookup.find(entry.video)
        except NotFoundError as error:
            raise UserError(f"{entry.place}: {error}") from None
        if sample_id is None:
            unmatched.append(entry)
            continue
        first = matched.setdefault(sample_id, replace(entry, video=sample_id))
        if (first.label, first.group, first.split) != (entry.label, entry.group, entry.split):
            raise UserError(f'{entry.place}: "{sample_id}" is listed differently at {first.place}. Keep one of them.')
    if not matched:
        example = f'It names "{entries[0].video}"' if entries else "It has no rows"
        raise UserError(f'{path} names none of the samples. {example}, and a sample\'s id is "{next(iter(samples))}".')
    return Labels([matched[sample_id] for sample_id in sorted(matched)], unmatched)


def _one_spelling_a_class(entries: list[Entry]) -> list[Entry]:
    """`Fight` and `fight` are one class, spelt in the commoner way."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(entry.label for entry in entries).most_common():
        spellings.setdefault(" ".join(label.casefold().split()), label)
    return [replace(entry, label=spellings[" ".join(entry.label.casefold().split())]) for entry in entries]
