"""Requests to S3, and what its errors mean. The credentials and the endpoint are boto3's own to find."""

import errno
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

from reelmill.errors import DeniedError, StorageSettingsError
from reelmill.storage.remote import changed
from reelmill.storage.retrying import PassingError

CONNECTIONS = 64
CONNECT_SECONDS = 10
READ_SECONDS = 30
PASSING_CODES = ("RequestTimeout", "SlowDown", "Throttling", "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch")
WRONG_CREDENTIAL_CODES = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken")
CREDENTIALS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"

_making_a_client = threading.Lock()
os.register_at_fork(
    before=_making_a_client.acquire, after_in_parent=_making_a_client.release, after_in_child=_making_a_client.release
)


def client() -> Any:
    settings = tuple(sorted((name, value) for name, value in os.environ.items() if name.startswith("AWS_")))
    with _making_a_client:
        return _client(os.getpid(), settings)


@cache
def _client(process: int, settings: object) -> Any:
    """A forked process must not share its parent's connections, and a notebook may correct its settings."""
    import boto3
    import botocore.config
    import botocore.session

    session = botocore.session.get_session()
    # Its own parser of times takes most of a listing's time.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_parse_time)
    config = botocore.config.Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        max_pool_connections=CONNECTIONS,
        # `with_retries` also covers an answer that breaks off.
        retries={"total_max_attempts": 1},
        # Many other servers refuse Amazon's newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    s3 = boto3.Session(botocore_session=session).client("s3", config=config)
    # Waiting for the server's leave to send a body would double the time of a small upload.
    s3.meta.events.register("before-sign.s3", _drop_expectation)
    return s3


def _drop_expectation(request: Any, **_: Any) -> None:
    del request.headers["Expect"]


def _parse_time(value: Any) -> datetime:
    from botocore.utils import parse_timestamp

    try:
        return datetime.fromisoformat(value) if value[:1].isdigit() else parsedate_to_datetime(value)
    except (TypeError, ValueError):
        return parse_timestamp(value)


@contextmanager
def translating_errors(url: str, bucket: str, is_writing: bool = False) -> Iterator[None]:
    """A server's own words are left out, because some repeat the access key."""
    from botocore import exceptions, parsers
    from urllib3.exceptions import HTTPError

    broken = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError
    try:
        yield
    except exceptions.ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        raise _meaning(code, status, url, bucket, is_writing) from None
    except exceptions.SSLError:
        raise StorageSettingsError(
            f"{url}: the server's certificate is not trusted. Name its own in AWS_CA_BUNDLE."
        ) from None
    except (*broken, parsers.ResponseParserError, HTTPError, ConnectionError, TimeoutError) as error:
        raise PassingError(type(error).__name__) from None
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
        raise StorageSettingsError(f"{url} needs credentials, and none were found. Set {CREDENTIALS}.") from None
    except (exceptions.BotoCoreError, ValueError) as error:
        raise StorageSettingsError(
            f"{url} cannot be used: {' '.join(str(error).split()):.200}. Check it and AWS's settings."
        ) from None


def _meaning(code: str, status: int, url: str, bucket: str, is_writing: bool) -> Exception:
    if code in WRONG_CREDENTIAL_CODES:
        return StorageSettingsError(f"{url}: the server refuses the credentials ({code}). Check {CREDENTIALS}.")
    if code == "NoSuchBucket":
        return StorageSettingsError(
            f'There is no bucket "{bucket}". Create it, or check its name and AWS_ENDPOINT_URL.'
        )
    if code in PASSING_CODES or status in (408, 409, 429) or (status >= 500 and status != 501):
        return PassingError(f"error {status}")
    if status == 404:
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url)
    if status in (412, 416):
        return changed(url)
    if status in (401, 403) and is_writing:
        return DeniedError(
            f'These credentials may not write to the bucket "{bucket}". Allow them s3:PutObject and s3:DeleteObject, '
            "or choose another `store`."
        )
    if status in (401, 403):
        return DeniedError(f"These credentials may not read {url} ({code}). They need s3:GetObject and s3:ListBucket.")
    return StorageSettingsError(
        f"{url}: the server answers {status} ({code}). Check AWS_ENDPOINT_URL and AWS_DEFAULT_REGION."
    )
