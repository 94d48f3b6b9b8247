"""Keeping Ray actors busy, one job each, and replacing those that die or stall."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reelmill.errors import MachineError
from reelmill.executors.actor import Actor, Runner
from reelmill.executors.pools import Pool, Seat
from reelmill.executors.queues import Queue
from reelmill.executors.slots import START_SECONDS, Attempt, Lost, Slot
from reelmill.operators import Device

POLL_SECONDS, BRIEF_SECONDS = 0.5, 0.02
# How often a job may crash or stall, and how often its worker may be killed from outside.
MAX_FAULTS, MAX_KILLS = 2, 3
MAX_FAILED_STARTS = 3
MAX_FAILURES_IN_A_ROW = 8
# How long a job waits for the worker that it should get, before another is started.
PATIENCE_SECONDS = 10


@dataclass
class Supervisor:
    pool: Pool
    make_runner: Callable[[Device], Runner]
    stall_seconds: float
    # Jobs with equal needs are prepared for only once on each worker.
    needs: Callable[[Any], Hashable] = lambda _: None
    # Where workers leave their crash reports.
    workshop: Path | None = None
    # Whether an outcome is a failure that the machine may have caused.
    is_suspect: Callable[[Any], bool] = lambda _: False

    def __post_init__(self) -> None:
        self._ray = self.pool.ray
        # The second thread answers for the heartbeat while the first works.
        self._actor_class = self._ray.remote(max_concurrency=2)(Actor)
        self._slots: dict[Seat, Slot] = {}
        self._again: list[Attempt] = []
        self._failed_starts = Counter[str]()
        # By node: its failures in a row, and how many successes there had been anywhere before the first.
        self._streaks: dict[str, tuple[int, int]] = {}
        self._successes = 0
        self._polled = time.monotonic()

    def run(self, queue: Queue) -> Iterator[tuple[Any, Any]]:
        """Yield each job with its outcome, or with `Lost`, as they finish."""
        while queue.waiting() or self._again or any(slot.attempt for slot in self._slots.values()):
            is_starved = self._hand_out(queue)
            self._start_workers(queue.waiting() + len(self._again))
            for slot, outcome in self._events(BRIEF_SECONDS if is_starved else POLL_SECONDS):
                attempt, slot.attempt, slot.awaited = slot.attempt, None, None
                slot.last_progress = time.monotonic()
                if isinstance(outcome, Lost | MachineError):
                    outcome = self._replace(slot, attempt, outcome)
                    yield from [(attempt.job, outcome)] if attempt and outcome else []
                elif attempt:
                    self._tally(slot.seat.node, self.is_suspect(outcome))
                    yield attempt.job, outcome
                else:
                    slot.has_started, self._failed_starts[slot.seat.node] = True, 0

    def _hand_out(self, queue: Queue) -> bool:
        """Whether a worker is idle though jobs are on their way."""
        unwanted: set[bool] = set()
        for slot in self._slots.values():
            device = slot.seat.device
            if slot.awaited or (device.is_gpu in unwanted and not self._again):
                continue
            if attempt := next((each for each in self._again if self._suits(each, slot.seat)), None):
                self._again.remove(attempt)
            elif (job := queue.take(device)) is not None:
                attempt = Attempt(job, device)
            else:
                unwanted.add(device.is_gpu)
                continue
            slot.begin(attempt, self.needs(attempt.job))
        return bool(unwanted and queue.waiting())

    def _suits(self, attempt: Attempt, seat: Seat) -> bool:
        """A second try belongs on another node, and a GPU's job on a GPU, where there are such."""
        able = [each for each in self.pool.seats() if each.device.is_gpu >= attempt.device.is_gpu]
        if able and seat.device.is_gpu < attempt.device.is_gpu:
            return False
        is_patient = time.monotonic() - attempt.since < START_SECONDS
        return not (seat.node == attempt.node and is_patient and any(each.node != seat.node for each in able))

    def _start_workers(self, jobs: int) -> None:
        """A worker gets a job only once it runs, so none waits for resources that another user holds."""
        seats, recently = self.pool.seats(), time.monotonic() - PATIENCE_SECONDS
        spare = Counter(
            s.seat.device.is_gpu for s in self._slots.values() if not s.attempt and s.last_progress > recently
        )
        for seat in seats if jobs else ():
            if seat not in self._slots and spare[seat.device.is_gpu] < jobs:
                spare[seat.device.is_gpu] += 1
                report = self.workshop and self.workshop / f"crash-{secrets.token_hex(6)}.txt"
                actor = self._actor_class.options(**self.pool.placement(seat)).remote(
                    self.make_runner, seat.device, self.pool.home, report
                )
                self._slots[seat] = Slot(self._ray, seat, actor, report, actor.heartbeat.remote())

    def _events(self, timeout: float) -> Iterator[tuple[Slot, Any]]:
        awaited = {slot.awaited: slot for slot in self._slots.values() if slot.awaited}
        if not awaited:
            time.sleep(timeout)
            return
        finished = self._ray.wait(list(awaited), timeout=timeout)[0]
        if finished and len(awaited) > 2:
            finished = self._ray.wait(list(awaited), num_returns=len(awaited), timeout=0)[0]
        for slot in map(awaited.pop, finished):
            if self._slots.get(slot.seat) is slot:
                yield slot, slot.collect()
        if time.monotonic() - self._polled >= POLL_SECONDS:
            # Time in which this process was suspended says nothing of the workers.
            away_seconds, self._polled = max(0, time.monotonic() - self._polled - 4 * POLL_SECONDS), time.monotonic()
            for slot in self._slots.values():
                slot.last_progress = min(slot.last_progress + away_seconds, self._polled)
            for slot in awaited.values():
                if self._slots.get(slot.seat) is slot and not slot.has_started:
                    self._check_start(slot)
                if self._slots.get(slot.seat) is slot and slot.attempt and slot.has_stalled(self.stall_seconds):
                    reason = f"it made no progress for {self.stall_seconds:g} s (run.stall_seconds)"
                    yield slot, Lost(reason, may_be_own_fault=slot.preparing is None)

    def _replace(self, slot: Slot, attempt: Attempt | None, loss: Lost | MachineError) -> Lost | None:
        """Remove the worker, and its node if that is at fault. The result is for a job that is given up."""
        node = slot.seat.node
        self._remove(slot)
        self._failed_starts[node] += not slot.has_started
        if isinstance(loss, MachineError):
            # On a second node, it is not the nodes' fault.
            if attempt and attempt.has_met_bad_machine:
                raise loss
            self._retire(node, str(loss))
            if attempt:
                attempt.has_met_bad_machine = True
        elif not self.pool.is_sound(node):
            self._retire(node, "Ray lost touch with it. Finished work is safe.")
        elif self._failed_starts[node] >= MAX_FAILED_STARTS:
            self._retire(node, "Workers die as they start. Check the memory and the installation.")
        elif attempt:
            self._tally(node, has_failed=True)
            attempt.losses.append(loss)
            attempt.node, attempt.since = node, time.monotonic()
            faults = sum(each.may_be_own_fault for each in attempt.losses)
            if faults == MAX_FAULTS or len(attempt.losses) - faults == MAX_KILLS:
                return loss
        self._again += [attempt] if attempt else []
        return None

    def _tally(self, node: str, has_failed: bool) -> None:
        """A node that fails job after job would drain the queue. It is at fault if others succeed meanwhile."""
        failures, successes = self._streaks.pop(node, (0, self._successes))
        self._successes += not has_failed
        if has_failed and failures + 1 >= MAX_FAILURES_IN_A_ROW and self._successes > successes:
            self._retire(node, f"It failed {failures + 1} jobs in a row, while other nodes did theirs.")
        elif has_failed:
            self._streaks[node] = failures + 1, successes

    def _check_start(self, slot: Slot) -> None:
        node, is_late = slot.seat.node, time.monotonic() - slot.last_progress > START_SECONDS
        if is_late and not any(other.has_started for other in self._slots.values() if other.seat.node == node):
            self._retire(node, f"No worker started in {START_SECONDS} s. Do other jobs hold its CPUs or GPUs?")

    def _retire(self, node: str, reason: str) -> None:
        self.pool.retire(node, reason)
        for slot in [slot for slot in self._slots.values() if slot.seat.node == node]:
            self._remove(slot)
            self._again += [slot.attempt] if slot.attempt else []

    def _remove(self, slot: Slot) -> None:
        self._ray.kill(self._slots.pop(slot.seat).actor)
