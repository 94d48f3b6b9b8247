"""A runner inside a Ray worker."""

import faulthandler
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from reelmill.errors import UserError
from reelmill.operators import Device
from reelmill.storage.scratch import own_scratch
from reelmill.utils.tuning import tune_own_process


class Runner(Protocol):
    @property
    def heartbeat(self) -> int: ...

    def prepare(self, job: Any) -> None:
        """Load what the job needs. This may take minutes without a heartbeat."""

    def run(self, job: Any) -> Any: ...


def _returning_errors(function: Callable[[Any], Any], job: Any) -> Any:
    """Ray would wrap a raised one in its traceback."""
    try:
        return function(job)
    except UserError as error:
        return error


def crash_report_at(path: Path) -> str:
    """On the node of a worker that has died. It is empty unless that crashed."""
    for each in [path] if path.is_absolute() else Path(tempfile.gettempdir()).glob(f"reelmill-*/{path}"):
        with suppress(OSError):
            return each.read_text(errors="replace")
    return ""


class Actor:
    def __init__(
        self, make_runner: Callable[[Device], Runner], device: Device, home: str | None, crash_report: Path
    ) -> None:
        tune_own_process()
        os.environ.update({"HOME": home} if home else {})
        # Ray does not say how a worker died. A segfault leaves this report, and a kill from outside leaves none.
        with suppress(OSError, UserError):
            path = crash_report if crash_report.is_absolute() else own_scratch() / crash_report
            faulthandler.enable(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), all_threads=False)
        self._runner = make_runner(device)

    def prepare(self, job: Any) -> UserError | None:
        return _returning_errors(self._runner.prepare, job)

    def run(self, job: Any, error_in_preparing: UserError | None) -> Any:
        return error_in_preparing or _returning_errors(self._runner.run, job)

    def heartbeat(self) -> int:
        return self._runner.heartbeat
