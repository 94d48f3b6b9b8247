"""Packs: uncompressed zip files that hold many of a stage's small files."""

import re
import secrets
import struct
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from operator import methodcaller
from pathlib import Path
from typing import IO, NamedTuple, TypeVar
from zipfile import BadZipFile, ZipFile, ZipInfo

from reelmill.errors import DeniedError, UnreadableStreamError, raise_disk_fault
from reelmill.storage.cache import open_stored
from reelmill.storage.remote import REQUESTS_AT_ONCE
from reelmill.utils.ahead import in_threads
from reelmill.utils.files import atomically, sync_folder, threads_for
from reelmill.utils.spliced import Extent, open_spliced

PACK_NAME = re.compile(r"pack-[0-9a-f]{16}\.zip")
# A zip entry's header ends with the lengths of its name and its extra field.
HEADER = struct.Struct("<26xHH")

Index = TypeVar("Index")


class Entry(NamedTuple):
    pack: Path
    name: str
    header_offset: int
    size_bytes: int

    def open(self) -> IO[bytes]:
        """Unlike zipfile's own, this file seeks without reading."""
        with ExitStack() as unless_handed_over:
            file = unless_handed_over.enter_context(open_stored(self.pack))
            extent = Extent(self.pack, self._find_start(file), self.size_bytes)
            unless_handed_over.pop_all()
        return open_spliced([extent], lambda _: file)

    def read_bytes(self) -> bytes:
        with open_stored(self.pack) as file:
            file.seek(self._find_start(file))
            return file.read(self.size_bytes)

    def _find_start(self, file: IO[bytes]) -> int:
        file.seek(self.header_offset)
        name_length, extra_length = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size))
        if file.read(name_length) != self.name.encode():
            raise OSError(f"the index of {self.pack.name} is wrong")
        return file.tell() + extra_length


def packs_in(stage_folder: Path) -> list[Path]:
    return sorted(path for path in stage_folder.glob("pack-*.zip") if PACK_NAME.fullmatch(path.name))


def read_index(pack: Path) -> dict[str, Entry]:
    """Empty for a damaged pack."""
    with open_stored(pack) as file:
        try:
            infos = ZipFile(file).infolist()
        except (BadZipFile, ValueError, NotImplementedError) as error:
            raise_disk_fault(error)
            return {}
    return {i.filename: Entry(pack, i.filename, i.header_offset, i.file_size) for i in infos if i.header_offset >= 0}


def indexes(stage_folder: Path, read: Callable[[Path], Index]) -> dict[Path, Index]:
    """A pack that vanishes meanwhile has been merged into a new one, so the folder is listed again."""
    while True:
        packs = packs_in(stage_folder)
        try:
            return dict(zip(packs, in_threads(read, packs, threads_for(packs)), strict=True))
        except DeniedError:
            raise
        except OSError as error:
            if packs == packs_in(stage_folder):
                raise UnreadableStreamError(f"A pack in {stage_folder} cannot be read: {error.strerror}.") from None


def write_pack(stage_folder: Path, files: Sequence[Path | Entry], temp_folder: Path | None) -> None:
    with (
        atomically(stage_folder / f"pack-{secrets.token_hex(8)}.zip", temp_folder) as temporary,
        ZipFile(temporary, "x") as archive,
    ):
        for start in range(0, len(files), REQUESTS_AT_ONCE):
            some = files[start : start + REQUESTS_AT_ONCE]
            contents = in_threads(methodcaller("read_bytes"), some, threads_for([stage_folder]))
            for file, content in zip(some, contents, strict=True):
                archive.writestr(ZipInfo(file.name), content)
    sync_folder(stage_folder)
