"""Writing files whole or not at all, and recognising files by content."""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISDIR
from typing import Any, NamedTuple

from reelmill.errors import DeniedError, UserError
from reelmill.storage.remote import REQUESTS_AT_ONCE, is_remote
from reelmill.storage.s3 import S3Path
from reelmill.storage.scratch import own_scratch
from reelmill.utils.ahead import in_threads

# pathlib makes one slash of a URL's two. A single letter is a Windows drive.
URL = re.compile(r"([a-z][a-z0-9+-]+(?:::[a-z0-9]+)?):/+(?:[^/?#]*@)?([^?#]*)", re.IGNORECASE)
BUCKET = re.compile(r"s3:/+([\w.-]+(?:/.*)?)$", re.IGNORECASE)

AnyPath = str | os.PathLike[str]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def url_problem(text: AnyPath, takes_buckets: bool = False) -> str | None:
    """The message leaves out any password or signature."""
    words = str(text).strip()
    url = URL.match(words)
    if not url or (takes_buckets and BUCKET.match(words)):
        return None
    if takes_buckets:
        cure = "Write s3://BUCKET/PATH, with the credentials in AWS's own settings. Web addresses go into a list file."
        return f"{url[1]}://{url[2]} is a URL that reelmill cannot use here. {cure}"
    return (
        f"{url[1]}://{url[2]} is a URL, and only a local path will do here. Download the files, or mount the storage."
    )


def user_path(text: AnyPath) -> Path:
    """A local path as a user wrote it, also on Windows. Unlike pathlib's, this expansion of ~ never raises."""
    if problem := url_problem(text):
        raise UserError(problem)
    return Path(os.path.expanduser(os.fspath(text).replace("\\", "/")))  # noqa: PTH111


def user_place(text: AnyPath) -> Path:
    """Likewise, or a place in a bucket. Joined to any folder, that stays as it is."""
    if is_remote(text):
        return text
    if problem := url_problem(text, takes_buckets=True):
        raise UserError(problem)
    bucket = BUCKET.match(str(text).strip())
    return S3Path(f"s3://{bucket[1]}") if bucket else user_path(text)


def relative_place(path: Path, start: Path) -> str:
    """Relative where the two can be moved together."""
    return str(path) if is_remote(path) or is_remote(start) else os.path.relpath(path, start)


TEMPORARY_NAME = re.compile(r"\.(.+)\.[0-9a-f]{12}\.tmp")


def temporary_name(path: Path, folder: Path | None = None) -> Path:
    """A name that no other process picks, by default beside `path`. Unlike `mkstemp`, it obeys the umask."""
    if is_remote(folder or path):
        folder = own_scratch()
    elif folder is None:
        path.parent.mkdir(parents=True, exist_ok=True)
    return (folder or path.parent) / f".{path.name}.{secrets.token_hex(6)}.tmp"


def publish(temporary: Path, path: Path) -> None:
    if isinstance(path, S3Path):
        path.upload(temporary)
        temporary.unlink()
        return
    with temporary.open("rb+") as file:
        os.fsync(file.fileno())
    try:
        temporary.replace(path)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.replace(path)


def sync_folder(folder: Path) -> None:
    """Make its new names survive a power cut. Call it before deleting what they replace."""
    if is_remote(folder):
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def names_in(folder: Path) -> list[str]:
    """None for a folder that is not there."""
    return [path.name for path in folder.iterdir()] if is_remote(folder) else _local_names(folder)


def _local_names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except FileNotFoundError:
        return []


def files_below(folder: Path) -> list[Path]:
    """At any depth, but not through links to folders."""
    if isinstance(folder, S3Path):
        return list(folder.files_below())
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def remove_tree(folder: Path) -> None:
    """As much of it as can be."""
    if not is_remote(folder):
        shutil.rmtree(folder, ignore_errors=True)
        return
    with suppress(OSError, UserError):
        remove_files(files_below(folder))


def remove_files(paths: Sequence[Path]) -> None:
    for _ in in_threads(lambda path: path.unlink(missing_ok=True), paths, threads_for(paths)):
        pass


def threads_for(paths: Sequence[Path]) -> int:
    """Threads hide a server's delay. On a disk they gain nothing."""
    return REQUESTS_AT_ONCE if paths and is_remote(paths[0]) else 1


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def atomically(path: Path, folder: Path | None = None) -> Iterator[Path]:
    """Give a temporary path to write, which becomes `path` if the block succeeds."""
    temporary = temporary_name(path, folder)
    try:
        yield temporary
        publish(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: Any, indent: int | None = 1) -> None:
    with atomically(path) as temporary:
        temporary.write_text(json.dumps(content, indent=indent))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise damaged_record(path, error) from None


def damaged_record(path: Path, error: Exception) -> UserError:
    return UserError(f"{path} is damaged ({error}). Delete it and run `reelmill run`; no features are lost.")


def read_text(path: Path, limit_megabytes: int) -> str:
    """Read a file that a user wrote."""
    try:
        if path.stat().st_size > limit_megabytes * 1e6:
            raise UserError(f"{path} is larger than the limit of {limit_megabytes} MB. Is it the right file?")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel: "CSV UTF-8").') from None
    except DeniedError:
        raise
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None


def file_digest(path: Path) -> str:
    """For a folder, of its files' names and contents."""
    if path.is_dir():
        return json_digest([(file.name, file_digest(file)) for file in _files_in(path)])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and path.is_file())


def json_digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def within_int64(size_bytes: int, modified_ns: int, changed_ns: int) -> tuple[int, int, int]:
    """A camera with a wrong clock may date a file to any century."""
    return size_bytes, modified_ns if abs(modified_ns) < 2**63 else 0, changed_ns if abs(changed_ns) < 2**63 else 0


class Stamp(NamedTuple):
    """While this stays the same, a file need not be hashed again. No copy can preserve `changed_ns`."""

    size_bytes: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat()
        if S_ISDIR(status.st_mode) and (stamps := [cls.of(file) for file in _files_in(path)]):
            return cls.joined(stamps)
        return cls(*within_int64(status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    @classmethod
    def joined(cls, stamps: Iterable["Stamp"]) -> "Stamp":
        sizes, modified, changed = zip(*stamps, strict=True)
        return cls(sum(sizes), max(modified), max(changed))
