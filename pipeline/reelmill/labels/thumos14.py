"""THUMOS14's temporal annotations: one `CLASS_val.txt` or `CLASS_test.txt` of `video start end` for each class."""

import re
from collections.abc import Iterator
from pathlib import Path

from reelmill.errors import UserError
from reelmill.labels.entry import Entry
from reelmill.labels.times import read_segment
from reelmill.utils.split_names import split_name
from reelmill.utils.tables import numbered_words

LIST_NAME = re.compile(r"(?!\.)(\w+)_(val|test)\.txt", re.IGNORECASE)


def _lists(path: Path) -> list[Path]:
    return sorted(each for each in (*path.glob("*"), *path.glob("*/*")) if LIST_NAME.fullmatch(each.name))


def recognises(path: Path) -> bool:
    return path.is_dir() and bool(_lists(path))


def read(path: Path) -> Iterator[Entry]:
    """`path` holds the files, or folders of them."""
    for file in _lists(path):
        label, split = file.stem.rsplit("_", 1)
        for line, words in numbered_words(file):
            if len(words) != 3:
                raise UserError(f"{file}:{line}: expected a video's name, a start and an end.")
            place = f"{file}:{line}"
            yield Entry(
                words[0], label, None, split_name(split), place, segment=read_segment(words[1], words[2], place)
            )
