"""Packs: uncompressed zip files that hold many of a stage's small files.

Each function takes the path that a file has when it is loose, and finds it there or in a pack.
"""

import re
import secrets
import shutil
import struct
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from reelmill.errors import UnreadableStreamError, raise_disk_fault
from reelmill.utils.files import atomically, names_in, sync_folder
from reelmill.utils.spliced import Extent, open_spliced

PACK_NAME = re.compile(r"pack-[0-9a-f]{16}\.zip")
# A zip entry's header ends with the lengths of its name and its extra field.
HEADER = struct.Struct("<26xHH")


class Entry(NamedTuple):
    pack: Path
    name: str
    header_offset: int
    size_bytes: int

    def open(self) -> IO[bytes]:
        """Unlike zipfile's own, this file seeks without reading."""
        with self.pack.open("rb") as file:
            file.seek(self.header_offset)
            name_length, extra_length = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size))
            if file.read(name_length) != self.name.encode():
                raise OSError(f"the index of {self.pack.name} is wrong")
            return open_spliced([Extent(self.pack, file.tell() + extra_length, self.size_bytes)])


def packs_in(stage_folder: Path) -> list[Path]:
    return [stage_folder / name for name in sorted(names_in(stage_folder)) if PACK_NAME.fullmatch(name)]


def read_index(pack: Path) -> dict[str, Entry]:
    """Empty for a damaged pack."""
    with pack.open("rb") as file:
        try:
            infos = ZipFile(file).infolist()
        except (BadZipFile, ValueError, NotImplementedError) as error:
            raise_disk_fault(error)
            return {}
    return {i.filename: Entry(pack, i.filename, i.header_offset, i.file_size) for i in infos if i.header_offset >= 0}


# Packs never change, and no name is used twice.
_remembered_index = cache(read_index)


def indexes(
    stage_folder: Path, read: Callable[[Path], dict[str, Entry]] = _remembered_index
) -> dict[Path, dict[str, Entry]]:
    """A pack that vanishes meanwhile has been merged into a new one, so the folder is listed again."""
    while True:
        packs = packs_in(stage_folder)
        try:
            return {pack: read(pack) for pack in packs}
        except OSError as error:
            if packs == packs_in(stage_folder):
                raise UnreadableStreamError(f"A pack in {stage_folder} cannot be read: {error.strerror}.") from None


def packed_names(stage_folder: Path) -> set[str]:
    return {name for index in indexes(stage_folder).values() for name in index}


def _packed(path: Path) -> Entry | None:
    return next((index[path.name] for index in indexes(path.parents[1]).values() if path.name in index), None)


def exists(path: Path) -> bool:
    return path.exists() or _packed(path) is not None


def open_file(path: Path) -> IO[bytes]:
    """A new pack is in place before what it replaces is deleted, so a second look always finds the file."""
    try:
        return _open_once(path)
    except FileNotFoundError:
        return _open_once(path)


def _open_once(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except FileNotFoundError:
        if entry := _packed(path):
            return entry.open()
        raise


def write_pack(stage_folder: Path, files: Iterable[Path | Entry], temp_folder: Path | None) -> None:
    with (
        atomically(stage_folder / f"pack-{secrets.token_hex(8)}.zip", temp_folder) as temporary,
        ZipFile(temporary, "x") as archive,
    ):
        for file in files:
            source = file.open("rb") if isinstance(file, Path) else file.open()
            with source, archive.open(ZipInfo(file.name), "w") as target:
                shutil.copyfileobj(source, target)
    sync_folder(stage_folder)
