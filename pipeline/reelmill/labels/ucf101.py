"""UCF101's official lists: `trainlist0N.txt`, `testlist0N.txt` and `classInd.txt`, in one folder."""

import re
from collections.abc import Iterator
from pathlib import Path

from reelmill.errors import UserError, listing
from reelmill.labels.class_folders import UCF101_GROUP
from reelmill.labels.entry import Entry
from reelmill.labels.numbered_lists import lists_by_number
from reelmill.utils.tables import numbered_words

LIST_NAME = re.compile(r"(?:train|test)list(?P<number>\d+)\.txt", re.IGNORECASE)


def recognises(path: Path) -> bool:
    return bool(lists_by_number(path, LIST_NAME))


def read(path: Path) -> Iterator[Entry]:
    """Either list names its split, and the other is read with it."""
    folder = path if path.is_dir() else path.parent
    files = {each.name.lower(): each for each in folder.iterdir()}
    lists = lists_by_number(path, LIST_NAME).values()
    numbers = sorted(re.sub(r"\D", "", each.name) for each in lists)
    if len(numbers) > 1:
        raise UserError(
            f"{path} holds the splits {listing(numbers)}. Name one, as in {folder / f'trainlist{numbers[0]}.txt'}"
        )
    indexed = numbered_words(files["classind.txt"]) if "classind.txt" in files else ()
    number_of = {words[-1].casefold(): words[0] for _, words in indexed}
    for split in ("train", "test"):
        file = files.get(name := f"{split}list{numbers[0]}.txt", folder / name)
        for line, (video, *number) in numbered_words(file):
            label, _, clip = video.replace("\\", "/").rpartition("/")
            if not label:
                raise UserError(f"{file}:{line}: expected Class/video.avi, not {video}.")
            if number and (known := number_of.setdefault(label.casefold(), number[0])) != number[0]:
                raise UserError(
                    f"{file}:{line}: {label} has the number {number[0]} here, and {known} elsewhere. "
                    "Is one list counted from 0 and another from 1? Use the official files."
                )
            group = UCF101_GROUP.search(Path(clip).stem)
            yield Entry(video, label, group[1] if group else None, split, f"{file}:{line}", alias=clip)
