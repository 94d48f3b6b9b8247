"""Local copies of a remote store's files, in blocks. Those that were used longest ago make room.

A block is named after its file's version, and appears whole, so any number of processes can share the folder.
"""

import errno
import hashlib
import io
import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from reelmill.errors import MachineError, UserError
from reelmill.storage.known import known_files
from reelmill.storage.remote import (
    BUFFER_BYTES,
    FOLDER,
    REQUESTS_AT_ONCE,
    RemotePath,
    RemoteReader,
    Seekable,
    Status,
    is_remote,
)
from reelmill.storage.scratch import own_scratch
from reelmill.utils.ahead import in_threads

BLOCK_BYTES = 2**23
DEFAULT_GIGABYTES = 20
# A process looks at the folder's size whenever it has added this share of the limit.
CHECK_SHARE = 0.05
# What a file takes on a disk, at least.
MIN_FILE_BYTES = 4096
STALE_SECONDS = 3600
BLOCK_NAME = re.compile(r"[0-9a-f]{40}(\.[0-9a-f]{8})?")

_unchecked_bytes = float("inf")
# Every read needs the folder, and parsing its name would be a twentieth of a small one.
_parsed = cache(Path)


def cache_folder() -> Path:
    usual = f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/reelmill/objects"
    return _parsed(os.environ.get("REELMILL_CACHE") or usual).expanduser()


def limit_bytes() -> float:
    text = os.environ.get("REELMILL_CACHE_GIGABYTES") or DEFAULT_GIGABYTES
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e9
    raise UserError(f'REELMILL_CACHE_GIGABYTES should be a number above 0, not "{text}".')


def open_stored(path: Path) -> IO[bytes]:
    """For a file of a store, wherever that lies."""
    if not is_remote(path):
        return path.open("rb")
    status = _status(path)
    if status.st_size <= BLOCK_BYTES:
        return _open_part(path, status, 0, status.st_size)
    return io.BufferedReader(_CachedReader(path, status))


def local_copy(path: Path) -> Path:
    """For libraries that want a file's name. Open it at once."""
    if not is_remote(path):
        return path
    status = _status(path)
    _open_part(path, status, 0, status.st_size).close()
    return _part_path(path, status, 0, status.st_size)


def with_own_name(path: Path) -> Path:
    """A local copy of a file, or of a folder's own files, for readers that go by names."""
    if not is_remote(path):
        return path
    is_file = known_files.status(path) not in (None, FOLDER)
    files = [path] if is_file else [each for each in path.iterdir() if each.is_file()]
    if not files:
        raise UserError(f"There is no {path}. Check the path.")
    copies = list(in_threads(local_copy, files, REQUESTS_AT_ONCE))
    version = hashlib.sha1(repr([str(path), *(copy.name for copy in copies)]).encode()).hexdigest()
    place = own_scratch() / version / path.name
    folder = place.parent if is_file else place
    folder.mkdir(parents=True, exist_ok=True)
    for file, copy in zip(files, copies, strict=True):
        with suppress(FileExistsError):
            (folder / file.name).symlink_to(copy.absolute())
    return place


def current_copy(path: Path) -> Path:
    """Likewise, for a user's file. Unlike a store's, it may have been replaced since it was last seen."""
    known_files.forget(path)
    return with_own_name(path)


def _status(path: RemotePath) -> Status:
    status = known_files.status(path)
    if status is None:
        raise path.missing()
    return status


class _CachedReader(Seekable):
    def __init__(self, path: RemotePath, status: Status) -> None:
        super().__init__(status.st_size)
        self._path = path
        self._status = status

    def readinto(self, buffer: Any) -> int:
        if self.position >= self.size_bytes:
            return 0
        start = self.position - self.position % BLOCK_BYTES
        with _open_part(self._path, self._status, start, start + BLOCK_BYTES) as block:
            block.seek(self.position - start)
            count = block.readinto(buffer)
        self.position += count
        return count


def _part_path(path: RemotePath, status: Status, start: int, stop: int) -> Path:
    identity = f"{path} {status.etag.strip(chr(34))} {status.st_size} {status.st_mtime} {start} {stop}"
    return cache_folder() / hashlib.sha1(identity.encode(errors="replace")).hexdigest()


def _open_part(path: RemotePath, status: Status, start: int, stop: int) -> io.BufferedReader:
    part = _part_path(path, status, start, stop)
    with suppress(FileNotFoundError):
        _touch(part)
        return part.open("rb")
    temporary = part.with_suffix(f".{secrets.token_hex(4)}")
    try:
        _make_room(part.parent, stop - start)
        with RemoteReader(type(path)(path).with_status(status), start, stop) as source, temporary.open("xb") as target:
            shutil.copyfileobj(source, target, BUFFER_BYTES)
            target.flush()
            os.fsync(target.fileno())
        # It stays readable even if another process drops it now.
        file = temporary.open("rb")
        _touch(temporary)
        temporary.replace(part)
        return file
    except OSError as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, MachineError):
            raise
        if error.errno in (errno.ENOENT, errno.ESTALE):
            known_files.forget(path)
            raise path.missing() from None
        raise MachineError(
            f"The cache {part.parent} cannot be written: {error.strerror}. Set REELMILL_CACHE."
        ) from None


def _touch(part: Path) -> None:
    """Its time of modification never changes, since readers take that for a sign of other content."""
    os.utime(part, (time.time(), 0))


def _make_room(folder: Path, size_bytes: int) -> None:
    global _unchecked_bytes
    folder.mkdir(0o700, parents=True, exist_ok=True)
    _unchecked_bytes += max(size_bytes, MIN_FILE_BYTES)
    if _unchecked_bytes < CHECK_SHARE * limit_bytes():
        return
    _unchecked_bytes = 0
    blocks = []
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):
            if BLOCK_NAME.fullmatch(entry.name):
                blocks.append((entry.stat().st_atime, max(entry.stat().st_size, MIN_FILE_BYTES), entry.name))
    excess_bytes = sum(size for _, size, _ in blocks) + size_bytes - (1 - CHECK_SHARE) * limit_bytes()
    for _, size, name in sorted(blocks):
        # One with a dot is being written, unless its process was killed.
        if excess_bytes > 0 and ("." not in name or _is_stale(folder / name)):
            (folder / name).unlink(missing_ok=True)
            excess_bytes -= size


def _is_stale(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_ctime > STALE_SECONDS
    return False
