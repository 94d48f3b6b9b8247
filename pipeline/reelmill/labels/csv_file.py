"""Labels in a table."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reelmill.errors import UserError
from reelmill.labels import plain_list
from reelmill.labels.columns import NO, YES, Columns, flagged_split, no_header, read_columns
from reelmill.labels.entry import Entry
from reelmill.labels.groups import group_numbers
from reelmill.labels.reading import Reading
from reelmill.labels.times import checked_segment, rate_in, read_seconds
from reelmill.labels.titles import unit_of
from reelmill.utils.split_names import SPLITS, UNUSED, split_name
from reelmill.utils.tables import title_words

REQUIRED = ("video", "label")


def read(path: Path, reading: Reading) -> list[Entry]:
    columns = read_columns(path, reading, REQUIRED)
    if columns is None:
        entries = plain_list.read(path)
        if not entries:
            raise no_header(path, REQUIRED)
        reading.notes.append(f"{path.name}: it has no header, and each line is read as a video and its label.")
        return entries
    entries = list(_entries(columns, reading))
    entries = _with_groups(entries, columns, reading)
    reading.notes.append(str(columns))
    return entries


def _entries(columns: Columns, reading: Reading) -> Iterator[Entry]:
    flag = flagged_split(columns.title("split")) if "split" in columns.roles else None
    segments = SegmentReader(columns, reading)
    for place, cells in columns.table.picked(columns.roles):
        for role in ("video", "split"):
            if cells.get(role) == "":
                raise UserError(f"{place}: the {role} is empty. Fill it in, or remove the row.")
        segment = segments.read(cells, place)
        # People write 0 for times that they do not know.
        if segment == (0, 0):
            segment = None
        segment = segment or segments.read_point(cells, place)
        if segment and not cells["label"]:
            raise UserError(f"{place}: the segment has no label. Give it one, or leave its times empty too.")
        split = _split_of(cells["split"], flag) if "split" in cells else _flagged_split_of(cells, place)
        yield Entry(cells["video"], cells["label"], None, split, place, segment=segment)


def _split_of(cell: str, flag: str | None) -> str:
    if flag and cell.casefold() in YES:
        return flag
    if flag and cell.casefold() in NO:
        return "test" if flag == "train" else "train"
    return split_name(cell)


def _flagged_split_of(cells: dict[str, str], place: str) -> str | None:
    """From several columns, such as is_train, is_val and is_test."""
    flags = {split: cells[f"{split} flag"] for split in SPLITS if f"{split} flag" in cells}
    if not flags:
        return None
    marked = [split for split, cell in flags.items() if cell.casefold() in YES]
    if len(marked) > 1:
        raise UserError(f"{place}: this is marked as both {marked[0]} and {marked[1]}. Keep one.")
    if marked:
        return marked[0]
    return UNUSED if "train" in flags else "train"


class SegmentReader:
    def __init__(self, columns: Columns, reading: Reading) -> None:
        self._units = {role: unit_of(columns.title(role)) for role in columns.roles}
        self._end_role = "end" if "end" in columns.roles else "duration"
        self._fps = reading.fps

    def read(self, cells: dict[str, str], place: str) -> tuple[float, float] | None:
        """None for a row without times."""
        if not cells.get("start") and not cells.get(self._end_role):
            return None
        start = self._seconds(cells, "start", place)
        end = self._seconds(cells, self._end_role, place)
        return checked_segment(start, end if self._end_role == "end" else start + end, place)

    def read_point(self, cells: dict[str, str], place: str) -> tuple[float, float] | None:
        """One moment, as a segment of no length."""
        if not cells.get("time"):
            return None
        seconds = self._seconds(cells, "time", place)
        return checked_segment(seconds, seconds, place)

    def _seconds(self, cells: dict[str, str], role: str, place: str) -> float:
        fps = self._fps or rate_in(cells.get("fps", ""))
        return read_seconds(cells[role], place, self._units[role], fps)


def _with_groups(entries: list[Entry], columns: Columns, reading: Reading) -> list[Entry]:
    """By all the columns of people and groups, as long as that leaves something to hold out."""
    table = columns.table
    used: list[int] = []
    for column in columns.groups:
        title = table.titles[column]
        is_stated = title_words(title) == ("group",) or title in reading.columns
        if not is_stated and _is_attribute(columns, column):
            continue
        grouped = _grouped(entries, columns, [*used, column])
        if is_stated or len(set(group_numbers(grouped))) > 1:
            entries = grouped
            used.append(column)
        elif len({entry.video for entry in entries}) > 1:
            reading.notes.append(
                f'{table.path.name}: "{title}" links all videos, so no split can keep its values apart.'
            )
    columns.groups = used
    return entries


def _is_attribute(columns: Columns, column: int) -> bool:
    """Whether a column such as `patient` or `animal` says what someone is, and not who."""
    table = columns.table
    values = {cell.casefold() for cell in table.column(column)}
    if values <= {"yes", "no", "true", "false"}:
        return True
    if values == {cell.casefold() for cell in table.column(columns.roles["label"])} and not min(values).isdigit():
        return True
    most_values = max(len(set(table.column(other))) for other in columns.groups)
    return len(values) <= 2 < most_values


def _grouped(entries: list[Entry], columns: Columns, used: list[int]) -> list[Entry]:
    """A video is in the groups of all its rows. P1 of one column is not P1 of another."""
    table = columns.table
    prefixes = ["", *(f"{table.titles[column]}: " for column in used[1:])]
    groups: dict[str, set[str]] = defaultdict(set)
    for entry, row in zip(entries, table.rows, strict=True):
        for prefix, column in zip(prefixes, used, strict=True):
            if row.cells[column]:
                groups[entry.video].add(prefix + row.cells[column])
    grouped = []
    for entry in entries:
        if names := groups[entry.video]:
            entry = replace(entry, group=min(names), other_groups=frozenset(names) - {min(names)})
        grouped.append(entry)
    return grouped
