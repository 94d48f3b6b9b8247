"""tar, plain or compressed. Left to itself, tarfile takes a damaged or missing header for the end."""

import lzma
import sys
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import IO, Any

from reelmill.sources.archives.member import CHUNK_BYTES, DamagedArchiveError, Member, chunks_of

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
# The first bytes -> the module that opens such a file.
COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ": "lzma",
    b"\x5d\0\0": "lzma",
    b"\x28\xb5\x2f\xfd": ZSTD,
    b"\x50\x2a\x4d\x18": ZSTD,
}
MAX_PADDING_BLOCKS = 65_536


def _compression(start: bytes) -> str | None:
    if _is_header(start):
        return None
    for magic, compression in COMPRESSIONS.items():
        if start.startswith(magic):
            return compression
    return None


def _is_header(start: bytes) -> bool:
    try:
        return bool(tarfile.TarInfo.frombuf(start[: tarfile.BLOCKSIZE], "utf-8", "replace"))
    except tarfile.HeaderError:
        return False


def recognises(start: bytes) -> bool:
    return _is_header(start) or _compression(start) is not None


def is_seekable(start: bytes) -> bool:
    return _is_header(start)


class _Bounded:
    """tarfile reads a long name whole, however long it is said to be."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek = file.seek
        self.tell = file.tell
        self.seekable = file.seekable

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 2 * CHUNK_BYTES:
            raise DamagedArchiveError("a header is too large")
        return self._file.read(size)


def _strict_header() -> type[tarfile.TarInfo]:
    padding_blocks = 0

    class Header(tarfile.TarInfo):
        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
            nonlocal padding_blocks
            try:
                header = super().fromtarfile(archive)
                padding_blocks = 0
            except tarfile.HeaderError as error:
                is_padding = isinstance(error, tarfile.EOFHeaderError)  # type: ignore[attr-defined]
                is_end = padding_blocks > 0 and isinstance(error, tarfile.EmptyHeaderError)  # type: ignore[attr-defined]
                padding_blocks += 1
                if is_end or (is_padding and padding_blocks < MAX_PADDING_BLOCKS):
                    raise
                raise DamagedArchiveError(f"no header at byte {archive.offset:,}") from None
            return header

    return Header


@contextmanager
def _reading(is_compressed: bool) -> Iterator[None]:
    try:
        yield
    except (
        DamagedArchiveError,
        tarfile.TarError,
        EOFError,
        OSError,
        ValueError,
        RecursionError,
        zlib.error,
        lzma.LZMAError,
        import_module(ZSTD).ZstdError,
    ) as error:
        damage = DamagedArchiveError(f"it is cut short or corrupt ({error})")
        damage.spoils_all = is_compressed and not isinstance(error, EOFError)
        raise damage from error


def members(file: IO[bytes]) -> Iterator[Member]:
    compression = _compression(file.read(tarfile.BLOCKSIZE))
    file.seek(0)
    plain: Any = _Bounded(import_module(compression).open(file) if compression else file)
    with _reading(bool(compression)):
        # Reading past the padding finds archives that were joined end to end, and checks the last checksum.
        archive = tarfile.TarFile(fileobj=plain, tarinfo=_strict_header(), ignore_zeros=True)
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if not info.isdir():
                chunks = partial(_chunks, archive, info, bool(compression))
                yield Member(info.name, info.size, chunks if info.isfile() else None)


def _chunks(archive: tarfile.TarFile, info: tarfile.TarInfo, is_compressed: bool) -> Iterator[bytes]:
    with _reading(is_compressed):
        member = archive.extractfile(info)
        assert member
        yield from chunks_of(member)
