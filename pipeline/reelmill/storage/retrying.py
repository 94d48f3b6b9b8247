"""Trying a request again while the fault may pass."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from reelmill.errors import StorageError

FIRST_WAIT_SECONDS = 0.05
LONGEST_WAIT_SECONDS = 5
PATIENCE_SECONDS = 120
# A server that has never answered is more likely misspelt than restarting.
FIRST_CONTACT_SECONDS = 20

Result = TypeVar("Result")

_jitter = random.Random()
_answering: set[str] = set()


class PassingError(Exception):
    """Throttling, a timeout, a dropped connection, or a server's own fault. The message holds no secret."""


def with_retries(request: Callable[[], Result], server: str) -> Result:
    """`server` names it in the message."""
    started = time.monotonic()
    wait_seconds = FIRST_WAIT_SECONDS
    while True:
        try:
            result = request()
        except PassingError as error:
            patience_seconds = PATIENCE_SECONDS if server in _answering else FIRST_CONTACT_SECONDS
            if time.monotonic() - started > patience_seconds:
                raise StorageError(
                    f"{server} has not worked for {patience_seconds} s ({error}). "
                    "Check the address and the network, and try again. Finished work is safe."
                ) from None
            time.sleep(_jitter.uniform(wait_seconds / 2, wait_seconds))
            wait_seconds = min(2 * wait_seconds, LONGEST_WAIT_SECONDS)
        else:
            _answering.add(server)
            return result
