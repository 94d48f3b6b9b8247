"""Keeping Ray actors busy, one job each, and replacing those that die or stall."""

import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from reelmill.errors import MachineError, UserError
from reelmill.executors.actor import Actor, Runner
from reelmill.executors.pools import Pool, Seat
from reelmill.operators import Device

POLL_SECONDS, BRIEF_SECONDS = 0.5, 0.02
START_SECONDS = 300
PULSES_BEFORE_STALL = 20
# How often a job may crash or stall, and how often its worker may be killed from outside.
MAX_FAULTS, MAX_KILLS = 2, 3
MAX_FAILED_STARTS = 3


class Queue(Protocol):
    """It may gain jobs whenever an outcome has been handed back."""

    def waiting(self) -> int: ...

    def take(self, device: Device) -> Any | None:
        """None if nothing is ready for such a worker yet."""


class Backlog(deque[Any]):
    """The plainest queue."""

    def waiting(self) -> int:
        return len(self)

    def take(self, device: Device) -> Any | None:
        return self.popleft() if self else None


class Lost(NamedTuple):
    """The outcome of a job that took its worker down every time."""

    reason: str
    # A crash or a stall may be the job's doing. A kill from outside is not.
    may_be_own_fault: bool
    detail: str = ""


@dataclass(eq=False)
class _Attempt:
    job: Any
    device: Device
    losses: list[Lost] = field(default_factory=list)


@dataclass(eq=False)
class _Slot:
    seat: Seat
    actor: Any
    crash_report: Path | None
    # What it is awaited for: its first heartbeat, and then a job's outcome. None while it is idle.
    awaited: Any
    has_started: bool = False
    attempt: _Attempt | None = None
    prepared: set[Hashable] = field(default_factory=set)
    preparing: Any = None
    pulse: Any = None
    heartbeat: int = 0
    last_pulse: float = 0.0
    last_progress: float = field(default_factory=time.monotonic)


@dataclass
class Supervisor:
    pool: Pool
    make_runner: Callable[[Device], Runner]
    stall_seconds: float
    # Jobs with equal needs are prepared for only once on each worker.
    needs: Callable[[Any], Hashable] = lambda _: None
    # Where workers leave their crash reports.
    workshop: Path | None = None

    def __post_init__(self) -> None:
        self._ray = self.pool.ray
        # The second thread answers for the heartbeat while the first works.
        self._actor_class = self._ray.remote(max_concurrency=2)(Actor)
        self._slots: dict[Seat, _Slot] = {}
        self._again: list[_Attempt] = []
        self._failed_starts = Counter[str]()
        self._polled = self._last_had_worker = time.monotonic()

    def run(self, queue: Queue) -> Iterator[tuple[Any, Any]]:
        """Yield each job with its outcome, or with `Lost`, as they finish."""
        while queue.waiting() or self._again or any(slot.attempt for slot in self._slots.values()):
            is_starved = self._hand_out(queue)
            self._start_workers(queue.waiting() + len(self._again))
            for slot, outcome in self._events(BRIEF_SECONDS if is_starved else POLL_SECONDS):
                attempt, slot.attempt, slot.awaited = slot.attempt, None, None
                if isinstance(outcome, Lost | MachineError):
                    outcome = self._replace(slot, attempt, outcome)
                    yield from [(attempt.job, outcome)] if attempt and outcome else []
                elif attempt:
                    yield attempt.job, outcome
                else:
                    slot.has_started, self._failed_starts[slot.seat.node] = True, 0

    def _hand_out(self, queue: Queue) -> bool:
        """Whether a worker is idle though jobs are on their way."""
        unwanted: set[bool] = set()
        for slot in self._slots.values():
            device = slot.seat.device
            if slot.awaited or device.is_gpu in unwanted:
                continue
            if attempt := next((each for each in self._again if self._suits(each, device)), None):
                self._again.remove(attempt)
            elif (job := queue.take(device)) is not None:
                attempt = _Attempt(job, device)
            else:
                unwanted.add(device.is_gpu)
                continue
            if (needs := self.needs(attempt.job)) not in slot.prepared:
                slot.prepared.add(needs)
                slot.preparing = slot.actor.prepare.remote(attempt.job)
            slot.attempt, slot.awaited = attempt, slot.actor.run.remote(attempt.job, slot.preparing)
            slot.last_progress = slot.last_pulse = time.monotonic()
        return bool(unwanted and queue.waiting())

    def _suits(self, attempt: _Attempt, device: Device) -> bool:
        return device.is_gpu or not attempt.device.is_gpu or not any(seat.device.is_gpu for seat in self.pool.seats())

    def _start_workers(self, jobs: int) -> None:
        """A worker gets a job only once it runs, so none waits for resources that another user holds."""
        seats = self.pool.seats()
        spare = Counter(slot.seat.device.is_gpu for slot in self._slots.values() if not slot.attempt)
        for seat in seats if jobs else ():
            if seat not in self._slots and spare[seat.device.is_gpu] < jobs:
                spare[seat.device.is_gpu] += 1
                report = self.workshop and self.workshop / f"crash-{secrets.token_hex(6)}.txt"
                actor = self._actor_class.options(**self.pool.placement(seat)).remote(
                    self.make_runner, seat.device, self.pool.home, report
                )
                self._slots[seat] = _Slot(seat, actor, report, actor.heartbeat.remote())
        if not seats or any(slot.has_started for slot in self._slots.values()):
            self._last_had_worker = time.monotonic()
        elif time.monotonic() - self._last_had_worker > START_SECONDS:
            raise MachineError(f"No worker started in {START_SECONDS} s. Do other jobs hold all the CPUs or GPUs?")

    def _events(self, timeout: float) -> Iterator[tuple[_Slot, Any]]:
        awaited = {slot.awaited: slot for slot in self._slots.values() if slot.awaited}
        if not awaited:
            time.sleep(timeout)
            return
        finished = self._ray.wait(list(awaited), timeout=timeout)[0]
        if finished and len(awaited) > 2:
            finished = self._ray.wait(list(awaited), num_returns=len(awaited), timeout=0)[0]
        for slot in map(awaited.pop, finished):
            if self._slots.get(slot.seat) is slot:
                yield slot, self._collect(slot)
        if time.monotonic() - self._polled >= POLL_SECONDS:
            self._polled = time.monotonic()
            for slot in awaited.values():
                if self._slots.get(slot.seat) is slot and slot.attempt and self._has_stalled(slot):
                    reason = f"it made no progress for {self.stall_seconds:g} s (run.stall_seconds)"
                    yield slot, Lost(reason, may_be_own_fault=slot.preparing is None)

    def _collect(self, slot: _Slot) -> Any:
        errors = self._ray.exceptions
        try:
            outcome = self._ray.get(slot.awaited)
        except errors.OutOfMemoryError:
            return Lost("the machine ran out of memory. Lower run.workers", False)
        except errors.RayTaskError as error:
            if isinstance(error.cause, errors.RayActorError):
                return Lost("its worker died while it loaded the stages", False)
            return MachineError(f"A worker failed, through no fault of a sample:\n{error.traceback_str}")
        except errors.RayError:
            report = (
                slot.crash_report.read_text(errors="replace")
                if slot.crash_report and slot.crash_report.exists()
                else ""
            )
            if report:
                return Lost(f"its worker crashed ({report.splitlines()[0].rpartition(': ')[2]})", True, report)
            return Lost("its worker was killed, perhaps for lack of memory", False)
        if isinstance(outcome, UserError) and not isinstance(outcome, MachineError):
            raise outcome
        slot.preparing = None
        return outcome

    def _replace(self, slot: _Slot, attempt: _Attempt | None, loss: Lost | MachineError) -> Lost | None:
        """Remove the worker, and its node if that is at fault. The result is for a job that is given up."""
        node = slot.seat.node
        self._remove(slot)
        self._failed_starts[node] += not slot.has_started
        if isinstance(loss, MachineError):
            self._retire(node, str(loss))
        elif not self.pool.is_sound(node):
            self._retire(node, "Ray lost touch with it. Finished work is safe.")
        elif self._failed_starts[node] >= MAX_FAILED_STARTS:
            self._retire(node, "Workers die as they start. Check the memory and the installation.")
        elif attempt:
            attempt.losses.append(loss)
            faults = sum(each.may_be_own_fault for each in attempt.losses)
            if faults == MAX_FAULTS or len(attempt.losses) - faults == MAX_KILLS:
                return loss
        self._again += [attempt] if attempt else []
        return None

    def _retire(self, node: str, reason: str) -> None:
        self.pool.retire(node, reason)
        for slot in [slot for slot in self._slots.values() if slot.seat.node == node]:
            self._remove(slot)
            self._again += [slot.attempt] if slot.attempt else []

    def _remove(self, slot: _Slot) -> None:
        self._ray.kill(self._slots.pop(slot.seat).actor)

    def _has_stalled(self, slot: _Slot) -> bool:
        """A worker that hangs in native code may not answer at all, so never wait for the answer."""
        now = time.monotonic()
        if slot.pulse and self._ray.wait([slot.pulse], timeout=0)[0]:
            try:
                heartbeat = self._ray.get(slot.pulse)
            except self._ray.exceptions.RayError:
                heartbeat = slot.heartbeat
            slot.last_progress = now if heartbeat != slot.heartbeat else slot.last_progress
            slot.pulse, slot.heartbeat = None, heartbeat
        if not slot.pulse and now - slot.last_pulse > self.stall_seconds / PULSES_BEFORE_STALL:
            slot.pulse, slot.last_pulse = slot.actor.heartbeat.remote(), now
        if slot.preparing and self._ray.wait([slot.preparing], timeout=0)[0]:
            slot.preparing, slot.last_progress = None, now
        # Loading torch from a cold disk takes a while.
        allowed = max(self.stall_seconds, START_SECONDS) if slot.preparing else self.stall_seconds
        return now - slot.last_progress > allowed
