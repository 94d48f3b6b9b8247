"""Reading a table as people save it: any common separator, a title above the header, empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reelmill.errors import UserError
from reelmill.utils.files import read_text

MAX_MEGABYTES = 500
MAX_ROWS_ABOVE_HEADER = 50
END = "\ufdd0"
SEPARATORS = ",;\t|"


class Row(NamedTuple):
    line: int
    # As many as the table has titles.
    cells: list[str]


class Table(NamedTuple):
    path: Path
    header_line: int
    titles: list[str]
    rows: list[Row]

    def column(self, index: int) -> list[str]:
        """Its cells that are not empty."""
        return [row.cells[index] for row in self.rows if row.cells[index]]

    def picked(self, columns: Mapping[str, int]) -> Iterator[tuple[str, dict[str, str]]]:
        """Each row's place, such as `labels.csv:12`, and its cells of these columns."""
        for line, cells in self.rows:
            place = f"{self.path}:{line}"
            named = {name: cells[index] for name, index in columns.items()}
            if any("\n" in cell for cell in named.values()):
                raise UserError(f"{place}: a cell runs over several lines. Is a closing quote missing?")
            yield place, named


def title_words(title: str) -> tuple[str, ...]:
    """`startTime (s)` -> start, time, s."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def word_set(text: str) -> frozenset[str]:
    """For writing down the words that titles are compared with."""
    return frozenset(text.split())


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table | None:
    """None if no row near the top is the header, with any separator."""
    text = read_text(path, MAX_MEGABYTES)
    for separator in SEPARATORS:
        rows = split_rows(path, text, separator)
        for line, titles in islice(rows, MAX_ROWS_ABOVE_HEADER):
            if is_header(titles):
                return Table(path, line, titles, list(_body(path, rows, titles)))
    return None


def split_rows(path: Path, text: str, separator: str, keep_blank: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its line number. With `keep_blank`, also rows of empty cells."""
    # A quote that is never closed takes this last line into its cell.
    reader = csv.reader(io.StringIO(f"{text}\n{END}"), delimiter=separator, skipinitialspace=True)
    tidied = str.strip if text.isascii() else _tidied
    last_line = 0
    try:
        for cells in reader:
            cells = list(map(tidied, cells))
            if cells == [END]:
                return
            if cells and cells[-1].endswith(END):
                raise csv.Error("unexpected end of data")
            if any(cells) or (keep_blank and len(cells) > 1):
                yield last_line + 1, cells
            last_line = reader.line_num
    except csv.Error as error:
        raise UserError(f"{path}:{last_line + 1}: {error}. Is a closing quote missing?") from None


def _tidied(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).strip().strip("\u200b\ufeff")


def _body(path: Path, rows: Iterator[tuple[int, list[str]]], titles: list[str]) -> Iterator[Row]:
    width = len(titles)
    for line, cells in rows:
        if any(cells[width:]):
            raise UserError(f"{path}:{line}: there are more cells than columns. Quote cells that hold the separator.")
        is_comment = cells[0].startswith("#") and not any(cells[1:])
        if cells != titles and not is_comment:
            yield Row(line, cells[:width] + [""] * (width - len(cells)))


def numbered_words(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line that is not empty or a comment, as its number and its words. Some HMDB51 clips begin with #."""
    for number, line in enumerate(read_text(path, MAX_MEGABYTES).splitlines(), 1):
        if (words := line.split()) and words[0] != "#":
            yield number, words
