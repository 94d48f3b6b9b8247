"""Reading a table as people save it: any common separator, a title above the header, empty rows."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reelmill.errors import UserError
from reelmill.files import read_text

MAX_MEGABYTES = 500
MAX_ROWS_ABOVE_HEADER = 50
END = "\ufdd0"
SEPARATORS = ",;\t|"


class Row(NamedTuple):
    line: int
    # By column. An optional column that the file lacks is absent.
    cells: dict[str, str]


def read_table(path: Path, columns: Mapping[str, tuple[str, ...]], required: tuple[str, ...]) -> list[Row]:
    """`columns` maps each column's name to its other accepted names. Columns that it does not list are ignored."""
    text = read_text(path, MAX_MEGABYTES)
    for separator in SEPARATORS:
        rows = split_rows(path, text, separator)
        for line, header in islice(rows, MAX_ROWS_ABOVE_HEADER):
            positions = _positions(path, line, header, columns)
            if positions.keys() >= set(required):
                return list(_body(path, rows, header, positions))
    raise UserError(f"{path} has no header row with the columns {' and '.join(required)}. Add one.")


def split_rows(path: Path, text: str, separator: str, keep_blank: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its line number. With `keep_blank`, also rows of empty cells."""
    # A quote that is never closed takes this last line into its cell.
    reader = csv.reader(io.StringIO(f"{text}\n{END}"), delimiter=separator, skipinitialspace=True)
    last_line = 0
    try:
        for cells in reader:
            cells = [unicodedata.normalize("NFC", cell).strip().strip("\u200b\ufeff") for cell in cells]
            if cells == [END]:
                return
            if cells and cells[-1].endswith(END):
                raise csv.Error("unexpected end of data")
            if any(cells) or (keep_blank and len(cells) > 1):
                yield last_line + 1, cells
            last_line = reader.line_num
    except csv.Error as error:
        raise UserError(f"{path}:{last_line + 1}: {error}. Is a closing quote missing?") from None


def _positions(path: Path, line: int, header: list[str], columns: Mapping[str, tuple[str, ...]]) -> dict[str, int]:
    titles = ["_".join(title.casefold().replace("-", " ").split()) for title in header]
    positions = {}
    for column, others in columns.items():
        if title := next((title for title in (column, *others) if title in titles), None):
            if titles.count(title) > 1:
                raise UserError(f'{path}:{line}: two columns are called "{title}". Rename one.')
            positions[column] = titles.index(title)
    return positions


def _body(
    path: Path, rows: Iterator[tuple[int, list[str]]], header: list[str], positions: dict[str, int]
) -> Iterator[Row]:
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise UserError(f"{path}:{line}: there are more cells than columns. Quote cells that hold the separator.")
        is_comment = cells[0].startswith("#") and not any(cells[1:])
        if cells != header and not is_comment:
            row = {column: cells[index] if index < len(cells) else "" for column, index in positions.items()}
            if any("\n" in cell for cell in row.values()):
                raise UserError(f"{path}:{line}: a cell runs over several lines. Is a closing quote missing?")
            yield Row(line, row)


def numbered_words(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line that is not empty or a comment, as its number and its words. Some HMDB51 clips begin with #."""
    for number, line in enumerate(read_text(path, MAX_MEGABYTES).splitlines(), 1):
        if (words := line.split()) and words[0] != "#":
            yield number, words
