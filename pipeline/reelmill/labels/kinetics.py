"""Kinetics' official CSV files, one for each split."""

import re
from collections.abc import Iterator
from pathlib import Path

from reelmill.errors import UserError
from reelmill.labels.entry import Entry
from reelmill.split_names import split_name
from reelmill.tables import read_table

COLUMNS = dict.fromkeys(("label", "youtube_id", "time_start", "time_end", "split"), ())


def recognises(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return (
            re.search(rb"youtube[_ ]id.*time[_ ]start|time[_ ]start.*youtube[_ ]id", file.read(4096), re.IGNORECASE)
            is not None
        )


def read(path: Path) -> Iterator[Entry]:
    """A clip's file is called ID_000123_000133, as the official downloader names it, or just ID."""
    for line, cells in read_table(path, COLUMNS, required=tuple(COLUMNS)):
        try:
            start, end = (int(float(cells[name].replace(",", "."))) for name in ("time_start", "time_end"))
        except (ValueError, OverflowError):
            raise UserError(f"{path}:{line}: time_start and time_end should be seconds.") from None
        video = cells["youtube_id"]
        yield Entry(
            f"{video}_{start:06d}_{end:06d}", cells["label"], video, split_name(cells["split"]), f"{path}:{line}", video
        )
