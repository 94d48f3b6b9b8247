"""One worker, as its supervisor sees it: what it is doing, whether it moves on, and how it ended."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

from reelmill.errors import MachineError, UserError
from reelmill.executors.pools import WorkerSpec
from reelmill.operators import Device

START_SECONDS = 300
PULSES_BEFORE_STALL = 20


class Lost(NamedTuple):
    """The result of a job that took its worker down every time."""

    reason: str
    # A crash or a stall may be the job's doing. A kill from outside is not.
    may_be_own_fault: bool
    detail: str = ""


@dataclass(eq=False)
class JobState:
    job: Any
    device: Device
    losses: list[Lost] = field(default_factory=list)
    has_met_bad_machine: bool = False
    # Where it last failed, and when.
    node: str = ""
    since: float = 0.0


@dataclass(eq=False)
class WorkerHandle:
    ray: ModuleType
    spec: WorkerSpec
    actor: Any
    read_crash_report: Callable[[], str | None]
    # What it is awaited for: its first heartbeat, and then a job's result. None while it is idle.
    awaited: Any
    has_started: bool = False
    state: JobState | None = None
    prepared: set[Hashable] = field(default_factory=set)
    preparing: Any = None
    pulse: Any = None
    heartbeat: int = 0
    last_pulse: float = 0.0
    last_progress: float = field(default_factory=time.monotonic)

    def begin(self, state: JobState, needs: Hashable) -> None:
        if needs not in self.prepared:
            self.prepared.add(needs)
            self.preparing = self.actor.prepare.remote(state.job)
        self.state = state
        self.awaited = self.actor.run.remote(state.job, self.preparing)
        self.last_progress = self.last_pulse = time.monotonic()

    def collect(self) -> Any:
        errors = self.ray.exceptions
        try:
            result = self.ray.get(self.awaited)
        except errors.OutOfMemoryError:
            return Lost("the machine ran out of memory. Lower run.workers", False)
        except errors.RayTaskError as error:
            cause = getattr(error, "cause", None) or error
            if isinstance(cause, errors.RayActorError):
                return Lost("its worker died while it loaded the stages", False)
            # Not every such error has the worker's traceback, and without one Ray cannot print it either.
            detail = getattr(error, "traceback_str", None) or repr(cause)
            return MachineError(f"A worker failed, through no fault of a sample:\n{detail}")
        except errors.RayError:
            if report := self.read_crash_report():
                return Lost(f"its worker crashed ({report.splitlines()[0].rpartition(': ')[2]})", True, report)
            return Lost("its worker was killed, perhaps for lack of memory", False)
        if isinstance(result, UserError) and not isinstance(result, MachineError):
            raise result
        self.preparing = None
        return result

    def has_stalled(self, stall_seconds: float) -> bool:
        """A worker that hangs in native code may not answer at all, so never wait for the answer."""
        now = time.monotonic()
        if self.pulse and self.ray.wait([self.pulse], timeout=0)[0]:
            try:
                heartbeat = self.ray.get(self.pulse)
            except self.ray.exceptions.RayError:
                heartbeat = self.heartbeat
            self.last_progress = now if heartbeat != self.heartbeat else self.last_progress
            self.pulse = None
            self.heartbeat = heartbeat
        if not self.pulse and now - self.last_pulse > stall_seconds / PULSES_BEFORE_STALL:
            self.pulse = self.actor.heartbeat.remote()
            self.last_pulse = now
        if self.preparing and self.ray.wait([self.preparing], timeout=0)[0]:
            self.preparing = None
            self.last_progress = now
        # Loading torch from a cold disk takes a while.
        allowed = max(stall_seconds, START_SECONDS) if self.preparing else stall_seconds
        return now - self.last_progress > allowed
