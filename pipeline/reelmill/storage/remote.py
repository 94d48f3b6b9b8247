"""What files in a bucket and on the web have in common."""

import errno
import hashlib
import io
import os
import stat
from collections.abc import Callable
from pathlib import PosixPath
from typing import Any, NamedTuple, Protocol, Self, TypeGuard

from reelmill.storage.retrying import PassingError, with_retries

BUFFER_BYTES = 2**18
REQUESTS_AT_ONCE = 32
# Reading past so much is quicker than a new request.
MAX_SKIP_BYTES = 2**21


class Status(NamedTuple):
    """Under the names of `os.stat`. The time of change is a number made from the ETag."""

    st_mode: int
    st_size: int = 0
    st_mtime: int = 0
    etag: str = ""
    # Whatever else tells it from another file.
    origin: str = ""

    @property
    def st_mtime_ns(self) -> int:
        return self.st_mtime * 10**9

    @property
    def st_ctime_ns(self) -> int:
        return int.from_bytes(hashlib.sha256((self.etag.strip('"') + self.origin).encode()).digest()[:7])


FOLDER = Status(stat.S_IFDIR)


class Body(Protocol):
    def read(self, size: int) -> bytes:
        """Raise `PassingError` if the connection breaks."""

    def close(self) -> None: ...


class RemotePath(PosixPath):
    """It reads as its URL. The functions of `os` refuse it, since they would look for it on the local disk."""

    # What a listing has said of it, which spares a request.
    listed: Status | None = None

    @property
    def server(self) -> str:
        raise NotImplementedError

    def ask_status(self) -> Status | None:
        """None where there is no such file."""
        raise NotImplementedError

    def body(self, start: int, stop: int, etag: str) -> Body:
        """One try at these bytes of this version, or with an empty `etag`, of any."""
        raise NotImplementedError

    def __str__(self) -> str:
        return super().__str__().replace(":/", "://", 1)

    def __fspath__(self) -> str:
        raise TypeError(f"{self} is not a local path")

    def __rtruediv__(self, folder: Any) -> Self:
        return self

    def is_absolute(self) -> bool:
        return True

    def absolute(self) -> Self:
        return self

    def resolve(self, strict: bool = False) -> Self:
        return self

    def is_symlink(self) -> bool:
        return False

    def with_status(self, status: Status) -> Self:
        self.listed = status
        return self

    def missing(self) -> FileNotFoundError:
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))

    def stat(self, **_: Any) -> Any:
        status = self.listed or self.ask_status() or (FOLDER if self.is_dir() else None)
        if status is None:
            raise self.missing()
        return status

    def lstat(self) -> Any:
        return self.stat()

    def is_file(self, **_: Any) -> bool:
        return (self.listed or self.ask_status() or FOLDER) is not FOLDER

    def is_dir(self, **_: Any) -> bool:
        return False

    def exists(self, **_: Any) -> bool:
        return self.is_file() or self.is_dir()

    def open(self, mode: str = "r", buffering: int = -1, encoding: str | None = None, *_: Any, **options: Any) -> Any:
        if mode not in ("r", "rb"):
            raise io.UnsupportedOperation(f"{self} can only be written whole")
        raw = RemoteReader(self)
        buffered = raw if buffering == 0 else io.BufferedReader(raw, BUFFER_BYTES)
        return buffered if mode == "rb" else io.TextIOWrapper(buffered, encoding, **options)

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    def read_text(self, encoding: str | None = None, *_: Any, **__: Any) -> str:
        return io.TextIOWrapper(io.BytesIO(self.read_bytes()), encoding or "utf-8").read()


def is_remote(path: object) -> TypeGuard[RemotePath]:
    return isinstance(path, RemotePath)


def changed(path: RemotePath | str) -> OSError:
    return OSError(errno.ESTALE, "it was replaced while it was being read", str(path))


class Seekable(io.RawIOBase):
    """A file of known size that is only read."""

    def __init__(self, size_bytes: int) -> None:
        self.size_bytes = size_bytes
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self.position, self.size_bytes)[whence]
        if position < 0:
            raise OSError("seek before the start")
        self.position = position
        return position


class RemoteReader(Seekable):
    """One request serves a whole pass. After a dropped connection it goes on where it was, in the same version."""

    def __init__(self, path: RemotePath, start: int = 0, stop: int | None = None) -> None:
        self._body: Body | None = None
        self._path = path
        status = path.stat()
        super().__init__(status.st_size if stop is None else min(stop, status.st_size))
        self._etag = status.etag
        self.position = self._body_position = start

    def readinto(self, buffer: Any) -> int:
        if self.position >= self.size_bytes or not len(buffer):
            return 0
        data = with_retries(lambda: self._read(len(buffer)), self._path.server)
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(MAX_SKIP_BYTES) or b"", b""))

    def close(self) -> None:
        self._hang_up()
        super().close()

    def _read(self, size: int) -> bytes:
        if not 0 <= self.position - self._body_position <= MAX_SKIP_BYTES:
            self._hang_up()
        if self._body is None:
            self._body = self._path.body(self.position, self.size_bytes, self._etag)
            self._body_position = self.position
        try:
            while self._body_position < self.position:
                self._take(self._body.read, self.position - self._body_position)
            return self._take(self._body.read, min(size, self.size_bytes - self.position))
        except PassingError:
            self._hang_up()
            raise

    def _take(self, read: Callable[[int], bytes], size: int) -> bytes:
        data = read(size)
        if not data:
            raise PassingError("the answer was cut short")
        self._body_position += len(data)
        return data

    def _hang_up(self) -> None:
        if self._body:
            self._body.close()
            self._body = None
