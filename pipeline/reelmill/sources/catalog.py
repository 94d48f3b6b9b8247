"""The samples of one source, each with the hash of its content."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from reelmill.errors import UserError, listing
from reelmill.files import Stamp, file_digest
from reelmill.sources.discovery import Discovery, FoundFile
from reelmill.sources.ids import assign_ids

HASHING_THREADS = 8


class Item(NamedTuple):
    """One sample's file. `path` is None when it is known only from a manifest."""

    name: str
    content: str
    stamp: Stamp
    path: Path | None = None


@dataclass
class Catalog:
    items: dict[str, Item]
    # Id -> the reason.
    unreadable: dict[str, str] = field(default_factory=dict)
    ignored: Counter[str] = field(default_factory=Counter)
    hashed_bytes: int = 0


def scan(entries: list[str], folder: Path, discovery: Discovery, known: dict[tuple[str, Stamp], str]) -> Catalog:
    """Find the files, and hash those whose id and stamp have no `known` content."""
    for entry in entries:
        count_before = len(discovery.files)
        discovery.add(entry, folder)
        if len(discovery.files) == count_before:
            ignored = f" Ignored: {describe_ignored(discovery.ignored)}." if discovery.ignored else ""
            raise UserError(f"Found nothing to read in {folder / Path(entry).expanduser()}.{ignored} Check the path.")

    catalog = Catalog({}, ignored=discovery.ignored)
    found = assign_ids(discovery.files)
    changed = {}
    for sample_id, file in found.items():
        try:
            stamp = Stamp.of(file.path)
        except OSError:
            stamp = None
        if stamp and (sample_id, stamp) in known:
            catalog.items[sample_id] = Item(file.name, known[sample_id, stamp], stamp, file.path)
        else:
            changed[sample_id] = file
    pool = ThreadPoolExecutor(HASHING_THREADS)
    try:
        for sample_id, result in zip(changed, pool.map(_hashed, changed.values()), strict=True):
            if isinstance(result, str):
                catalog.unreadable[sample_id] = result
            else:
                catalog.items[sample_id] = result
                catalog.hashed_bytes += result.stamp.size_bytes
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    catalog.items = dict(sorted(catalog.items.items()))
    return catalog


def _hashed(file: FoundFile) -> Item | str:
    try:
        stamp = Stamp.of(file.path)
        if not file.path.is_file():
            return f"{file.path} is not a regular file"
        return Item(file.name, file_digest(file.path), stamp, file.path)
    except OSError as error:
        return f"{file.path} cannot be read: {error.strerror}"


def describe_ignored(ignored: Counter[str]) -> str:
    return listing((f"{number} {kind}" for kind, number in ignored.most_common()), 6)
