"""Copying samples out of their archives, in one pass through each."""

import hashlib
import posixpath
from collections.abc import Callable, Iterator, Sequence
from itertools import count, groupby
from pathlib import Path

from reelmill.errors import raise_disk_fault
from reelmill.sources.archives.archive import Archive, format_of
from reelmill.sources.archives.index import Packed, blaming
from reelmill.sources.archives.member import DamagedArchiveError, Member
from reelmill.sources.archives.walk import Place, Walk
from reelmill.sources.items import Item
from reelmill.utils.files import Stamp

_numbers = count()


def _packed(item: Item) -> Packed:
    assert item.packed
    return item.packed


def archive_order(item: Item) -> tuple[tuple[Path, ...], Place]:
    return _packed(item).archive.parts, _packed(item).place


def unpacked_items(
    items: Sequence[Item], folder: Path, wait_for_room: Callable[[int], None] = lambda _: None
) -> Iterator[tuple[int, Item]]:
    """Each item's index, and the item as a plain file in `folder`, or as it was if its archive has changed."""
    in_order = sorted(range(len(items)), key=lambda index: archive_order(items[index]))
    for archive, indices in groupby(in_order, lambda index: _packed(items[index]).archive):
        left: dict[Place, list[int]] = {}
        for index in indices:
            left.setdefault(_packed(items[index]).place, []).append(index)
        with blaming(archive):
            try:
                for place, member in _members(archive, set(left), folder):
                    # Two sources may read one member.
                    copies = [folder / f"{next(_numbers)}{posixpath.splitext(member.name)[1]}" for _ in left[place]]
                    wait_for_room(member.size_bytes)
                    is_same = _copy(member, copies) == items[left[place][0]].content
                    for index, path in zip(left.pop(place), copies, strict=True):
                        copy = items[index]._replace(path=path, stamp=Stamp.of(path), packed=None)
                        yield index, copy if is_same else items[index]
            except DamagedArchiveError as error:
                raise_disk_fault(error)
        yield from ((index, items[index]) for waiting in left.values() for index in waiting)


def _members(archive: Archive, places: set[Place], folder: Path) -> Iterator[tuple[Place, Member]]:
    """The largest first where the order is free, and otherwise as they come. It reads no further than the last."""
    around = {place[:depth] for place in places for depth in range(1, len(place))}
    start = archive.start()
    reader = format_of(start)
    later = []
    is_free = reader is not None and reader.is_seekable(start)
    with archive.open() as file:
        for place, member in Walk(archive.stamp().size_bytes, folder, around.__contains__).members(file):
            if place in places and isinstance(member, Member) and member.chunks:
                places.remove(place)
                if is_free and len(place) == 1:
                    later.append((place, member))
                else:
                    yield place, member
            if not places:
                break
        yield from sorted(later, key=lambda pair: -pair[1].size_bytes)


def _copy(member: Member, paths: list[Path]) -> str:
    assert member.chunks
    digest = hashlib.sha256()
    with paths[0].open("xb") as file:
        for chunk in member.chunks():
            digest.update(chunk)
            file.write(chunk)
    for path in paths[1:]:
        path.hardlink_to(paths[0])
    return digest.hexdigest()
