"""The errors that users see without a traceback, and help with wording them."""

import errno
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class UserError(Exception):
    """Nothing can go on until the user changes something. The message says what, where and how."""


class MachineError(UserError):
    """The disk, the cluster or the like failed. No sample is to blame."""


class StorageError(MachineError):
    """A bucket or a web server cannot be used."""


class StorageSettingsError(StorageError):
    """The credentials, the bucket or the endpoint are wrong, so waiting will not help."""


class DeniedError(StorageSettingsError, PermissionError):
    """The credentials are right, but do not allow this."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.strerror = "these credentials may not read it"

    def __str__(self) -> str:
        return str(self.args[0])


class NotFoundError(UserError, KeyError):
    """A look-up by name failed."""

    def __str__(self) -> str:
        return str(self.args[0])


class UnreadableStreamError(MachineError):
    """A stored file is gone, or the disk will not give it."""


class DamagedStreamError(UserError):
    """A stored file fails its checksums."""

    def __str__(self) -> str:
        path, cause = self.args
        return f"{path} is damaged ({cause}). Run `reelmill verify`, and then `reelmill run` to repair it."


class SampleError(Exception):
    """One sample cannot be processed, and trying again with the same file and settings will not help."""


class SourceChangedError(Exception):
    """A file is no longer the one that was hashed."""

    def __str__(self) -> str:
        return "the file changed while it was being read. Run again"


class AbsentError(Exception):
    """A sample has no such stream, as a silent video has no sound. That is no failure."""


def raise_disk_fault(error: BaseException | None) -> None:
    """Libraries report a failing disk as a damaged file. If it was the disk, raise that instead."""
    while error:
        # A seek to a damaged offset gives EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise error
        error = error.__cause__ or error.__context__


def with_all_faults(function: Callable[[Item], Result], items: Iterable[Item]) -> dict[Item, Result]:
    """Each item's result. The user hears of every item's fault at once, and not of one in each try."""
    results = {}
    faults = []
    for item in items:
        try:
            results[item] = function(item)
        except UserError as error:
            faults.append(str(error))
    if faults:
        raise UserError("\n".join(dict.fromkeys(faults)))
    return results


def listing(names: Iterable[object], limit: int = 10) -> str:
    """`a, b, c and 7 more`."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit} more" if len(texts) > limit else "")


def suggestion(wrong: object, choices: Iterable[str]) -> str:
    """A sentence with the nearest choice, or else with all of them."""
    choices = list(choices)
    if near := get_close_matches(str(wrong).lower(), choices, n=1):
        return f'Did you mean "{near[0]}"?'
    return f"Choose from: {listing(choices, 20)}." if choices else "There are none."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_line(error: BaseException) -> str:
    """Of a library's message, which may run to a page or be empty."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
