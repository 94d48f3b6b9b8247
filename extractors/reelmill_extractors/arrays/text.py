"""A table of numbers as people and loggers save it."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from reelmill.errors import SampleError, UserError, listing
from reelmill.files import read_text
from reelmill.tables import MAX_MEGABYTES, MAX_ROWS_ABOVE_HEADER, split_rows

# The comma comes late, because it may be the decimal mark.
SEPARATORS = ";\t|, "
# Columns that count rows or tell the time are not readings. pandas leaves its index without a title.
BOOKKEEPING = re.compile(
    r"|t|index|frame|sample|seconds|(time|timestamp|date|datetime|unnamed)([\W_].*)?", re.IGNORECASE
)
MISSING = ("", "na", "n/a", "#n/a", "null")


def _number(cell: str) -> float | None:
    try:
        return np.nan if cell.casefold() in MISSING else float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None


def _is_data(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(_number(cell) is not None for cell in filled) >= len(filled)


def read_numbers(path: Path, columns: list[str] | None) -> np.ndarray:
    """(rows, columns). `columns` picks by title; by default, all but those of times and row numbers."""
    try:
        text = read_text(path, MAX_MEGABYTES)
        lines = [line.strip() for line in text.splitlines() if re.search(r"\d", line) and not line.startswith("#")]
        separator = next((each for each in SEPARATORS if lines and each in lines[len(lines) // 2]), ",")
        rows = [(line, cells) for line, cells in split_rows(path, text, separator) if not cells[0].startswith("#")]
    except UserError as error:
        raise SampleError(str(error).rstrip(".")) from None
    # Spreadsheets pad rows with empty cells.
    lengths = [max(index for index, cell in enumerate(cells, 1) if cell) for _, cells in rows]
    width = Counter(lengths[::-1]).most_common(1)[0][0] if rows else 0
    starts = (i for i, (_, cells) in enumerate(rows[:MAX_ROWS_ABOVE_HEADER]) if len(cells) >= width and _is_data(cells))
    if (first := next(starts, None)) is None:
        raise SampleError("it has no rows of numbers")
    titles = next(
        (cells for _, cells in reversed(rows[:first]) if sum(map(bool, cells)) >= max(width - 1, min(width, 2))), None
    )
    width = max(lengths[first:])
    picked = _picked(titles[:width] if titles else None, columns, width)
    values = np.empty((len(rows) - first, len(picked)))
    for row, (line, cells) in zip(values, rows[first:], strict=True):
        if len(cells) < width or (titles and len(titles) < width):
            raise SampleError(
                f"line {line} has {len(cells)} cells, unlike the others or the header. Check the separators"
            )
        numbers = [_number(cells[column]) for column in picked]
        if None in numbers:
            cell = cells[picked[numbers.index(None)]]
            raise SampleError(f'line {line} has "{cell}" where a number belongs. Correct it, or choose `columns`')
        row[:] = numbers
    _check_commas([cells[column] for _, cells in rows[first:] for column in picked])
    return values


def _picked(titles: list[str] | None, columns: list[str] | None, width: int) -> list[int]:
    folded = [title.casefold() for title in titles or ()]
    if columns is None:
        return (
            [index for index, title in enumerate(folded) if not BOOKKEEPING.fullmatch(title)]
            if titles
            else list(range(width))
        )
    if unknown := [column for column in columns if column.casefold() not in folded]:
        raise SampleError(f"it has no column {listing(unknown)}. Its header has: {listing(titles or ()) or 'nothing'}")
    return [folded.index(column.casefold()) for column in columns]


def _check_commas(cells: list[str]) -> None:
    """1,234 may be a thousand or little over one. Any comma that cannot group thousands settles it."""
    with_commas = [cell for cell in cells if "," in cell]
    if with_commas and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in with_commas):
        raise SampleError(
            f'the comma in "{with_commas[0]}" may be a decimal mark or not. Save it with decimal points only'
        )
