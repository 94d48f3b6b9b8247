"""The samples of one source, each with the hash of its content."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from reelmill.errors import SampleError, UserError, listing
from reelmill.files import Stamp, file_digest, user_path
from reelmill.sources.discovery import Discovery, FoundFile
from reelmill.sources.ids import assign_ids

HASHING_THREADS = 8


class Item(NamedTuple):
    """One sample's file. `path` is None when it is known only from a manifest."""

    name: str
    content: str
    stamp: Stamp
    path: Path | None = None
    # Its key, where the file holds many samples.
    member: str | None = None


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


def scan(
    entries: list[str],
    folder: Path,
    discovery: Discovery,
    known: dict[tuple[str, Stamp], str],
    container: Container | None = None,
) -> Catalog:
    """Find the files, and hash those whose id and stamp have no `known` content."""
    for entry in entries:
        path, count_before = folder / user_path(entry), len(discovery.files)
        try:
            members = container.members(path) if container and path.is_file() else None
        except SampleError as error:
            raise UserError(f"{path}: {error}.") from None
        if members is None:
            discovery.add(entry, folder)
        else:
            discovery.files += [FoundFile(path, member + path.suffix, path.stem, member) for member in members]
        if len(discovery.files) == count_before:
            ignored = f" Ignored: {describe_ignored(discovery.ignored)}." if discovery.ignored else ""
            raise UserError(f"Found nothing to read in {path}.{ignored} Check the path.")

    catalog, changed = Catalog({}, ignored=discovery.ignored), {}
    for sample_id, file in assign_ids(discovery.files).items():
        try:
            stamp = Stamp.of(file.path)
        except OSError:
            stamp = None
        if stamp and (sample_id, stamp) in known:
            catalog.items[sample_id] = Item(file.name, known[sample_id, stamp], stamp, file.path, file.member)
        else:
            changed[sample_id] = file
    # Members of one file share its handle.
    pool = ThreadPoolExecutor(1 if any(file.member for file in changed.values()) else HASHING_THREADS)
    try:
        for sample_id, result in zip(changed, pool.map(partial(_hashed, container), changed.values()), strict=True):
            if isinstance(result, str):
                catalog.unreadable[sample_id] = result
            else:
                catalog.items[sample_id] = result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    catalog.items = dict(sorted(catalog.items.items()))
    catalog.hashed_bytes = sum(
        {item.path: item.stamp.size_bytes for key, item in catalog.items.items() if key in changed}.values()
    )
    return catalog


def _hashed(container: Container | None, file: FoundFile) -> Item | str:
    try:
        stamp = Stamp.of(file.path)
        if not file.path.is_file() and not file.path.is_dir():
            return f"{file.path} is not a regular file"
        content = (
            container.member_digest(file.path, file.member) if container and file.member else file_digest(file.path)
        )
        return Item(file.name, content, stamp, file.path, file.member)
    except OSError as error:
        return f"{file.path} cannot be read: {error.strerror or error}"
    except SampleError as error:
        return f"{file.path}: {error}"


def describe_ignored(ignored: Counter[str]) -> str:
    return listing((f"{number} {kind}" for kind, number in ignored.most_common()), 6)
