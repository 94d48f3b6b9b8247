"""One pass through an archive and the archives inside it, within limits."""

import posixpath
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from reelmill.sources.archives.archive import ARCHIVE_ENDING, START_BYTES, format_of, stem_of
from reelmill.sources.archives.member import DamagedArchiveError, Member, RefusedArchiveError

MAX_DEPTH = 3
MAX_MEMBERS = 20_000_000
MAX_MEMBER_BYTES = 200 * 10**9
# Videos hardly compress. An archive may unpack to this many times its size, and a gigabyte.
MAX_EXPANSION = 100
FREE_BYTES = 10**9

# A member's number in its archive, after those of the archives around it.
Place = tuple[int, ...]


class Damage(NamedTuple):
    """An inner archive that could not be read to its end."""

    name: str
    error: DamagedArchiveError


def is_junk(name: str) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in name.split("/"))


def unpacked_name(archive_name: str, member_name: str) -> str:
    """As if the archive were unpacked where it lies. A member in no folder goes into one named after the archive."""
    folder, name = posixpath.split(archive_name)
    return posixpath.join(folder, "" if "/" in member_name else stem_of(name), member_name)


@dataclass
class Walk:
    size_bytes: int
    # For inner archives, one at a time. None is the system's temporary folder.
    scratch: Path | None
    enters: Callable[[Place], bool] = lambda _: True

    def __post_init__(self) -> None:
        self._members = self._unpacked_bytes = 0

    def members(self, file: IO[bytes], around: Place = ()) -> Iterator[tuple[Place, Member | Damage]]:
        reader = format_of(file.read(START_BYTES))
        if reader is None:
            raise DamagedArchiveError("it is no zip, tar, RAR or 7z file")
        file.seek(0)
        for number, member in enumerate(reader.members(file)):
            place = (*around, number)
            member = self._checked(member)
            if not member.chunks or is_junk(member.name) or not ARCHIVE_ENDING.search(member.name):
                yield place, member
            elif self.enters(place):
                yield from self._inner(member, place)

    def _inner(self, archive: Member, place: Place) -> Iterator[tuple[Place, Member | Damage]]:
        assert archive.chunks
        if len(place) == MAX_DEPTH:
            raise RefusedArchiveError(f"holds archives more than {MAX_DEPTH} deep. Unpack the outer ones")
        with tempfile.TemporaryFile(dir=self.scratch) as copy:
            try:
                copy.writelines(archive.chunks())
                copy.seek(0)
                for inner_place, each in self.members(copy, place):
                    yield inner_place, each._replace(name=unpacked_name(archive.name, each.name))
            except DamagedArchiveError as error:
                yield place, Damage(archive.name, error)

    def _checked(self, member: Member) -> Member:
        self._members += 1
        self._unpacked_bytes += member.size_bytes
        for amount, limit, problem in (
            (self._members, MAX_MEMBERS, f"has over {MAX_MEMBERS:,} members"),
            (member.size_bytes, MAX_MEMBER_BYTES, f"has a member of over {MAX_MEMBER_BYTES // 10**9} GB"),
            (
                self._unpacked_bytes,
                MAX_EXPANSION * self.size_bytes + FREE_BYTES,
                f"unpacks to over {MAX_EXPANSION} times its size",
            ),
        ):
            if amount > limit:
                raise RefusedArchiveError(f"{problem}, which is the limit. If you trust it, unpack it yourself")
        name = "/".join(part for part in member.name.replace("\\", "/").split("/") if part not in ("", ".", ".."))
        return Member(name, member.size_bytes, member.chunks and partial(_no_more_than_stated, member))


def _no_more_than_stated(member: Member) -> Iterator[bytes]:
    assert member.chunks
    left_bytes = member.size_bytes
    for chunk in member.chunks():
        if (left_bytes := left_bytes - len(chunk)) < 0:
            raise DamagedArchiveError("it is larger than its header says")
        yield chunk
    if left_bytes:
        raise DamagedArchiveError("it is cut short")
