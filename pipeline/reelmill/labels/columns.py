"""Giving each column of a table its role. One that plainly holds times, people or a split is used or refused."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from reelmill.errors import UserError, listing, suggestion
from reelmill.labels import titles
from reelmill.labels.reading import Reading
from reelmill.utils.files import read_text
from reelmill.utils.split_names import SPLITS, UNUSED, split_name
from reelmill.utils.tables import MAX_MEGABYTES, MAX_ROWS_ABOVE_HEADER, SEPARATORS, Table, read_table, title_words

SPAN_ROLES = ("start", "end", "duration")
TIME_ROLES = (*SPAN_ROLES, "time")
UNITS_BY_PRECISION = ("seconds", "milliseconds", "microseconds", "minutes", "frames")
YES = ("1", "1.0", "true", "yes", "y")
NO = ("0", "0.0", "false", "no", "n")

# Larger numbers are dates.
NUMBER = r"\d{1,8}([.,]\d+)?([eE][-+]?0?[0-7])?"
CLOCK = r"\d+(:\d\d){1,3}([.,;]\d+)?"
MOMENT = re.compile(rf"{NUMBER} ?[a-z]{{0,3}}|{CLOCK}")
SPAN = re.compile(rf"[\[( ]*({NUMBER}|{CLOCK})( ?s)?( ?[-\u2013,;] ?| | to )({NUMBER}|{CLOCK}).*")
HELD_OUT = re.compile("test|val|holdout")
DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")
INSPECTED_CELLS = 1000


@dataclass
class Columns:
    table: Table
    # Role -> column. There may be several groups, so they are apart.
    roles: dict[str, int]
    groups: list[int]

    def title(self, role: str) -> str:
        return self.table.titles[self.roles[role]]

    def __str__(self) -> str:
        """How each column was read."""
        meanings = {index: role for role, index in self.roles.items()} | dict.fromkeys(self.groups, "group")
        for role in self.roles.keys() & TIME_ROLES:
            meanings[self.roles[role]] += f" in {titles.unit_of(self.title(role))}"
        used = [f'"{self.table.titles[index]}" as the {meanings[index]}' for index in sorted(meanings)]
        others = [f'"{title}"' for index, title in enumerate(self.table.titles) if title and index not in meanings]
        unused = f" Not used: {listing(others, 30)}." if others else ""
        return f"{self.table.path.name}: read {', '.join(used)}.{unused}"


def read_columns(path: Path, reading: Reading, required: tuple[str, ...]) -> Columns | None:
    """None for a file without a header of the `required` roles."""
    given = {title_words(title): role for title, role in reading.columns.items()}

    def is_header(cells: list[str]) -> bool:
        return all(_candidates(cells, role, given) for role in required)

    table = read_table(path, is_header)
    if table is None:
        return None
    columns = Columns(table, {}, _candidates(table.titles, "group", given, every=True))
    for role in (*required, "split", *SPAN_ROLES, "fps"):
        if candidates := _candidates(table.titles, role, given):
            columns.roles[role] = _only_one(table, role, candidates)
    _find_points(columns, given)
    _check_given(columns, reading)
    _keep_needed_times(columns)
    _check_units(columns)
    spare = [index for index in sorted(_unread(columns)) if title_words(table.titles[index]) not in given]
    if "split" not in columns.roles:
        _find_split(columns, spare)
    if "start" not in columns.roles and "time" not in given.values():
        _refuse_unused_times(table, spare)
    return columns


def no_header(path: Path, required: tuple[str, ...]) -> UserError:
    lines = islice(read_text(path, MAX_MEGABYTES).splitlines(), MAX_ROWS_ABOVE_HEADER)
    widest = max((re.split(f"[{SEPARATORS}]", line) for line in lines), key=len, default=[])
    found = listing((cell.strip()[:40] for cell in widest if cell.strip()), 20) or "nothing"
    return UserError(
        f"{path} has no header row with the columns {' and '.join(required)}: it has {found}. "
        f"Add one, or say which column is which, as in {_mapping('TITLE', required[1])}."
    )


def _mapping(title: str, role: str) -> str:
    return f"`label_columns: {{{title if re.fullmatch(r'[A-Za-z_ ]+', title) else repr(title)}: {role}}}`"


def _candidates(cells: list[str], role: str, given: dict[tuple[str, ...], str], every: bool = False) -> list[int]:
    """The columns that the user gives this role, or else the surest by their titles, or `every` one that fits."""
    if chosen := [index for index, title in enumerate(cells) if given.get(title_words(title)) == role]:
        return chosen
    ranks = {}
    for index, title in enumerate(cells):
        rank = titles.PATTERNS[role].rank(title)
        if rank is not None and title_words(title) not in given:
            ranks[index] = rank, UNITS_BY_PRECISION.index(titles.unit_of(title))
    return sorted((index for index in ranks if every or ranks[index] == min(ranks.values())), key=ranks.__getitem__)


def _only_one(table: Table, role: str, candidates: list[int]) -> int:
    names = [table.titles[index] for index in candidates]
    place = f"{table.path}:{table.header_line}"
    if len(set(map(title_words, names))) < len(names):
        raise UserError(f'{place}: two columns are called "{names[0]}". Rename one.')
    # ELAN writes each time in several forms.
    owners = {titles.SPAN_WORDS & set(title_words(name)) for name in names}
    if len(names) > 1 and role != "duration" and not (role in TIME_ROLES and len(owners) == 1):
        raise UserError(
            f"{place}: any of {listing(names)} could be the {role}. Choose with {_mapping(names[0], role)}."
        )
    return candidates[0]


def _find_points(columns: Columns, given: dict[tuple[str, ...], str]) -> None:
    """A column of single moments, where it can be nothing else, such as a start or the time of day."""
    table = columns.table
    roles = columns.roles
    candidates = [index for index in _candidates(table.titles, "time", given) if index not in roles.values()]
    if "time" in given.values() and candidates:
        roles["time"] = _only_one(table, "time", candidates)
        return
    if not candidates or not _holds_times(table.titles[candidates[0]], table.column(candidates[0])[:INSPECTED_CELLS]):
        return
    spans = [roles[role] for role in SPAN_ROLES if role in roles]
    is_beside_a_span = any(row.cells[candidates[0]] and any(row.cells[n] for n in spans) for row in table.rows)
    # BORIS gives an action's start and its stop a row each.
    is_paired = any({"start", "stop"} <= set(map(str.casefold, table.column(n))) for n in _unread(columns))
    if not is_beside_a_span and not is_paired:
        roles["time"] = _only_one(table, "time", candidates)


def _unread(columns: Columns) -> set[int]:
    return set(range(len(columns.table.titles))) - {*columns.roles.values(), *columns.groups}


def _check_given(columns: Columns, reading: Reading) -> None:
    """A misspelt title must not leave its role empty."""
    table = columns.table
    for title, role in reading.columns.items():
        is_filled = role in columns.roles or (role == "group" and columns.groups)
        if role in ("group", "split", *TIME_ROLES) and not is_filled:
            raise UserError(f'{table.path} has no column "{title}" for the {role}. {suggestion(title, table.titles)}')


def _keep_needed_times(columns: Columns) -> None:
    """A duration without a start is the video's own."""
    roles = columns.roles
    if "start" not in roles or "end" in roles:
        roles.pop("duration", None)
    if "start" not in roles and "time" not in roles:
        roles.pop("fps", None)
    if ("start" in roles) != ("end" in roles or "duration" in roles):
        has, lacks = ("start", "end") if "start" in roles else ("end", "start")
        raise UserError(
            f'{columns.table.path} has a column for the {has}, but none called "{lacks}". Add or rename one, '
            f"or set {_mapping(columns.title(has), 'ignore')}."
        )


def _check_units(columns: Columns) -> None:
    for role in columns.roles.keys() & TIME_ROLES:
        if titles.has_unreadable_unit(columns.title(role)):
            raise UserError(
                f'{columns.table.path}: the times under "{columns.title(role)}" would be misread. '
                "Write them as seconds, or as hours:minutes:seconds."
            )


def flagged_split(title: str) -> str | None:
    """The split that a column such as `is_train` says yes or no to."""
    words = [split_name(word) for word in title_words(title) if word not in ("is", "in", "for", "set")]
    return words[0] if len(words) == 1 and words[0] in SPLITS else None


def _find_split(columns: Columns, spare: list[int]) -> None:
    """Under any title, by its values."""
    table = columns.table
    found = [index for index in spare if _holds_splits(table.titles[index], table.column(index))]
    flags = {flagged_split(table.titles[index]): index for index in found}
    if len(found) > 1 and len(flags) == len(found) and None not in flags:
        columns.roles |= {f"{split} flag": index for split, index in flags.items()}
        return
    if len(found) == 1 and title_words(table.titles[found[0]])[-1:] == ("valid",):
        title = table.titles[found[0]]
        raise UserError(
            f'{table.path}: the column "{title}" may mark the validation split, or usable samples. '
            f"Set {_mapping(title, 'split')}, or make it `ignore`."
        )
    if found:
        columns.roles["split"] = _only_one(table, "split", found)
        return
    for title in (table.titles[index] for index in spare if table.column(index)):
        if not {"fold", "kfold", "split", "holdout"}.isdisjoint(title_words(title)):
            raise UserError(
                f'{table.path}: the column "{title}" seems to divide the samples, but not into train and test. '
                f"To keep each part on one side of the split, set {_mapping(title, 'group')}; `folds: groups` then "
                "tests on each part in turn. Or make it `ignore`."
            )


def _holds_splits(title: str, cells: list[str]) -> bool:
    if flagged_split(title) and cells and all(cell.casefold() in YES + NO for cell in cells):
        return True
    splits = [split_name(cell) for cell in cells]
    # Names such as PublicTest are refused later, unless the user chooses splits by name.
    is_held_out = [bool(HELD_OUT.search(split)) and " " not in split for split in splits]
    is_split = [held or split in (*SPLITS, UNUSED) for held, split in zip(is_held_out, splits, strict=True)]
    return "train" in splits and any(is_held_out) and _mostly(is_split)


def _refuse_unused_times(table: Table, spare: list[int]) -> None:
    names = {title.casefold() for title in table.titles}
    for index in spare:
        title = table.titles[index]
        # Praat's times. Beside a ymin, they are a box.
        is_praat = title.casefold() == "xmin" and "ymin" not in names
        if is_praat or _holds_times(title, table.column(index)[:INSPECTED_CELLS]):
            raise UserError(
                f'{table.path}: the column "{title}" seems to hold times. If they are starts, set '
                f"{_mapping(title, 'start')}, and likewise the `end`. If each is one moment of an action, make it "
                "`time`. If the labels are of whole videos, make it `ignore`."
            )


def _holds_times(title: str, cells: list[str]) -> bool:
    words = set(title_words(title))
    if words & titles.NOT_A_MOMENT or _mostly(map(DATE.match, cells)):
        return False
    if titles.hints_at_a_moment(title) and _mostly(MOMENT.fullmatch(cell) or SPAN.fullmatch(cell) for cell in cells):
        return True
    if words & {"segment", "segments", "interval", "span", "range", "period"}:
        return _mostly(SPAN.fullmatch(cell) for cell in cells)
    return _mostly(re.match(rf"{CLOCK}($|[ \u2013-])", cell) for cell in cells)


def _mostly(findings: Iterable[object]) -> bool:
    results = list(map(bool, findings))
    return 2 * sum(results) > len(results)
