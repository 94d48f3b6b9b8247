"""A table of numbers as people and loggers save it."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from reelmill.errors import SampleError, UserError, listing
from reelmill.files import read_text
from reelmill.streams import Facts
from reelmill.tables import MAX_MEGABYTES, MAX_ROWS_ABOVE_HEADER, split_rows

# The comma comes late, because it may be the decimal mark.
SEPARATORS = ";\t|, "
# Columns that count rows or tell the time are not readings. pandas leaves its index without a title.
BOOKKEEPING = re.compile(r"|(t|index|idx|frame|sample|seconds|time|timestamp|date|datetime|unnamed)([\W_].*)?", re.I)
# But not a spreadsheet's error, such as #DIV/0! or #N/A.
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")
MISSING = ("", "na", "n/a", "#n/a", "null")

Line = tuple[int, list[str]]


def _number(cell: str) -> float | None:
    try:
        return np.nan if cell.casefold() in MISSING else float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None


def _length(cells: list[str]) -> int:
    """Spreadsheets pad rows with empty cells."""
    return max((index for index, cell in enumerate(cells, 1) if cell), default=0)


def _is_data(cells: list[str]) -> bool:
    """Whether it holds any number. pandas titles plain columns 0, 1, 2."""
    filled = [cell for cell in cells if cell]
    is_numbering = len(filled) > 1 and filled == [str(index) for index in range(len(filled))]
    return not is_numbering and any(_number(cell) is not None for cell in filled)


def _lines(path: Path) -> list[Line]:
    try:
        text = read_text(path, MAX_MEGABYTES)
        with_digits = [
            line.strip() for line in text.splitlines() if re.search(r"\d", line) and not line.startswith("#")
        ]
        separator = next(
            (each for each in SEPARATORS if with_digits and each in with_digits[len(with_digits) // 2]), ","
        )
        lines = [line for line in split_rows(path, text, separator, separator != " ") if not COMMENT.match(line[1][0])]
    except UserError as error:
        raise SampleError(str(error).rstrip(".")) from None
    while lines and not any(lines[-1][1]):
        lines.pop()
    return lines


def read_numbers(path: Path, columns: list[str] | None, facts: Facts) -> np.ndarray:
    """(rows, columns). `columns` picks by title; by default, all but those of times and row numbers."""
    lines = _lines(path)
    usual = Counter(_length(cells) for _, cells in reversed(lines) if any(cells)).most_common(1)
    width = usual[0][0] if usual else 0
    starts = (
        i for i, (_, cells) in enumerate(lines[:MAX_ROWS_ABOVE_HEADER]) if len(cells) >= width and _is_data(cells)
    )
    if (first := next(starts, None)) is None:
        raise SampleError("it has no rows of numbers")
    # The first full row above the data: a title is shorter, and units come later.
    headers = (cells for _, cells in lines[:first] if _length(cells) >= width and any(cells))
    width = max(_length(cells) for _, cells in lines[first:])
    titles = next(headers, [])[:width]
    picked = _picked(titles, columns, width)
    facts["columns"] = [titles[column].casefold() for column in picked] if titles else None
    values = np.empty((len(lines) - first, len(picked)))
    for row, (line, cells) in zip(values, lines[first:], strict=True):
        if not any(cells):
            raise SampleError(
                f"line {line} is empty. If a reading is missing there, write nan; if not, remove the line"
            )
        if len(cells) < width or 0 < len(titles) < width:
            raise SampleError(
                f"line {line} has {len(cells)} cells, unlike the others or the header. Check the separators"
            )
        numbers = [_number(cells[column]) for column in picked]
        if None in numbers:
            cell = cells[picked[numbers.index(None)]]
            raise SampleError(f'line {line} has "{cell}" where a number belongs. Correct it, or choose `columns`')
        row[:] = numbers
    _check_commas([cells[column] for _, cells in lines[first:] for column in picked])
    return values


def _picked(titles: list[str], columns: list[str] | None, width: int) -> list[int]:
    folded = [title.casefold() for title in titles]
    if columns is None:
        return [index for index, title in enumerate(folded or ["x"] * width) if not BOOKKEEPING.fullmatch(title)]
    if unknown := [column for column in columns if column.casefold() not in folded]:
        raise SampleError(f"it has no column {listing(unknown)}. Its header has: {listing(titles) or 'nothing'}")
    return [folded.index(column.casefold()) for column in columns]


def _check_commas(cells: list[str]) -> None:
    """1,234 may be a thousand or little over one. Any comma that cannot group thousands settles it."""
    with_commas = [cell for cell in cells if "," in cell]
    if with_commas and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in with_commas):
        raise SampleError(f'the comma in "{with_commas[0]}" may be a decimal mark or not. Use decimal points only')
