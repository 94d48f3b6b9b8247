"""Finding a stream's file. Each function takes the path that it has when it is loose, and also looks in the packs."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from reelmill.storage.cache import open_stored
from reelmill.storage.known import known_files
from reelmill.storage.remote import is_remote
from reelmill.store.pack_files import Entry
from reelmill.store.pack_tables import FILE_NAME, PackTable
from reelmill.utils.digests import ContentSet, as_digests
from reelmill.utils.files import files_below

# By stage folder.
_tables: dict[Path, PackTable] = {}


class Contents(NamedTuple):
    """The content hashes of the files that have a stage's stream, and of those that can have none."""

    stored: ContentSet
    absent: ContentSet


def contents_of(stage_folder: Path) -> Contents:
    """As of now."""
    # Loose files first: they are deleted only once their pack can be seen.
    names = names_below(stage_folder)
    table = PackTable(stage_folder, _tables.get(stage_folder))
    if stage_folder in _tables or is_remote(stage_folder):
        _tables[stage_folder] = table
    stored = np.concatenate([digests_among(names, ".h5"), table.digests(are_absences=False)])
    absent = np.concatenate([digests_among(names, ".json"), table.digests(are_absences=True)])
    return Contents(ContentSet(stored), ContentSet(absent))


def names_below(folder: Path) -> list[str]:
    if not is_remote(folder):
        return [name for _, _, names in os.walk(folder) for name in names]
    files = files_below(folder)
    known_files.replace_below(folder, files)
    return [file.name for file in files]


def digests_among(names: Iterable[str], suffix: str) -> np.ndarray:
    return as_digests(name[:64] for name in names if name.endswith(suffix) and FILE_NAME.fullmatch(name))


def locate(path: Path) -> Path | Entry | None:
    """A bucket is asked only about files that this process has not seen there."""
    if not is_remote(path):
        if path.exists():
            return path
        entry = _remembered(path)
        return entry if entry and entry.pack.exists() else _looked_up(path)
    if known_files.recall(path):
        return path
    return _remembered(path) or (path if known_files.status(path) else _looked_up(path))


def _remembered(path: Path) -> Entry | None:
    table = _tables.get(path.parent.parent)
    return table.find(path.name) if table else None


def _looked_up(path: Path) -> Entry | None:
    folder = path.parent.parent
    _tables[folder] = PackTable(folder, _tables.get(folder))
    return _remembered(path)


def exists(path: Path) -> bool:
    return locate(path) is not None


def open_file(path: Path) -> IO[bytes]:
    """A new pack is in place before what it replaces is deleted, so a second look always finds the file."""
    try:
        return _open(path, locate(path))
    except FileNotFoundError as error:
        if error.filename is None:
            raise
        return _open(path, _looked_up(path) or locate(path))


def _open(path: Path, file: Path | Entry | None) -> IO[bytes]:
    if file is None:
        raise FileNotFoundError(errno.ENOENT, f"{os.strerror(errno.ENOENT)}: {path}")
    return file.open() if isinstance(file, Entry) else open_stored(file)
