"""What every archive format is read into."""

import os
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

CHUNK_BYTES = 1024**2
# For libraries that read ahead, and may read a block twice.
BLOCK_BYTES = 65_536
PASSWORD_VARIABLE = "REELMILL_ARCHIVE_PASSWORD"


class DamagedArchiveError(Exception):
    """One member cannot be read, or nothing from here on."""

    # One checksum covers a whole compressed stream, so what came before may be wrong as well.
    spoils_all = False


class RefusedArchiveError(Exception):
    """The user must act before this archive can be read. The message goes on from its name."""


class Member(NamedTuple):
    name: str
    size_bytes: int
    # None for a link or a device.
    chunks: Callable[[], Iterator[bytes]] | None


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


def password() -> bytes | None:
    return os.fsencode(os.environ.get(PASSWORD_VARIABLE, "")) or None
