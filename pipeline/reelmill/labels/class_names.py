"""Deciding which spellings are one class, and refusing to guess where that is unclear."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace

from reelmill.errors import UserError
from reelmill.labels.entry import Entry

NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?")


def _folded(label: str) -> str:
    return " ".join(label.casefold().split())


def _likeness(label: str) -> float | str:
    """What labels share that may or may not mean one class."""
    if NUMBER.fullmatch(label):
        return float(label.replace(",", "."))
    return re.sub(r"[\s\0._-]", "", unicodedata.normalize("NFKC", label).casefold())


def with_one_spelling(entries: list[Entry]) -> list[Entry]:
    """`Fight` and `fight` are one class, spelt in the commoner way. `sit_up` and `sit up` may or may not be."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(entry.label for entry in entries).most_common():
        spellings.setdefault(_folded(label), label)
    entries = [replace(entry, label=spellings[_folded(entry.label)]) for entry in entries]
    firsts = {entry.label: entry for entry in reversed(entries) if entry.label}
    lookalikes: dict[object, Entry] = {}
    for label, entry in reversed(firsts.items()):
        other = lookalikes.setdefault(_likeness(label), entry)
        if other is not entry:
            raise UserError(
                f'{entry.place}: is the class "{label}" the same as "{other.label}" at {other.place}? '
                "Spell them alike, or more unlike."
            )
    _check_numbering(entries)
    return entries


def _check_numbering(entries: list[Entry]) -> None:
    by_split: dict[str | None, set[str]] = {}
    for entry in entries:
        by_split.setdefault(entry.split, set()).add(entry.label)
    numbers = {}
    for split, labels in by_split.items():
        if all(map(str.isdecimal, labels)):
            numbers[split] = set(map(int, labels))
    for split, labels in by_split.items():
        for other, own in numbers.items():
            if split not in numbers and not labels & by_split[other]:
                raise UserError(
                    f'The split "{other}" numbers its classes, and "{split}" names them. Use one or the other.'
                )
            if len(own) > 1 and 0 in own and numbers.get(split) == {number + 1 for number in own}:
                raise UserError(
                    f'The split "{other}" counts its classes from 0, and "{split}" from 1. Number them alike.'
                )


def one_class_each(entries: list[Entry], has_class_lists: bool) -> list[Entry]:
    """An entry for each class of a cell such as `sit;read`. A comma with a space after it may be part of a name."""
    cells = {entry.label for entry in entries if not entry.segment}
    marks = r"[;|,]" if has_class_lists and _commas_separate(cells) else r"[;|]|,(?!\s)"
    separated = []
    for entry in entries:
        labels = [entry.label] if entry.segment else re.split(marks, entry.label)
        separated += [replace(entry, label=label.strip()) for label in labels]
    return separated


def _commas_separate(cells: set[str]) -> bool:
    """They do if nothing else does, and if what lies between them comes again in other cells."""
    if any(re.search(r"[;|]", cell) for cell in cells):
        return False
    uses: Counter[str] = Counter()
    listed: set[str] = set()
    for cell in cells:
        parts = set(map(_folded, cell.split(",")))
        uses.update(parts)
        if len(parts) > 1:
            listed |= parts
    repeated = [part for part in listed if uses[part] > 1]
    return len(repeated) >= len(listed) / 2
