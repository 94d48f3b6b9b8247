"""Why a stage has no stream for a sample."""

from typing import NamedTuple

from reelmill.files import read_json, write_json
from reelmill.store.layout import Store


class Failure(NamedTuple):
    reason: str
    # Whether the file and the settings are the cause, so that trying again is pointless.
    is_lasting: bool


def record_failure(store: Store, key: str, content: str, failure: Failure) -> None:
    write_json(store.failure(key, content), failure._asdict())


def read_failure(store: Store, key: str, content: str) -> Failure:
    return Failure(**read_json(store.failure(key, content)))
