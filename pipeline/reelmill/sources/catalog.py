"""The samples of one source, each with the hash of its content."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from reelmill.errors import SampleError, UserError, listing
from reelmill.sources.archives.archive import Archive
from reelmill.sources.archives.index import Index, Packed
from reelmill.sources.archives.walk import unpacked_name
from reelmill.sources.discovery import Discovery, FoundArchive, FoundFile, with_status_asked
from reelmill.sources.ids import assign_ids
from reelmill.sources.items import Items
from reelmill.storage.cache import with_own_name
from reelmill.storage.remote import REQUESTS_AT_ONCE, is_remote
from reelmill.utils.ahead import in_threads
from reelmill.utils.digests import DIGEST_BYTES, as_digests
from reelmill.utils.files import Stamp, file_digest, user_place, within_int64

HASHING_THREADS = 8
UNKNOWN_STAMP = Stamp(-1, -1, -1)


@dataclass
class Catalog:
    items: Items
    # Id -> the reason.
    unreadable: dict[str, str] = field(default_factory=dict)
    ignored: Counter[str] = field(default_factory=Counter)
    hashed_bytes: int = 0

    def renamed(self, new_ids: dict[str, str]) -> "Catalog":
        unreadable = {new_ids.get(own_id, own_id): reason for own_id, reason in self.unreadable.items()}
        return Catalog(self.items.renamed(new_ids), unreadable)


class Hashed(NamedTuple):
    content: str
    stamp: Stamp


class Container(Protocol):
    """Knows files that hold many samples."""

    def members(self, path: Path) -> list[str] | None: ...

    def member_digest(self, path: Path, member: str) -> str: ...


@dataclass
class Scanner:
    discovery: Discovery
    index_of: Callable[[Archive], Index]
    # A file that has the id and the stamp of one of these need not be hashed again.
    known: Callable[[], Iterator[Items | None]]
    container: Container | None = None

    def __post_init__(self) -> None:
        # Each member of an archive, or the reason why it cannot be read.
        self._archived: dict[FoundFile, Hashed | str] = {}

    def scan(self, entries: list[str], folder: Path) -> Catalog:
        for entry in entries:
            self._find(entry, folder)
        ids, files = assign_ids(self.discovery.files)
        stamps = np.fromiter(chain.from_iterable(map(_stamp_of, files)), np.int64).reshape(-1, 3)
        items = Items(ids, [file.name for file in files], np.zeros((len(ids), DIGEST_BYTES), np.uint8), stamps, files)
        catalog = Catalog(items, ignored=self.discovery.ignored)
        rows = np.flatnonzero(~self._recall(items)).tolist()
        hashed_bytes = {}
        changed = [files[row] for row in rows]
        results = in_threads(self._hashed, changed, self._threads(changed))
        for row, result in zip(rows, results, strict=True):
            if isinstance(result, str):
                catalog.unreadable[ids[row]] = result
                continue
            items.digests[row] = as_digests([result.content])
            items.stamps[row] = result.stamp
            if not files[row].packed:
                hashed_bytes[files[row].place if files[row].member else row] = result.stamp.size_bytes
        catalog.hashed_bytes = sum(hashed_bytes.values())
        if catalog.unreadable:
            catalog.items = items.only([row for row, each in enumerate(ids) if each not in catalog.unreadable])
        return catalog

    def _recall(self, items: Items) -> np.ndarray:
        """Fill in the hashes that are known, and say which those are."""
        is_known = np.zeros(len(items), bool)
        for earlier in filter(None, self.known()):
            rows = earlier.rows_of(items.ids)
            is_same = (rows >= 0) & (earlier.stamps[rows] == items.stamps).all(axis=1)
            items.digests[is_same] = earlier.digests[rows[is_same]]
            is_known |= is_same
            if is_known.all():
                break
        return is_known

    def _threads(self, files: list[FoundFile]) -> int:
        # Members of one file share its handle.
        if any(file.member for file in files) or all(file.packed for file in files):
            return 1
        return REQUESTS_AT_ONCE if any(is_remote(file.place) for file in files) else HASHING_THREADS

    def _find(self, entry: str, folder: Path) -> None:
        discovery = self.discovery
        path = folder / user_place(entry)
        files_before = len(discovery.files)
        archives_before = len(discovery.archives)
        path = with_status_asked(path)
        try:
            members = self.container.members(with_own_name(path)) if self.container and path.is_file() else None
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
            return {
                by_stamp.get(Stamp.of(path)) or file_digest(path)
                for path in paths
                if is_remote(path) or os.access(path, os.R_OK)
            }

        indexes = in_threads(self.index_of, [found.archive for found in archives], HASHING_THREADS)
        for (archive, own_name, source), index in zip(archives, indexes, strict=True):
            path = archive.parts[0]
            stamp = archive.stamp()
            archived = dict[FoundFile, Hashed | str]()
            renamed = partial(unpacked_name, own_name) if own_name else str
            self.discovery.ignored += index.ignored
            for name, (place, size_bytes, content) in index.members.items():
                if loose and content in unpacked(posixpath.basename(name), size_bytes):
                    self.discovery.ignored["already unpacked"] += 1
                    continue
                file = FoundFile(path, renamed(name), source, packed=Packed(archive, place))
                archived[file] = Hashed(content, stamp._replace(size_bytes=size_bytes))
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
        known = {
            (key, item.stamp): item.content for earlier in filter(None, self.known()) for key, item in earlier.items()
        }
        uses = Counter(stamp for _, stamp in known)
        return {stamp: content for (_, stamp), content in known.items() if uses[stamp] == 1}

    def _hashed(self, file: FoundFile) -> Hashed | str:
        if file.packed:
            return self._archived[file]
        path = file.path
        try:
            stamp = Stamp.of(path)
            if not path.is_file() and not path.is_dir():
                return f"{path} is not a regular file"
            if self.container and file.member:
                return Hashed(self.container.member_digest(with_own_name(path), file.member), stamp)
            return Hashed(file_digest(path), stamp)
        except OSError as error:
            return f"{path} cannot be read: {error.strerror or error}"
        except SampleError as error:
            return f"{path}: {error}"


def _stamp_of(file: FoundFile) -> tuple[int, int, int]:
    try:
        if file.is_below:
            status = os.stat(f"{file.place}/{file.name}")  # noqa: PTH116
            return within_int64(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return UNKNOWN_STAMP if file.packed else Stamp.of(file.place)
    except OSError:
        return UNKNOWN_STAMP


def describe_ignored(ignored: Counter[str]) -> str:
    return listing((f"{number} {kind}" for kind, number in ignored.most_common()), 6)
