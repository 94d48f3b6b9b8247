"""One archive on disk, which may be split into several files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from io import BufferedReader
from pathlib import Path
from types import ModuleType

from reelmill.errors import UserError
from reelmill.sources.archives import rars, tars, zips
from reelmill.utils.files import Stamp, names_in
from reelmill.utils.spliced import Extent, open_spliced

# Each has `recognises(start)`, `is_seekable(start)` and `members(file)`.
FORMATS = (zips, rars, tars)
START_BYTES = 512

ARCHIVE_ENDING = re.compile(r"\.(zip|rar|7z|tgz|tbz2?|txz|tzst|tar(\.(gz|bz2|xz|lzma|zstd?))?)$", re.IGNORECASE)
# What `split` appends: data.tar.gz.00, data.tar.part-aa, or data-01 for a name without any extension.
SPLIT_NAME = re.compile(
    r"(?P<base>.+\.(?:zip|7z|tgz|tar(?:\.(?:gz|bz2|xz|zst))?))[._-]?(?:part[._-]?)?(?P<counter>\d+|(?!asc$)a?[a-z]{2})"
    r"|(?P<bare>[^.]+?)[_-](?:part[_-]?)?(?P<number>\d\d+)",
    re.IGNORECASE,
)


def format_of(start: bytes) -> ModuleType | None:
    return next((each for each in FORMATS if each.recognises(start)), None)


def stem_of(name: str) -> str:
    split = _split_name(name)
    return ARCHIVE_ENDING.sub("", split[0] if split else name)


def may_be_archive(name: str) -> bool:
    """By its name. Only such files are opened to find out."""
    return bool(ARCHIVE_ENDING.search(name) or _split_name(name))


@dataclass(frozen=True)
class Archive:
    parts: tuple[Path, ...]

    def open(self) -> BufferedReader:
        extents = [Extent(path, 0, path.stat().st_size) for path in self.parts]
        return open_spliced(extents, lambda path: path.open("rb", buffering=0))

    def stamp(self) -> Stamp:
        return Stamp.joined(map(Stamp.of, self.parts))

    def start(self) -> bytes:
        with self.open() as file:
            return file.read(START_BYTES)

    def __str__(self) -> str:
        return str(self.parts[0])


class ArchiveFinder:
    """It lists each folder and opens each set of parts once, however many files have numbered names."""

    def __init__(self) -> None:
        self._split_archives = cache(_split_archives)
        self._archive = cache(self._examine)

    def archive_at(self, path: Path) -> Archive | None:
        """The archive that this file is, or is a part of. A damaged one still counts if its name says what it is."""
        split = _split_name(path.name)
        return self._archive(path.with_name(split[0]) if split else path, bool(split))

    def _examine(self, whole: Path, is_split: bool) -> Archive | None:
        parts = self._split_archives(whole.parent)[whole.name] if is_split else {0: whole}
        archive = Archive(tuple(parts.values()))
        if not all(part.is_file() for part in archive.parts):
            return None
        # A lone data.tar.ok is something else, and so is clip_07 unless it starts like an archive.
        is_named = ARCHIVE_ENDING.search(whole.name) and (len(parts) > 1 or min(parts) <= 1)
        if not is_named and not format_of(archive.start()):
            return None
        if gap := _first_gap(parts):
            raise UserError(f"{archive} is split into parts, and the one before {gap.name} is missing. Download it.")
        return archive


def _split_name(name: str) -> tuple[str, int] | None:
    """The whole archive's name, and this part's number."""
    match = None if ARCHIVE_ENDING.search(name) else SPLIT_NAME.fullmatch(name)
    if not match:
        return None
    counter = (match["counter"] or match["number"]).lower()
    letters = sum((ord(letter) - ord("a")) * 26**place for place, letter in enumerate(reversed(counter)))
    return match["base"] or match["bare"], int(counter) if counter.isdigit() else letters


def _split_archives(folder: Path) -> dict[str, dict[int, Path]]:
    """Each whole archive's name -> its parts, in order."""
    archives: dict[str, dict[int, Path]] = {}
    for (base, number), name in sorted((split, name) for name in names_in(folder) if (split := _split_name(name))):
        archives.setdefault(base, {})[number] = folder / name
    return archives


def _first_gap(parts: dict[int, Path]) -> Path | None:
    expected: Iterable[int] = range(min(min(parts), 1), max(parts) + 1)
    return next((parts[number] for number, wanted in zip(parts, expected, strict=False) if number != wanted), None)
