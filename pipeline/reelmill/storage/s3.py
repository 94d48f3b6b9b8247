"""A bucket as folders and files. A file is written whole or not at all, and a folder exists while it holds any."""

import errno
import re
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import has_magic
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar

from reelmill.errors import DeniedError
from reelmill.storage.known import known_files
from reelmill.storage.remote import FOLDER, Body, RemotePath, Status
from reelmill.storage.retrying import with_retries
from reelmill.storage.s3_client import client, translating_errors

# A larger file goes up in parts, several at once.
MAX_SINGLE_UPLOAD_BYTES = 2**28
LISTING_THREADS = 16

Result = TypeVar("Result")


class S3Path(RemotePath):
    @property
    def bucket(self) -> str:
        return self.parts[1]

    @property
    def key(self) -> str:
        return "/".join(self.parts[2:])

    @property
    def server(self) -> str:
        return f"The server of s3://{self.bucket}"

    def ask_status(self) -> Status | None:
        if not self.key:
            return None
        try:
            head = self._request(lambda s3: s3.head_object(**self._place))
        except FileNotFoundError:
            return None
        except DeniedError:
            # This answer has no body to say whether the credentials are wrong. A listing's has.
            self._request(lambda s3: s3.list_objects_v2(Bucket=self.bucket, Prefix=self.key, MaxKeys=1))
            raise
        return _status(head["ContentLength"], head)

    def body(self, start: int, stop: int, etag: str) -> Body:
        wanted = {"Range": f"bytes={start}-{stop - 1}"} | ({"IfMatch": etag} if etag else {})
        with translating_errors(str(self), self.bucket):
            return _S3Body(self, client().get_object(**self._place, **wanted)["Body"])

    def is_dir(self, **_: Any) -> bool:
        if self.listed:
            return self.listed is FOLDER
        return bool(self._page("", MaxKeys=1).get("Contents")) or not self.key

    def iterdir(self) -> Iterator[Self]:  # type: ignore[override]
        return self._listing("/")

    def files_below(self) -> list[Self]:
        """At any depth. A long listing is shared out by folder, since its pages can only follow each other."""
        first_page = self._page("")
        if not first_page.get("IsTruncated"):
            return list(self._entries(first_page))
        entries = list(self.iterdir())
        with ThreadPoolExecutor(LISTING_THREADS) as pool:
            listings = pool.map(lambda entry: list(entry._listing("")) if entry.is_dir() else [entry], entries)
            return list(chain.from_iterable(listings))

    def glob(self, pattern: str, **_: Any) -> Iterator[Self]:  # type: ignore[override]
        """As a shell's: `**` is any depth, and no wildcard matches a leading dot."""
        first, _slash, rest = pattern.partition("/")
        if not has_magic(first):
            yield from (self / first).glob(rest) if rest else filter(S3Path.exists, [self / first])
            return
        if first == "**" and rest:
            yield from self.glob(rest)
        for entry in self._listing("/", start=re.split(r"[*?[]", first)[0]):
            if not fnmatchcase(entry.name, first) or (entry.name.startswith(".") and not first.startswith(".")):
                continue
            if not rest:
                yield entry
            if entry.is_dir() and (rest or first == "**"):
                yield from entry.glob(pattern if first == "**" else rest)

    def read_bytes(self) -> bytes:
        return self._request(lambda s3: s3.get_object(**self._place)["Body"].read())

    def write_bytes(self, data: Any) -> int:
        self._change(lambda s3: s3.put_object(**self._place, Body=data))
        return len(data)

    def write_text(self, data: str, encoding: str | None = None, errors: str | None = None, *_: Any) -> int:
        return self.write_bytes(data.encode(encoding or "utf-8", errors or "strict"))

    def touch(self, *_: Any, **__: Any) -> None:
        """For files that are empty."""
        self.write_bytes(b"")

    def upload(self, file: Path) -> None:
        def send(s3: Any) -> None:
            with file.open("rb") as source:
                if file.stat().st_size > MAX_SINGLE_UPLOAD_BYTES:
                    s3.upload_fileobj(source, self.bucket, self.key)
                else:
                    s3.put_object(**self._place, Body=source)

        self._change(send)

    def unlink(self, missing_ok: bool = False) -> None:
        """S3 does not say whether it was there."""
        with suppress(FileNotFoundError):
            self._change(lambda s3: s3.delete_object(**self._place))

    def replace(self, target: Any) -> Any:
        """Both exist for a moment."""
        target._change(lambda s3: s3.copy(self._place, target.bucket, target.key))
        self.unlink()
        return target

    def mkdir(self, *_: Any, **__: Any) -> None:
        pass

    def rmdir(self) -> None:
        pass

    @property
    def _place(self) -> dict[str, str]:
        return {"Bucket": self.bucket, "Key": self.key}

    def _request(self, send: Callable[[Any], Result], is_writing: bool = False) -> Result:
        def once() -> Result:
            with translating_errors(str(self), self.bucket, is_writing):
                return send(client())

        return with_retries(once, self.server)

    def _change(self, send: Callable[[Any], object]) -> None:
        self.listed = None
        known_files.forget(self)
        self._request(send, is_writing=True)

    def _page(self, delimiter: str, start: str = "", **options: Any) -> dict[str, Any]:
        options |= {"Bucket": self.bucket, "Prefix": f"{self.key}/{start}" if self.key else start}
        if delimiter:
            options["Delimiter"] = delimiter
        return self._request(lambda s3: s3.list_objects_v2(**options))

    def _listing(self, delimiter: str, start: str = "") -> Iterator[Self]:
        """Of the names that `start` so."""
        page = self._page(delimiter, start)
        yield from self._entries(page)
        while page.get("IsTruncated"):
            page = self._page(delimiter, start, ContinuationToken=page["NextContinuationToken"])
            yield from self._entries(page)

    def _entries(self, page: dict[str, Any]) -> Iterator[Self]:
        found = [(each["Prefix"].removesuffix("/"), FOLDER) for each in page.get("CommonPrefixes", ())]
        # Consoles mark a folder by a key that ends with a slash.
        found += [(e["Key"], _status(e["Size"], e)) for e in page.get("Contents", ()) if not e["Key"].endswith("/")]
        for key, status in found:
            entry = type(self)(f"s3://{self.bucket}/{key}")
            if entry.key != key:
                problem = f'its key "{key}" has an empty part, or a dot for one. Rename it'
                raise OSError(errno.EINVAL, problem, str(self))
            yield entry.with_status(status)


def _status(size_bytes: int, described: dict[str, Any]) -> Status:
    return Status(stat.S_IFREG, size_bytes, int(described["LastModified"].timestamp()), described["ETag"])


class _S3Body:
    def __init__(self, path: S3Path, stream: Any) -> None:
        self._path = path
        self._stream = stream
        self.close = stream.close

    def read(self, size: int) -> bytes:
        with translating_errors(str(self._path), self._path.bucket):
            return self._stream.read(size)
