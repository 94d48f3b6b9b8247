"""Merging a store's small files into packs, for file systems that count files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reelmill.maintenance.checking import loose_files
from reelmill.store.layout import Store
from reelmill.store.leases import leased
from reelmill.store.merging import merge
from reelmill.store.pack_files import packs_in
from reelmill.store.pack_tables import read_rows
from reelmill.utils.files import remove_if_empty
from reelmill.utils.progress import say

MAX_FILE_BYTES = 64 * 10**6
# Packing needs this much free room. A pack under a quarter of it is merged again.
MAX_PACK_BYTES = 2 * 10**9
ZIP_BYTES_A_FILE = 214


@dataclass
class Packed:
    # How many files were merged, and into how many.
    files: int = 0
    packs: int = 0


def pack(store: Store) -> Packed:
    """Safe beside runs and readers."""
    store.check_exists()
    result = Packed()
    with leased(store, store.stage_keys()) as own, store.writing():
        for folder in map(store.stage_folder, store.stage_keys()):
            try:
                for paths in _groups(folder):
                    merge(folder, paths, own.temp_folder)
                    remove_if_empty(*{path.parent for path in paths})
                    result.files += len(paths)
                    result.packs += 1
            except FileNotFoundError:
                say(f"Something else is packing {folder}, so it is left to that.")
    return result


def _groups(folder: Path) -> Iterator[list[Path]]:
    packs = [path for path in packs_in(folder) if path.stat().st_size < MAX_PACK_BYTES // 4 and len(read_rows(path))]
    group: list[Path] = []
    group_bytes = 0
    for path in packs + loose_files(folder):
        size_bytes = path.stat().st_size
        if size_bytes > MAX_FILE_BYTES and path.suffix != ".zip":
            continue
        if group_bytes + size_bytes > MAX_PACK_BYTES:
            yield from [group] if len(group) > 1 else []
            group = []
            group_bytes = 0
        group.append(path)
        group_bytes += size_bytes + ZIP_BYTES_A_FILE
    yield from [group] if len(group) > 1 else []
