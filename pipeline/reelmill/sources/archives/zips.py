"""zip, also encrypted."""

import lzma
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from stat import S_ISLNK
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from reelmill.sources.archives.member import (
    BLOCK_BYTES,
    PASSWORD_VARIABLE,
    DamagedArchiveError,
    Member,
    RefusedArchiveError,
    chunks_of,
    password,
)

ENCRYPTED_FLAG = 1
# Windows uses it for large files.
DEFLATE64 = 9
SIZES_OFFSET = 18
ZIP64_SIZE = 2**32 - 1
ERRORS = (BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, ValueError, OSError)


def recognises(start: bytes) -> bool:
    return start.startswith(b"PK") and start[2:4] in (b"\3\4", b"\5\6", b"\7\x08")


def is_seekable(start: bytes) -> bool:
    return True


def members(file: IO[bytes]) -> Iterator[Member]:
    try:
        archive = ZipFile(file)
    except ERRORS as error:
        raise DamagedArchiveError(
            f"{error}. It is cut short, or is one of several volumes, which `zip -s 0` joins"
        ) from error
    for info in archive.infolist():
        if not info.is_dir():
            is_link = S_ISLNK(info.external_attr >> 16)
            yield Member(info.filename, info.file_size, None if is_link else partial(_chunks, file, archive, info))


def _chunks(file: IO[bytes], archive: ZipFile, info: ZipInfo) -> Iterator[bytes]:
    from stream_unzip import MissingPasswordError, PasswordError, UnzipError, stream_unzip

    try:
        if info.flag_bits & ENCRYPTED_FLAG or info.compress_type == DEFLATE64:
            # zipfile lacks AES and Deflate64, and decrypts the older cipher at 2 MB a second.
            yield from next(stream_unzip(_raw_chunks(file, info), password()))[2]
        else:
            with archive.open(info) as member:
                yield from chunks_of(member)
    except (MissingPasswordError, PasswordError):
        problem = "does not open with" if password() else "is encrypted. Put its password in"
        raise RefusedArchiveError(f"{problem} the environment variable {PASSWORD_VARIABLE}") from None
    except (UnzipError, StopIteration, *ERRORS) as error:
        raise DamagedArchiveError(str(error) or type(error).__name__) from error


def _raw_chunks(file: IO[bytes], info: ZipInfo) -> Iterator[bytes]:
    """From the member's header on. Some writers leave its sizes out, and only the directory has them."""
    file.seek(info.header_offset)
    yield file.read(SIZES_OFFSET)
    sizes = file.read(8)
    is_zip64 = max(info.compress_size, info.file_size, *struct.unpack("<II", sizes.ljust(8))) >= ZIP64_SIZE
    yield sizes if is_zip64 else struct.pack("<II", info.compress_size, info.file_size)
    yield from iter(partial(file.read, BLOCK_BYTES), b"")
