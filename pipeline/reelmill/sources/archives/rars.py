"""RAR and 7z, through the system's libarchive."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from reelmill.sources.archives.member import BLOCK_BYTES, CHUNK_BYTES, DamagedArchiveError, Member, RefusedArchiveError


def recognises(start: bytes) -> bool:
    return start.startswith((b"Rar!\x1a\x07", b"7z\xbc\xaf\x27\x1c"))


def is_seekable(start: bytes) -> bool:
    """A solid archive can be read only in its own order."""
    return False


def _libarchive() -> Any:
    try:
        import libarchive
    except (OSError, AttributeError, TypeError):
        raise RefusedArchiveError(
            "needs the system's libarchive, which is missing. Install it (`apt install libarchive13`, "
            "`brew install libarchive` or `conda install libarchive`), or name its file in LIBARCHIVE"
        ) from None
    return libarchive


@contextmanager
def _reading() -> Iterator[None]:
    archive_error = _libarchive().ArchiveError
    try:
        yield
    except archive_error as error:
        message = str(error.msg or "it is cut short or corrupt").rstrip(".")
        if any(word in message.lower() for word in ("support", "encrypt", "volume")):
            raise RefusedArchiveError(
                f"cannot be read by this system's libarchive ({message}). Unpack it with unrar or 7-Zip"
            ) from None
        raise DamagedArchiveError(message) from None


def members(file: IO[bytes]) -> Iterator[Member]:
    # Without filters, libarchive starts no other program.
    with _reading(), _libarchive().stream_reader(file, filter_name="none", block_size=BLOCK_BYTES) as archive:
        for entry in archive:
            if not entry.isdir:
                name = entry.pathname if isinstance(entry.pathname, str) else entry.pathname.decode(errors="replace")
                is_file = entry.isreg and not entry.islnk
                yield Member(name, entry.size or 0, partial(_chunks, entry) if is_file else None)


def _chunks(entry: Any) -> Iterator[bytes]:
    with _reading():
        yield from entry.get_blocks(CHUNK_BYTES)
