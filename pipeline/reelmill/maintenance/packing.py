"""Merging a store's small files into packs, for file systems that count files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reelmill.errors import DamagedStreamError, UserError
from reelmill.maintenance.checking import loose_files
from reelmill.store.layout import Store
from reelmill.store.leases import leased
from reelmill.store.packs import Entry, packs_in, read_index, write_pack
from reelmill.utils.files import remove_if_empty
from reelmill.utils.progress import say

MAX_FILE_BYTES = 64 * 10**6
# Packing needs this much free room. A pack under a quarter of it is merged again.
MAX_PACK_BYTES = 2 * 10**9


@dataclass
class Packed:
    # How many files were merged, and into how many.
    files: int = 0
    packs: int = 0


def pack(store: Store) -> Packed:
    """Safe beside runs and readers. Files are copied byte for byte, so their checksums still guard them."""
    if not store.root.is_dir():
        raise UserError(f"There is no store {store.root}. Run `reelmill run` first.")
    result = Packed()
    with leased(store, store.stage_keys()) as own, store.writing():
        for folder in map(store.stage_folder, store.stage_keys()):
            try:
                for paths in _groups(folder):
                    result.files += _merge(folder, paths, own.temp_folder)
                    result.packs += 1
            except FileNotFoundError:
                say(f"Something else is packing {folder}, so it is left to that.")
    return result


def _groups(folder: Path) -> Iterator[list[Path]]:
    packs = [path for path in packs_in(folder) if path.stat().st_size < MAX_PACK_BYTES // 4 and read_index(path)]
    loose = [path for path in loose_files(folder) if path.stat().st_size <= MAX_FILE_BYTES]
    groups = [list[Path]()]
    size_bytes = 0
    for path in packs + loose:
        if (size_bytes := size_bytes + path.stat().st_size) > MAX_PACK_BYTES:
            groups.append([])
            size_bytes = path.stat().st_size
        groups[-1].append(path)
    return (group for group in groups if len(group) > 1)


def _merge(folder: Path, paths: list[Path], temp_folder: Path | None) -> int:
    files: dict[str, Path | Entry] = {}
    for path in paths:
        entries = read_index(path) if path.parent == folder else {path.name: path}
        if not entries:
            raise DamagedStreamError(path, "its index cannot be read")
        files |= entries
    write_pack(folder, files.values(), temp_folder)
    for path in paths:
        path.unlink(missing_ok=True)
    remove_if_empty(*{path.parent for path in paths})
    return len(paths)
