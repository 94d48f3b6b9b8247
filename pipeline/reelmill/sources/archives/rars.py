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


class _Source:
    """An exception cannot pass through libarchive, so it is told of a failure, and the exception kept."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.seek = file.seek
        self.tell = file.tell
        self.seekable = file.seekable
        self.error: BaseException | None = None

    def readinto(self, buffer: Any) -> int:
        try:
            return self._file.readinto(buffer)
        except BaseException as error:
            self.error = error
            return -1


@contextmanager
def _reading(source: _Source) -> Iterator[None]:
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
    finally:
        if source.error:
            raise source.error


def members(file: IO[bytes]) -> Iterator[Member]:
    source = _Source(file)
    # Without filters, libarchive starts no other program.
    with _reading(source), _libarchive().stream_reader(source, filter_name="none", block_size=BLOCK_BYTES) as archive:
        for entry in archive:
            if not entry.isdir:
                name = entry.pathname if isinstance(entry.pathname, str) else entry.pathname.decode(errors="replace")
                is_file = entry.isreg and not entry.islnk
                yield Member(name, entry.size or 0, partial(_chunks, source, entry) if is_file else None)


def _chunks(source: _Source, entry: Any) -> Iterator[bytes]:
    with _reading(source):
        yield from entry.get_blocks(CHUNK_BYTES)
