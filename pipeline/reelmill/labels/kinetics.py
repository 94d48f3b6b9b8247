"""Kinetics' official CSV files, one for each split."""

import re
from collections.abc import Iterator
from pathlib import Path

from reelmill.errors import UserError
from reelmill.labels.entry import Entry
from reelmill.labels.times import read_segment
from reelmill.utils.split_names import split_name
from reelmill.utils.tables import read_table, title_words

COLUMNS = ("label", "youtube_id", "time_start", "time_end")


def recognises(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return (
            re.search(rb"youtube[_ ]id.*time[_ ]start|time[_ ]start.*youtube[_ ]id", file.read(4096), re.IGNORECASE)
            is not None
        )


def _names(titles: list[str]) -> list[str]:
    return ["_".join(title_words(title)) for title in titles]


def read(path: Path) -> Iterator[Entry]:
    """A clip's file is called ID_000123_000133, as the official downloader names it. One called ID may be uncut."""
    table = read_table(path, lambda titles: set(COLUMNS) <= set(_names(titles)))
    if table is None:
        raise UserError(f"{path} has no header row with the columns {', '.join(COLUMNS)}. Are its labels withheld?")
    names = _names(table.titles)
    for place, cells in table.picked({name: names.index(name) for name in (*COLUMNS, "split") if name in names}):
        video = cells["youtube_id"]
        start, end = read_segment(cells["time_start"], cells["time_end"], place)
        split = split_name(cells["split"]) if "split" in cells else None
        clip = f"{video}_{int(start):06d}_{int(end):06d}"
        yield Entry(clip, cells["label"], video, split, place, alias=video, cut=(start, end))
