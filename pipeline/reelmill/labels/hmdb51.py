"""HMDB51's official lists: one `CLASS_test_splitN.txt` for each class and split."""

import re
from collections.abc import Iterator
from pathlib import Path

from reelmill.errors import UserError, listing
from reelmill.labels.entry import Entry
from reelmill.labels.numbered_lists import lists_by_number
from reelmill.utils.split_names import UNUSED
from reelmill.utils.tables import numbered_words

LIST_NAME = re.compile(r"(?!\.)(.+)_test_split(?P<number>\d+)\.txt", re.IGNORECASE)
SPLITS = {"1": "train", "2": "test", "0": UNUSED}
# A clip's name is its source video's, its class, and then five tags and a number.
TAGS = 6


def recognises(path: Path) -> bool:
    return bool(lists_by_number(path, LIST_NAME))


def read(path: Path) -> Iterator[Entry]:
    """Any one list, or `*_test_splitN.txt`, names the split for all classes."""
    folder = path if path.is_dir() else path.parent
    lists = [match for each in sorted(folder.iterdir()) if (match := LIST_NAME.fullmatch(each.name))]
    numbers = sorted(lists_by_number(path, LIST_NAME))
    if len(numbers) > 1:
        raise UserError(f"{path} holds the splits {listing(numbers)}. Name one, as in {folder / '*_test_split1.txt'}")
    for name, label in ((match[0], match[1]) for match in lists if int(match["number"]) == numbers[0]):
        for line, (*words, flag) in numbered_words(folder / name):
            if flag not in SPLITS or not words:
                raise UserError(f"{folder / name}:{line}: expected a file's name and then 0, 1 or 2.")
            video = " ".join(words)
            source = video.removesuffix(".avi").rsplit("_", TAGS)[0].removesuffix(f"_{label}")
            yield Entry(f"{label}/{video}", label, f"{label}/{source}", SPLITS[flag], f"{folder / name}:{line}")
