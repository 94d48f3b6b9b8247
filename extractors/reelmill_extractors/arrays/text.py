"""A table of numbers as people and loggers save it."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np

from reelmill.errors import SampleError, UserError, listing
from reelmill.streams import Facts
from reelmill.utils.files import read_text
from reelmill.utils.tables import MAX_MEGABYTES, MAX_ROWS_ABOVE_HEADER, split_rows
from reelmill_extractors.arrays.columns import CLOCK, untitled_clocks, why_no_reading

# The comma comes late, because it may be the decimal mark.
SEPARATORS = ";\t|, "
# But not a spreadsheet's error, such as #DIV/0! or #N/A.
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")
# A spreadsheet's last row may sum up the others.
SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|min|max|std):?", re.IGNORECASE)
DIGIT = re.compile(r"\d")
MISSING = ("", "na", "n/a", "#n/a", "null")

Line = tuple[int, list[str]]
ColumnChoice = list[str] | Literal["all"] | None


def _number(cell: str) -> float | None:
    try:
        return np.nan if cell.casefold() in MISSING else float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None


def _numbers(cells: list[str]) -> list[float | None]:
    try:
        return list(map(float, cells))
    except ValueError:
        return list(map(_number, cells))


def _length(cells: list[str]) -> int:
    """Spreadsheets pad rows with empty cells."""
    length = len(cells)
    while length and not cells[length - 1]:
        length -= 1
    return length


def _is_data(cells: list[str]) -> bool:
    """Whether it holds a number, or only missing ones. `Na` beside `K` is a title, and so are pandas' 0, 1, 2."""
    filled = [cell for cell in cells if cell]
    if not filled or (len(filled) > 1 and filled == [str(index) for index in range(len(filled))]):
        return False
    numbers = [_number(cell) for cell in filled]
    return None not in numbers or any(number is not None and np.isfinite(number) for number in numbers)


def _separator(text: str) -> str:
    """As in the middle line of numbers."""
    with_digits = [line for line in text.splitlines() if DIGIT.search(line) and not line.startswith("#")]
    middle = with_digits[len(with_digits) // 2].strip() if with_digits else ""
    for separator in SEPARATORS:
        if separator in middle:
            return separator
    return ","


def _lines(path: Path) -> list[Line]:
    try:
        text = read_text(path, MAX_MEGABYTES)
        separator = _separator(text)
        lines = [line for line in split_rows(path, text, separator, separator != " ") if not COMMENT.match(line[1][0])]
    except UserError as error:
        raise SampleError(str(error).rstrip(".")) from None
    while lines and not any(lines[-1][1]):
        lines.pop()
    return lines


def read_numbers(path: Path, columns: ColumnChoice, facts: Facts) -> np.ndarray:
    """(rows, columns). `columns` picks by title; by default, all that are readings."""
    lines = _lines(path)
    first, header = _find_data(lines)
    width = max(_length(cells) for _, cells in lines[first:])
    titles = header[:width]
    body = _without_totals(lines[first:])
    _check_rows(body, width, titles)

    texts = [[cells[column] for _, cells in body] for column in range(width)]
    parsed = [_numbers(cells) for cells in texts]
    left_out = _left_out(titles, body, parsed) if columns is None else {}
    if isinstance(columns, list):
        picked = _named(titles, columns)
    else:
        picked = sorted(set(range(width)) - left_out.keys())
    for column in picked:
        if None in parsed[column]:
            line, cells = body[parsed[column].index(None)]
            raise SampleError(
                f'line {line} has "{cells[column]}" where a number belongs. Correct it, or choose `columns`'
            )
    if not picked:
        raise SampleError(f"none of its columns ({listing(titles)}) seems to be a reading. List some in `columns`")
    _check_commas(cell for column in picked if "," in "".join(texts[column]) for cell in texts[column])

    facts["columns"] = [titles[column].casefold() for column in picked] if titles else None
    facts["left_out"] = {}
    for column, reason in left_out.items():
        title = titles[column] if titles else ""
        facts["left_out"][title or f"column {column + 1}"] = reason
    return np.array([parsed[column] for column in picked], float).T


def _find_data(lines: list[Line]) -> tuple[int, list[str]]:
    """The index of the first line of numbers, and the header above it, which may be empty."""
    widths = Counter(_length(cells) for _, cells in reversed(lines) if any(cells))
    width = max(widths, key=widths.__getitem__, default=0)
    header: list[str] = []
    for index, (_, cells) in enumerate(lines[:MAX_ROWS_ABOVE_HEADER]):
        if len(cells) >= width and _is_data(cells):
            return index, header
        # The first full row above the data: a title is shorter, and units come later.
        if not header and any(cells) and _length(cells) >= width:
            header = cells
    raise SampleError("it has no rows of numbers")


def _without_totals(body: list[Line]) -> list[Line]:
    stop = len(body)
    while stop > 1:
        _, cells = body[stop - 1]
        if any(cells) and not SUMMARY.fullmatch(cells[0]):
            break
        stop -= 1
    return body[:stop]


def _check_rows(body: list[Line], width: int, titles: list[str]) -> None:
    for line, cells in body:
        if not any(cells):
            raise SampleError(
                f"line {line} is empty. If a reading is missing there, write nan; if not, remove the line"
            )
        if len(cells) < width or 0 < len(titles) < width:
            raise SampleError(
                f"line {line} has {len(cells)} cells, unlike the others or the header. Check the separators"
            )


def _left_out(titles: list[str], body: list[Line], parsed: list[list[float | None]]) -> dict[int, str]:
    """Column -> what it is, if not a reading."""
    if not titles:
        return dict.fromkeys(untitled_clocks(np.array(parsed, float).T), CLOCK)
    reasons = {}
    for column, (title, numbers) in enumerate(zip(titles, parsed, strict=True)):
        is_text = 2 * numbers.count(None) > len(numbers)
        if reason := why_no_reading(title, None if is_text else np.array(numbers, float)):
            reasons[column] = reason
        elif None in numbers and not any(re.search(r"\d|#", cells[column]) for _, cells in body):
            reasons[column] = "text"
    return reasons


def _named(titles: list[str], columns: list[str]) -> list[int]:
    folded = [title.casefold() for title in titles]
    if unknown := [column for column in columns if column.casefold() not in folded]:
        raise SampleError(f"it has no column {listing(unknown)}. Its header has: {listing(titles) or 'nothing'}")
    return [folded.index(column.casefold()) for column in columns]


def _check_commas(cells: Iterable[str]) -> None:
    """1,234 may be a thousand or little over one. Any comma that cannot group thousands settles it."""
    with_commas = [cell for cell in cells if "," in cell]
    if with_commas and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in with_commas):
        raise SampleError(f'the comma in "{with_commas[0]}" may be a decimal mark or not. Use decimal points only')
