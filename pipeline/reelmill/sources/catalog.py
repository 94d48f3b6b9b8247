"""The samples of one source, each with the hash of its content."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from reelmill.errors import SampleError, UserError, listing
from reelmill.sources.archives.archive import Archive
from reelmill.sources.archives.index import Index, Packed
from reelmill.sources.archives.walk import unpacked_name
from reelmill.sources.discovery import Discovery, FoundArchive, FoundFile
from reelmill.sources.ids import assign_ids
from reelmill.utils.files import Stamp, file_digest, user_path

HASHING_THREADS = 8


class Item(NamedTuple):
    """One sample's file. `path` is None when it is known only from a manifest."""

    name: str
    content: str
    stamp: Stamp
    path: Path | None = None
    # Its key, where the file holds many samples.
    member: str | None = None
    # Such a file must be copied out before it can be read.
    packed: Packed | None = None


@dataclass
class Catalog:
    items: dict[str, Item]
    # Id -> the reason.
    unreadable: dict[str, str] = field(default_factory=dict)
    ignored: Counter[str] = field(default_factory=Counter)
    hashed_bytes: int = 0

    def renamed(self, ids: dict[str, str]) -> "Catalog":
        items = {ids[own_id]: item for own_id, item in self.items.items()}
        return Catalog(items, {ids[own_id]: reason for own_id, reason in self.unreadable.items()})


class Container(Protocol):
    """Knows files that hold many samples."""

    def members(self, path: Path) -> list[str] | None: ...

    def member_digest(self, path: Path, member: str) -> str: ...


@dataclass
class Scanner:
    discovery: Discovery
    index_of: Callable[[Archive], Index]
    # A file with this id and stamp need not be hashed again.
    known: dict[tuple[str, Stamp], str]
    container: Container | None = None

    def __post_init__(self) -> None:
        # Each member of an archive, or the reason why it cannot be read.
        self._archived: dict[FoundFile, Item | str] = {}

    def scan(self, entries: list[str], folder: Path) -> Catalog:
        for entry in entries:
            self._find(entry, folder)
        catalog = Catalog({}, ignored=self.discovery.ignored)
        changed = {}
        results: dict[str, Item | str] = {}
        for sample_id, file in assign_ids(self.discovery.files).items():
            if result := self._archived[file] if file.packed else self._remembered(sample_id, file):
                results[sample_id] = result
            else:
                changed[sample_id] = file
        # Members of one file share its handle.
        threads = 1 if any(file.member for file in changed.values()) else HASHING_THREADS
        results.update(zip(changed, _in_threads(self._hashed, list(changed.values()), threads), strict=True))
        for sample_id, result in sorted(results.items()):
            if isinstance(result, str):
                catalog.unreadable[sample_id] = result
            else:
                catalog.items[sample_id] = result
        hashed = (catalog.items[sample_id] for sample_id in changed.keys() & catalog.items.keys())
        catalog.hashed_bytes = sum({item.path: item.stamp.size_bytes for item in hashed}.values())
        return catalog

    def _find(self, entry: str, folder: Path) -> None:
        discovery = self.discovery
        path = folder / user_path(entry)
        files_before = len(discovery.files)
        archives_before = len(discovery.archives)
        try:
            members = self.container.members(path) if self.container and path.is_file() else None
        except (SampleError, OSError) as error:
            raise UserError(f"{path}: {error}.") from None
        if members is None:
            discovery.add(entry, folder)
        else:
            discovery.files += [FoundFile(path, member + path.suffix, path.stem, member) for member in members]
        if archives := discovery.archives[archives_before:]:
            self._add_members(archives, discovery.files[files_before:])
        is_later_part = any(path in found.archive.parts for found in discovery.archives[:archives_before])
        if len(discovery.files) == files_before and not is_later_part:
            ignored = f" Ignored: {describe_ignored(discovery.ignored)}." if discovery.ignored else ""
            cure = "Folders of images in an archive must be unpacked." if archives else "Check the path."
            raise UserError(f"Found nothing to read in {path}.{ignored} {cure}")

    def _add_members(self, archives: list[FoundArchive], loose: list[FoundFile]) -> None:
        """An archive often lies beside its own unpacked files, and they must not count twice."""
        namesakes = defaultdict(list)
        by_stamp = self._contents_by_stamp() if loose else {}
        for file in loose:
            with suppress(OSError):
                namesakes[file.path.name, file.path.stat().st_size].append(file.path)

        @cache
        def unpacked(name: str, size_bytes: int) -> set[str]:
            paths = namesakes.get((name, size_bytes), ())
            return {by_stamp.get(Stamp.of(path)) or file_digest(path) for path in paths if os.access(path, os.R_OK)}

        indexes = _in_threads(self.index_of, [found.archive for found in archives], HASHING_THREADS)
        for (archive, own_name, source), index in zip(archives, indexes, strict=True):
            path = archive.parts[0]
            stamp = archive.stamp()
            archived = dict[FoundFile, Item | str]()
            renamed = partial(unpacked_name, own_name) if own_name else str
            self.discovery.ignored += index.ignored
            for name, (place, size_bytes, content) in index.members.items():
                if loose and content in unpacked(posixpath.basename(name), size_bytes):
                    self.discovery.ignored["already unpacked"] += 1
                    continue
                file = FoundFile(path, renamed(name), source, packed=Packed(archive, place))
                archived[file] = Item(
                    file.name, content, stamp._replace(size_bytes=size_bytes), path, None, file.packed
                )
            for name, reason in index.damage.items():
                # A damaged archive keeps its whole name as its id.
                file = FoundFile(
                    path, renamed(name) if name else f"{own_name or path.name}.x", source, packed=Packed(archive, ())
                )
                archived[file] = f"{f'{name} in ' if name else ''}{archive} is damaged: {reason}. Download it again"
            self._archived |= archived
            self.discovery.files += archived

    def _contents_by_stamp(self) -> dict[Stamp, str]:
        """Files that were unpacked together may share a stamp, and then it tells nothing."""
        uses = Counter(stamp for _, stamp in self.known)
        return {stamp: content for (_, stamp), content in self.known.items() if uses[stamp] == 1}

    def _remembered(self, sample_id: str, file: FoundFile) -> Item | None:
        try:
            stamp = Stamp.of(file.path)
            return Item(file.name, self.known[sample_id, stamp], stamp, file.path, file.member)
        except (OSError, KeyError):
            return None

    def _hashed(self, file: FoundFile) -> Item | str:
        try:
            stamp = Stamp.of(file.path)
            if not file.path.is_file() and not file.path.is_dir():
                return f"{file.path} is not a regular file"
            if self.container and file.member:
                return Item(
                    file.name, self.container.member_digest(file.path, file.member), stamp, file.path, file.member
                )
            return Item(file.name, file_digest(file.path), stamp, file.path)
        except OSError as error:
            return f"{file.path} cannot be read: {error.strerror or error}"
        except SampleError as error:
            return f"{file.path}: {error}"


def _in_threads(function: Callable[[Any], Any], arguments: Sequence[Any], threads: int) -> Iterator[Any]:
    """Unlike an executor's threads, these do not hold up Ctrl-C until a large file is hashed."""
    if arguments:
        with ThreadPool(threads) as pool:
            yield from pool.imap(function, arguments)


def describe_ignored(ignored: Counter[str]) -> str:
    return listing((f"{number} {kind}" for kind, number in ignored.most_common()), 6)
