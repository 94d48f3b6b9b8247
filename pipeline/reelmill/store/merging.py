"""Merging a stage's files into one pack. They are copied byte for byte, so their checksums still guard them."""

from collections.abc import Sequence
from pathlib import Path

from reelmill.errors import DamagedStreamError
from reelmill.store.pack_files import Entry, read_index, write_pack
from reelmill.utils.files import remove_files


def merge(stage_folder: Path, paths: Sequence[Path], temp_folder: Path | None) -> None:
    """Loose files and packs. None is deleted before the new pack is safe."""
    files: dict[str, Path | Entry] = {}
    for path in paths:
        entries = read_index(path) if path.suffix == ".zip" else {path.name: path}
        if not entries:
            raise DamagedStreamError(path, "its index cannot be read")
        files |= entries
    # Runs of one kind make the pack's index quick to read.
    write_pack(stage_folder, sorted(files.values(), key=lambda file: file.name.endswith(".json")), temp_folder)
    remove_files(paths)
