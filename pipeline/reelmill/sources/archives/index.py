"""What an archive holds. Finding out takes one pass, so the store remembers it."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from reelmill.errors import MachineError, UserError, raise_disk_fault
from reelmill.sources.archives.archive import Archive
from reelmill.sources.archives.member import DamagedArchiveError, Member, RefusedArchiveError, password
from reelmill.sources.archives.walk import Damage, Place, Walk, is_junk
from reelmill.utils.file_kinds import why_ignored
from reelmill.utils.files import json_digest, read_json, write_json
from reelmill.utils.progress import say

WORTH_TELLING_BYTES = 10**9


class Packed(NamedTuple):
    """Where a sample's file lies in an archive."""

    archive: Archive
    place: Place


class Indexed(NamedTuple):
    place: Place
    size_bytes: int
    content: str


@dataclass
class Index:
    """By the members' names. Of two with one name the later counts, as when unpacking."""

    members: dict[str, Indexed] = field(default_factory=dict)
    # The name "" stands for the archive itself.
    damage: dict[str, str] = field(default_factory=dict)
    ignored: Counter[str] = field(default_factory=Counter)

    def add_damage(self, name: str, error: DamagedArchiveError, archive_place: Place) -> None:
        raise_disk_fault(error)
        self.damage[name] = str(error)
        self.members.pop(name, None)
        if error.spoils_all:
            self.members = {n: m for n, m in self.members.items() if m.place[: len(archive_place)] != archive_place}


@contextmanager
def blaming(archive: Archive) -> Iterator[None]:
    try:
        yield
    except RefusedArchiveError as error:
        raise UserError(f"{archive} {error}.") from None
    except OSError as error:
        raise MachineError(
            f"{archive} cannot be read or unpacked: {error.strerror or error}. "
            "Check its permissions, and the room in the scratch folder (run.scratch)."
        ) from None


def index_of(
    archive: Archive, suffixes: frozenset[str], memory: Path, scratch: Path | None, retry_damaged: bool
) -> Index:
    with blaming(archive):
        stamp = archive.stamp()
        path = memory / f"{json_digest([[part.name for part in archive.parts], stamp, sorted(suffixes)])}.json"
        with suppress(OSError, UserError):
            known = read_json(path)
            members = {name: Indexed(tuple(place), *rest) for name, (place, *rest) in known["members"].items()}
            if not (retry_damaged and known["damage"]):
                return Index(members, known["damage"], Counter(known["ignored"]))
        if stamp.size_bytes > WORTH_TELLING_BYTES:
            say(f"Listing {archive} ({stamp.size_bytes / 1e9:,.1f} GB). The store will remember it.")
        index = _read(archive, Walk(stamp.size_bytes, scratch), suffixes)
    # One wrong password in 256 passes zip's check, and then looks like damage.
    if index.members or not password():
        with suppress(OSError):
            write_json(path, vars(index), None)
    return index


def _read(archive: Archive, walk: Walk, suffixes: frozenset[str]) -> Index:
    index = Index()
    with archive.open() as file:
        try:
            for place, member in walk.members(file):
                if isinstance(member, Damage):
                    index.add_damage(member.name, member.error, place)
                elif kind := _why_ignored(member, suffixes):
                    index.ignored[kind] += 1
                else:
                    _add(index, place, member)
        except DamagedArchiveError as error:
            index.add_damage("", error, ())
    return index


def _why_ignored(member: Member, suffixes: frozenset[str]) -> str | None:
    if is_junk(member.name):
        return "hidden"
    return why_ignored(member.name, suffixes) if member.chunks else "link"


def _add(index: Index, place: Place, member: Member) -> None:
    assert member.chunks
    digest = hashlib.sha256()
    try:
        for chunk in member.chunks():
            digest.update(chunk)
    except DamagedArchiveError as error:
        index.add_damage(member.name, error, place[:-1])
    else:
        index.members[member.name] = Indexed(place, member.size_bytes, digest.hexdigest())
        index.damage.pop(member.name, None)
