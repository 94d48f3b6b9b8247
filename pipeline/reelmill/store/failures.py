"""Why a stage has no stream for a sample."""

from typing import NamedTuple

from reelmill.errors import StorageError, UserError
from reelmill.store.layout import Store
from reelmill.utils.files import read_json, write_json


class Failure(NamedTuple):
    reason: str
    # Whether the file and the settings are the cause, so that trying again is pointless.
    is_lasting: bool
    # Any stage of a job may have caused a crash or a stall, so it lasts only while this digest of them all does.
    setting: str | None = None


def record_failure(store: Store, key: str, content: str, failure: Failure) -> None:
    write_json(store.failure(key, content), failure._asdict())


def read_failure(store: Store, key: str, content: str) -> Failure | None:
    """A record that is damaged, or that another run has just removed, counts as none."""
    try:
        return Failure(**read_json(store.failure(key, content)))
    except StorageError:
        raise
    except (FileNotFoundError, UserError, TypeError):
        return None
