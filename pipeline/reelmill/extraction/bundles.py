"""Handing a worker several small jobs at once, so that it can fetch ahead, share batches, and wait less."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from reelmill.extraction.jobs import Job
from reelmill.extraction.schedule import Schedule
from reelmill.operators import Device

MAX_JOBS = 16
MAX_BYTES = 32 * 10**6
# So many bundles must be left for each worker. A delay to hide, or a GPU to fill, is worth a less even end.
FEW_ROUNDS = 2
MANY_ROUNDS = 64


@dataclass(frozen=True, eq=False)
class Bundle:
    jobs: tuple[Job, ...]

    def needs(self) -> Hashable:
        return frozenset((job.stages, job.is_join) for job in self.jobs)

    def has_several(self) -> bool:
        return len(self.jobs) > 1


class Bundler:
    def __init__(self, schedule: Schedule, workers: Callable[[], int], is_remote: bool) -> None:
        self._schedule = schedule
        self._workers = workers
        self._is_remote = is_remote
        self._suspects = deque[Job]()

    def waiting(self) -> int:
        return self._schedule.waiting() + len(self._suspects)

    def take(self, device: Device) -> Bundle | None:
        if self._suspects and (device.is_gpu or not self._schedule.is_for_gpus(self._suspects[0])):
            return Bundle((self._suspects.popleft(),))
        rounds = FEW_ROUNDS if self._is_remote or device.is_gpu else MANY_ROUNDS
        most_jobs = min(MAX_JOBS, max(1, self._schedule.waiting() // (rounds * max(1, self._workers()))))
        jobs: list[Job] = []
        size_bytes = 0
        while len(jobs) < most_jobs and size_bytes < MAX_BYTES and (job := self._schedule.take(device)):
            jobs.append(job)
            size_bytes += MAX_BYTES if job.segments else job.item.stamp.size_bytes
        return Bundle(tuple(jobs)) if jobs else None

    def take_apart(self, bundle: Bundle) -> None:
        """After it has taken a worker down. Only a job that does so alone can be blamed."""
        self._suspects.extend(bundle.jobs)
