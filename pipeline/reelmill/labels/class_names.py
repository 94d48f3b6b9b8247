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


def with_one_spelling(entries: list[Entry]) -> list[Entry]:
    """`Fight` and `fight` are one class, spelt in the commoner way. `sit_up` and `sit up` may or may not be."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(entry.label for entry in entries).most_common():
        spellings.setdefault(_folded(label), label)
    entries = [replace(entry, label=spellings[_folded(entry.label)]) for entry in entries]
    firsts = {entry.label: entry for entry in reversed(entries) if entry.label}
    lookalikes: dict[object, Entry] = {}
    for label, entry in reversed(firsts.items()):
        likeness = (
            float(label.replace(",", "."))
            if NUMBER.fullmatch(label)
            else re.sub(r"[\s\0._-]", "", unicodedata.normalize("NFKC", label).casefold())
        )
        if (other := lookalikes.setdefault(likeness, entry)) is not entry:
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
    numbers = {
        split: {int(each) for each in labels} for split, labels in by_split.items() if all(map(str.isdecimal, labels))
    }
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
    lists = [{_folded(part) for part in cell.split(",")} for cell in cells]
    uses = Counter(part for parts in lists for part in parts)
    listed = {part for parts in lists if len(parts) > 1 for part in parts}
    return 2 * sum(uses[part] > 1 for part in listed) >= len(listed)
