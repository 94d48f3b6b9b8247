"""A file at an http:// or https:// address. Its password and its query are used, but never shown or stored."""

import errno
import hashlib
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from secrets import token_hex
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from reelmill.storage.remote import MAX_SKIP_BYTES, Body, RemotePath, Status, changed
from reelmill.storage.retrying import PassingError, with_retries
from reelmill.storage.s3_client import CONNECT_SECONDS, CONNECTIONS, READ_SECONDS

MAX_REDIRECTS = 10
SIGNING = re.compile(
    r"x-(amz|goog)-.*|sig(nature)?|expires?|token|policy|key-pair-id|\w+access(key)?id|s[etpvr]", re.IGNORECASE
)


class WebPath(RemotePath):
    url: str

    @classmethod
    def of(cls, url: str) -> "WebPath":
        parts = urlsplit(url)
        path = cls(f"{parts.scheme.lower()}://{parts.netloc.rpartition('@')[2]}/{unquote(parts.path)}")
        path.url = url
        return path

    def __reduce__(self) -> tuple[Any, ...]:
        return WebPath.of, (self.url,), {"listed": self.listed}

    @property
    def server(self) -> str:
        return f"The server {self.parts[1]}"

    @property
    def origin(self) -> str:
        """A hash of the host and the query, less any signature, which is renewed now and then."""
        query = [pair for pair in parse_qsl(urlsplit(self.url).query, True) if not SIGNING.fullmatch(pair[0])]
        return hashlib.sha256(repr([self.parts[1], query]).encode()).hexdigest()[:12]

    def ask_status(self) -> Status | None:
        # A signed address allows no HEAD.
        try:
            answer = with_retries(lambda: self._get(0, 1), self.server)
        except FileNotFoundError:
            return None
        if answer.status == 206:
            answer.drain_conn()
        else:
            answer.close()
        headers = answer.headers
        size = headers.get("Content-Range", "").rpartition("/")[2] or headers.get("Content-Length", "")
        if not size.isdigit():
            raise OSError(errno.EINVAL, "its server does not say how large it is", str(self))
        modified = 0
        with suppress(ValueError):
            modified = int(parsedate_to_datetime(headers.get("Last-Modified", "")).timestamp())
        etag = headers.get("ETag", "")
        # Where nothing says whether it has changed, it must be hashed every time.
        return Status(stat.S_IFREG, int(size), modified, etag, self.origin if etag or modified else token_hex())

    def body(self, start: int, stop: int, etag: str) -> Body:
        answer = self._get(start, stop)
        if answer.status == 416 or etag not in ("", answer.headers.get("ETag", etag)):
            answer.close()
            raise changed(self)
        body = _WebBody(answer)
        # Some servers send the whole file, whatever is asked.
        left = 0 if answer.status == 206 else start
        while left and (skipped := len(body.read(min(left, MAX_SKIP_BYTES)))):
            left -= skipped
        return body

    def _get(self, start: int, stop: int) -> Any:
        import urllib3

        parts = urlsplit(self.url)
        headers = {"Range": f"bytes={start}-{stop - 1}"}
        if parts.username:
            headers |= urllib3.make_headers(basic_auth=unquote(f"{parts.username}:{parts.password or ''}"))
        proxy = None if proxy_bypass(parts.hostname or "") else getproxies().get(parts.scheme)
        with _translating_errors():
            answer = _connections(os.getpid(), proxy).request("GET", self.url, headers=headers, preload_content=False)
        # An empty file has no first byte.
        if answer.status in (200, 206, 416):
            return answer
        answer.close()
        if answer.status in (408, 429) or answer.status >= 500:
            raise PassingError(f"error {answer.status}")
        if answer.status in (404, 410):
            raise self.missing()
        raise OSError(errno.EACCES, f"its server answers {answer.status}", str(self))


def web_names(paths: list[WebPath], suffixes: frozenset[str]) -> list[str]:
    """Each one's path. Where that names no video, as in `watch?v=1`, or is another's too, its origin is added."""
    names = ["/".join(part for part in path.parts[2:] if part != "..") for path in paths]
    origins = Counter(name for name, _ in {(name, path.origin) for name, path in zip(names, paths, strict=True)})
    for index, (name, path) in enumerate(zip(names, paths, strict=True)):
        if path.suffix.lower() not in suffixes:
            names[index] = f"{name}-{path.origin}.web"
        elif origins[name] > 1:
            names[index] = f"{name.removesuffix(path.suffix)}-{path.origin}{path.suffix}"
    return names


class _WebBody:
    def __init__(self, answer: Any) -> None:
        self._answer = answer
        self.close = answer.close

    def read(self, size: int) -> bytes:
        with _translating_errors():
            return self._answer.read(size, decode_content=False)


@cache
def _connections(process: int, proxy: str | None) -> Any:
    import urllib3

    options: dict[str, Any] = {
        "maxsize": CONNECTIONS,
        "timeout": urllib3.Timeout(connect=CONNECT_SECONDS, read=READ_SECONDS),
        "retries": urllib3.Retry(None, 0, 0, MAX_REDIRECTS, other=0, respect_retry_after_header=False),
    }
    return urllib3.ProxyManager(proxy, **options) if proxy else urllib3.PoolManager(**options)


@contextmanager
def _translating_errors() -> Iterator[None]:
    """urllib3's messages hold the whole address."""
    from urllib3 import exceptions

    try:
        yield
    except exceptions.HTTPError as error:
        cause = getattr(error, "reason", None) or error
        if isinstance(cause, exceptions.LocationValueError | exceptions.ResponseError):
            raise OSError(errno.EINVAL, "its address is wrong, or leads nowhere") from None
        raise PassingError(type(cause).__name__) from None
