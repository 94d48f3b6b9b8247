"""Downloading a sample's file, since decoders need the whole of it at hand."""

import errno
import shutil
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path

from reelmill.errors import MachineError, SourceChangedError, UserError
from reelmill.sources.items import Item
from reelmill.storage.cache import with_own_name
from reelmill.storage.known import known_files
from reelmill.storage.remote import BUFFER_BYTES, REQUESTS_AT_ONCE, RemotePath, RemoteReader, Status, is_remote
from reelmill.utils.ahead import in_threads
from reelmill.utils.files import Stamp, file_digest

# A key may be longer than a disk allows.
MAX_NAME_LENGTH = 60
FULL_DISK = (errno.ENOSPC, errno.EDQUOT)


def is_to_fetch(item: Item) -> bool:
    return is_remote(item.path) and not item.packed


def fetched(item: Item, scratch: Path, beat: Callable[[], None] = lambda: None) -> Item:
    """The item on the local disk. Raise `SourceChangedError` unless it is what was hashed."""
    if not is_remote(item.path) or item.packed:
        return item
    try:
        copy = _shared_file(item, item.path) if item.member else _own_copy(item, item.path, scratch, beat)
    except MachineError:
        raise
    except OSError as error:
        if error.errno in FULL_DISK:
            raise MachineError(f"The scratch folder {scratch} is full. Make room, or set run.scratch.") from None
        raise SourceChangedError from None
    return item._replace(path=copy, stamp=Stamp.of(copy))


def fetched_or_refused(item: Item, scratch: Path) -> Item:
    try:
        return fetched(item, scratch)
    except SourceChangedError:
        raise UserError(f"{item.path} changed while it was being read. Try again.") from None


def drop_copy(copy: Item, scratch: Path) -> None:
    if copy.path and copy.path.parent.parent == scratch and copy.path.parent.name.startswith("fetched-"):
        shutil.rmtree(copy.path.parent, ignore_errors=True)


def _shared_file(item: Item, path: RemotePath) -> Path:
    status = known_files.status(path)
    if not status or Stamp.of(path.with_status(status)) != item.stamp:
        known_files.forget(path)
        raise SourceChangedError
    return with_own_name(path)


def _own_copy(item: Item, path: RemotePath, scratch: Path, beat: Callable[[], None]) -> Path:
    copy = Path(tempfile.mkdtemp(prefix="fetched-", dir=scratch), path.name[-MAX_NAME_LENGTH:].lstrip("."))
    try:
        if item.name.endswith(".frames"):
            copy.mkdir()
            images = [each for each in path.iterdir() if each.is_file()]
            list(in_threads(lambda each: _download(each, copy / each.name, beat), images, REQUESTS_AT_ONCE))
        else:
            # The hash shows whether it is the same, so its version need not be asked for.
            _download(path.with_status(Status(stat.S_IFREG, item.stamp.size_bytes)), copy, beat)
        if file_digest(copy) != item.content:
            raise SourceChangedError
    except BaseException:
        shutil.rmtree(copy.parent, ignore_errors=True)
        raise
    return copy


def _download(path: RemotePath, copy: Path, beat: Callable[[], None]) -> None:
    with RemoteReader(path) as source, copy.open("xb") as target:
        while block := source.read(BUFFER_BYTES):
            target.write(block)
            beat()
