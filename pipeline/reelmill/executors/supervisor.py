"""Keeping Ray actors busy, one job each, and replacing those that die or stall."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from reelmill.errors import MachineError
from reelmill.executors.actor import Actor, Runner, crash_report_at
from reelmill.executors.pools import Pool, WorkerSpec
from reelmill.executors.queues import Queue
from reelmill.executors.worker_handle import START_SECONDS, JobState, Lost, WorkerHandle
from reelmill.operators import Device

POLL_SECONDS = 0.5
BRIEF_SECONDS = 0.02
# How often a job may crash or stall, and how often its worker may be killed from outside.
MAX_FAULTS = 2
MAX_KILLS = 3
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
    # Where workers leave their crash reports. Without a folder that all can see, each uses one on its node.
    temp_folder: Path | None = None
    # Whether a result is a failure that the machine may have caused.
    is_suspect: Callable[[Any], bool] = lambda _: False
    # Whether a job is handed back at its first loss, to be tried again in another form.
    is_handed_back: Callable[[Any], bool] = lambda _: False

    def __post_init__(self) -> None:
        self._ray = self.pool.ray
        # The second thread answers for the heartbeat while the first works.
        self._actor_class = self._ray.remote(max_concurrency=2)(Actor)
        self._workers: dict[WorkerSpec, WorkerHandle] = {}
        self._again: list[JobState] = []
        self._failed_starts = Counter[str]()
        # By node: its failures in a row, and how many successes there had been anywhere before the first.
        self._streaks: dict[str, tuple[int, int]] = {}
        self._successes = 0
        self._polled = time.monotonic()

    def run(self, queue: Queue) -> Iterator[tuple[Any, Any]]:
        """Yield each job with its result, or with `Lost`, as they finish."""
        while queue.waiting() or self._again or any(worker.state for worker in self._workers.values()):
            is_starved = self._hand_out(queue)
            self._start_workers(queue.waiting() + len(self._again))
            for worker, result in self._events(BRIEF_SECONDS if is_starved else POLL_SECONDS):
                state = worker.state
                worker.state = None
                worker.awaited = None
                worker.last_progress = time.monotonic()
                if isinstance(result, Lost | MachineError):
                    result = self._replace(worker, state, result)
                    yield from [(state.job, result)] if state and result else []
                elif state:
                    self._tally(worker.spec.node, self.is_suspect(result))
                    yield state.job, result
                else:
                    worker.has_started = True
                    self._failed_starts[worker.spec.node] = 0

    def _hand_out(self, queue: Queue) -> bool:
        """Whether a worker is idle though jobs are on their way."""
        unwanted: set[bool] = set()
        for worker in self._workers.values():
            device = worker.spec.device
            if worker.awaited or (device.is_gpu in unwanted and not self._again):
                continue
            if state := next((each for each in self._again if self._suits(each, worker.spec)), None):
                self._again.remove(state)
            elif (job := queue.take(device)) is not None:
                state = JobState(job, device)
            else:
                unwanted.add(device.is_gpu)
                continue
            worker.begin(state, self.needs(state.job))
        return bool(unwanted and queue.waiting())

    def _suits(self, state: JobState, spec: WorkerSpec) -> bool:
        """A second try belongs on another node, and a GPU's job on a GPU, where there are such."""
        able = [each for each in self.pool.specs() if each.device.is_gpu >= state.device.is_gpu]
        if able and spec.device.is_gpu < state.device.is_gpu:
            return False
        is_patient = time.monotonic() - state.since < START_SECONDS
        return not (spec.node == state.node and is_patient and any(each.node != spec.node for each in able))

    def _start_workers(self, jobs: int) -> None:
        """A worker gets a job only once it runs, so none waits for resources that another user holds."""
        specs = self.pool.specs()
        recently = time.monotonic() - PATIENCE_SECONDS
        spare = Counter(
            s.spec.device.is_gpu for s in self._workers.values() if not s.state and s.last_progress > recently
        )
        for spec in specs if jobs else ():
            if spec not in self._workers and spare[spec.device.is_gpu] < jobs:
                spare[spec.device.is_gpu] += 1
                report = (self.temp_folder or Path()) / f"crash-{secrets.token_hex(6)}.txt"
                actor = self._actor_class.options(**self.pool.placement(spec)).remote(
                    self.make_runner, spec.device, self.pool.home, report
                )
                read_report = partial(self.pool.ask, spec.node, partial(crash_report_at, report))
                self._workers[spec] = WorkerHandle(self._ray, spec, actor, read_report, actor.heartbeat.remote())

    def _events(self, timeout: float) -> Iterator[tuple[WorkerHandle, Any]]:
        awaited = {worker.awaited: worker for worker in self._workers.values() if worker.awaited}
        if not awaited:
            time.sleep(timeout)
            return
        finished = self._ray.wait(list(awaited), timeout=timeout)[0]
        if finished and len(awaited) > 2:
            finished = self._ray.wait(list(awaited), num_returns=len(awaited), timeout=0)[0]
        for worker in map(awaited.pop, finished):
            if self._workers.get(worker.spec) is worker:
                yield worker, worker.collect()
        if time.monotonic() - self._polled >= POLL_SECONDS:
            # Time in which this process was suspended says nothing of the workers.
            away_seconds = max(0, time.monotonic() - self._polled - 4 * POLL_SECONDS)
            self._polled = time.monotonic()
            for worker in self._workers.values():
                worker.last_progress = min(worker.last_progress + away_seconds, self._polled)
            for worker in awaited.values():
                if self._workers.get(worker.spec) is worker and not worker.has_started:
                    self._check_start(worker)
                if self._workers.get(worker.spec) is worker and worker.state and worker.has_stalled(self.stall_seconds):
                    reason = f"it made no progress for {self.stall_seconds:g} s (run.stall_seconds)"
                    yield worker, Lost(reason, may_be_own_fault=worker.preparing is None)

    def _replace(self, worker: WorkerHandle, state: JobState | None, loss: Lost | MachineError) -> Lost | None:
        """Remove the worker, and its node if that is at fault. The result is for a job that is given up."""
        node = worker.spec.node
        self._remove(worker)
        self._failed_starts[node] += not worker.has_started
        if isinstance(loss, MachineError):
            # On a second node, it is not the nodes' fault.
            if state and state.has_met_bad_machine:
                raise loss
            self._retire(node, str(loss))
            if state:
                state.has_met_bad_machine = True
        elif not self.pool.is_sound(node):
            self._retire(node, "Ray lost touch with it. Finished work is safe.")
        elif self._failed_starts[node] >= MAX_FAILED_STARTS:
            self._retire(node, "Workers die as they start. Check the memory and the installation.")
        elif state:
            self._tally(node, has_failed=True)
            state.losses.append(loss)
            state.node = node
            state.since = time.monotonic()
            faults = sum(each.may_be_own_fault for each in state.losses)
            if faults == MAX_FAULTS or len(state.losses) - faults == MAX_KILLS or self.is_handed_back(state.job):
                return loss
        self._again += [state] if state else []
        return None

    def _tally(self, node: str, has_failed: bool) -> None:
        """A node that fails job after job would drain the queue. It is at fault if others succeed meanwhile."""
        failures, successes = self._streaks.pop(node, (0, self._successes))
        self._successes += not has_failed
        if has_failed and failures + 1 >= MAX_FAILURES_IN_A_ROW and self._successes > successes:
            self._retire(node, f"It failed {failures + 1} jobs in a row, while other nodes did theirs.")
        elif has_failed:
            self._streaks[node] = failures + 1, successes

    def _check_start(self, worker: WorkerHandle) -> None:
        node = worker.spec.node
        is_late = time.monotonic() - worker.last_progress > START_SECONDS
        if is_late and not any(other.has_started for other in self._workers.values() if other.spec.node == node):
            self._retire(node, f"No worker started in {START_SECONDS} s. Do other jobs hold its CPUs or GPUs?")

    def _retire(self, node: str, reason: str) -> None:
        self.pool.retire(node, reason)
        for worker in [worker for worker in self._workers.values() if worker.spec.node == node]:
            self._remove(worker)
            self._again += [worker.state] if worker.state else []

    def _remove(self, worker: WorkerHandle) -> None:
        self._ray.kill(self._workers.pop(worker.spec).actor)
