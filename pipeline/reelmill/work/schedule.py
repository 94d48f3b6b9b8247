"""Which job comes next. One file may take several: pieces and their join, or a CPU's part and then a GPU's."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from reelmill.jobs import Job, Outcome, Step
from reelmill.operators import Device
from reelmill.work.segments import pieces_of
from reelmill.work.staging import Stager


@dataclass
class Task:
    """All the work on one file."""

    job: Job
    # The stored stages that no job has begun.
    left: list[str]
    outcome: Outcome = field(default_factory=Outcome)
    unfinished_jobs: int = 0
    join: Job | None = None


class Schedule:
    def __init__(
        self,
        jobs: list[Job],
        stager: Stager,
        steps: dict[str, Step],
        segment_rows: int,
        devices: Callable[[], Sequence[Device]],
        total_bytes: int,
    ) -> None:
        """`jobs` can start at once, and the stager has the others. `devices` gives each worker's, as of now."""
        self._fresh, self._stager, self._steps = deque(jobs), stager, steps
        self._segment_rows, self._devices, self._unfinished_bytes = segment_rows, devices, total_bytes
        self._for_anyone, self._for_gpus = deque[Job](), deque[Job]()
        self._tasks: dict[Job, Task] = {}

    def waiting(self) -> int:
        return len(self._fresh) + self._stager.left + len(self._for_anyone) + len(self._for_gpus)

    def take(self, device: Device) -> Job | None:
        while True:
            if self._for_gpus and (device.is_gpu or not self._is_mixed()):
                return self._for_gpus.popleft()
            if self._for_anyone:
                return self._for_anyone.popleft()
            if not (job := self._stager.take() or (self._fresh.popleft() if self._fresh else None)):
                self._stager.serve(len(self._devices()))
                return None
            self._begin_next(Task(job, job.stored(self._steps)))

    def finish(self, job: Job, outcome: Outcome) -> Task | None:
        """The file's task, if this was its last job."""
        task = self._tasks.pop(job)
        task.outcome.add(outcome)
        task.unfinished_jobs -= 1
        if split := outcome.split:
            task.left += [name for name in job.stored(self._steps) if name not in split.stages]
            long = job.only(split.stages, self._steps)
            task.join = replace(long, is_join=True)
            # Only a file that would keep the others waiting is shared out.
            share = (job.item.stamp.size_bytes + 1) / (self._unfinished_bytes + 1)
            for piece in pieces_of(split, round(share * len(self._devices())), self._segment_rows):
                self._add(task, replace(long, piece=piece))
        if not task.unfinished_jobs:
            self._begin_next(task)
        if task.unfinished_jobs:
            return None
        self._unfinished_bytes -= job.item.stamp.size_bytes
        self._stager.release(task.job)
        return task

    def _begin_next(self, task: Task) -> None:
        steps, failures = self._steps, task.outcome.failures
        join, task.join = task.join, None
        if join and (whole := [name for name in join.stored(steps) if name not in failures]):
            self._add(task, join.only(whole, steps))
            return
        for name in task.left:
            if failed := next((each for each in task.job.chain(name, steps) if each in failures), None):
                failures[name] = failures[failed]
        left = [name for name in task.left if name not in failures]
        light = [name for name in left if not self._needs_network(task.job, name)]
        now = light if light and light != left and self._is_mixed() else left
        task.left = [name for name in left if name not in now]
        if now:
            self._add(task, task.job.only(now, steps))

    def _add(self, task: Task, job: Job) -> None:
        self._tasks[job] = task
        task.unfinished_jobs += 1
        has_network = not job.is_join and any(self._steps[name].weights for name in job.stages)
        (self._for_gpus if has_network else self._for_anyone).append(job)

    def _needs_network(self, job: Job, name: str) -> bool:
        return any(self._steps[each].weights for each in job.chain(name, self._steps) if each in job.stages)

    def _is_mixed(self) -> bool:
        return len({device.is_gpu for device in self._devices()}) > 1
