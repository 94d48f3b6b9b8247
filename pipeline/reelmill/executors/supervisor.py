"""Keeping Ray actors busy, one job each, and replacing those that die or stall."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol

from reelmill.errors import MachineError, UserError

POLL_SECONDS = 0.5
START_SECONDS = 300
ATTEMPTS = 2


class Runner(Protocol):
    heartbeat: int

    def prepare(self, job: Any) -> None:
        """Load what the job needs. This may take minutes without a heartbeat."""

    def run(self, job: Any) -> Any: ...


class Lost(NamedTuple):
    """The outcome of a job that took its worker down every time."""

    reason: str


def _returning_errors(function: Callable[[Any], Any], job: Any) -> Any:
    """Ray would wrap a raised one in its traceback."""
    try:
        return function(job)
    except UserError as error:
        return error


class _Actor:
    def __init__(self, make_runner: Callable[[], Runner], home: str) -> None:
        os.environ["HOME"] = home
        self._runner = make_runner()

    def prepare(self, job: Any) -> UserError | None:
        return _returning_errors(self._runner.prepare, job)

    def run(self, job: Any, error_in_preparing: UserError | None) -> Any:
        return error_in_preparing or _returning_errors(self._runner.run, job)

    def heartbeat(self) -> int:
        return self._runner.heartbeat


@dataclass
class _Slot:
    actor: Any
    job: Any = None
    attempt: int = 0
    # None once it is done.
    preparing: Any = None
    result: Any = None
    pulse: Any = None
    heartbeat: int = 0
    last_progress: float = field(default_factory=time.monotonic)


@dataclass
class Supervisor:
    ray: ModuleType
    make_runner: Callable[[], Runner]
    workers: int
    gpus_per_worker: float
    stall_seconds: float

    def run(self, jobs: list[Any]) -> Iterator[tuple[Any, Any]]:
        """Yield each job with its outcome, or with `Lost`, as they finish."""
        # The second thread answers for the heartbeat while the first works.
        actor_class = self.ray.remote(num_cpus=1, num_gpus=self.gpus_per_worker, max_concurrency=2)(_Actor)
        waiting = deque((job, 1) for job in jobs)
        slots: list[_Slot] = []
        polled = 0.0
        while waiting or any(slot.result for slot in slots):
            while len(slots) < self.workers and len(waiting) > sum(not slot.result for slot in slots):
                slots.append(_Slot(actor_class.remote(self.make_runner, str(Path.home()))))
            for slot in slots:
                if waiting and not slot.result:
                    slot.job, slot.attempt = waiting.popleft()
                    slot.pulse = slot.pulse or slot.actor.heartbeat.remote()
                    slot.preparing, slot.last_progress = slot.actor.prepare.remote(slot.job), time.monotonic()
                    slot.result = slot.actor.run.remote(slot.job, slot.preparing)
            busy = [slot for slot in slots if slot.result]
            finished, _ = self.ray.wait([slot.result for slot in busy], timeout=POLL_SECONDS)
            is_time_to_poll = time.monotonic() - polled >= POLL_SECONDS
            polled = time.monotonic() if is_time_to_poll else polled
            for slot in busy:
                if slot.result in finished:
                    outcome = self._collect(slot)
                elif is_time_to_poll and self._has_stalled(slot):
                    outcome = Lost(f"it made no progress for {self.stall_seconds:g} s (run.stall_seconds)")
                else:
                    continue
                slot.result = None
                if isinstance(outcome, Lost):
                    self.ray.kill(slot.actor)
                    slots.remove(slot)
                    if slot.attempt < ATTEMPTS:
                        waiting.appendleft((slot.job, slot.attempt + 1))
                        continue
                yield slot.job, outcome

    def _collect(self, slot: _Slot) -> Any:
        errors = self.ray.exceptions
        try:
            outcome = self.ray.get(slot.result)
        except errors.OutOfMemoryError:
            return Lost("the machine ran out of memory. Lower run.workers")
        except errors.RayActorError as error:
            if error.actor_init_failed:
                raise MachineError(f"A worker could not start: {error}") from None
            return Lost("its worker crashed or was killed")
        except errors.RayTaskError as error:
            if isinstance(error.cause, errors.RayActorError):
                return Lost("its worker crashed or was killed while it was starting")
            raise MachineError(f"A worker failed, through no fault of a sample:\n{error.traceback_str}") from None
        if isinstance(outcome, UserError):
            raise outcome
        return outcome

    def _has_stalled(self, slot: _Slot) -> bool:
        """A worker that hangs in native code may not answer at all, so never wait for the answer."""
        if self.ray.wait([slot.pulse], timeout=0)[0]:
            try:
                heartbeat = self.ray.get(slot.pulse)
            except self.ray.exceptions.RayError:
                heartbeat = slot.heartbeat
            if heartbeat != slot.heartbeat:
                slot.heartbeat, slot.last_progress = heartbeat, time.monotonic()
            slot.pulse = slot.actor.heartbeat.remote()
        if slot.preparing and self.ray.wait([slot.preparing], timeout=0)[0]:
            slot.preparing, slot.last_progress = None, time.monotonic()
        # Starting a process and loading torch from a cold disk take a while.
        allowed = max(self.stall_seconds, START_SECONDS) if slot.preparing else self.stall_seconds
        return time.monotonic() - slot.last_progress > allowed
