"""Which job comes next.

A file may take several: its segments and then their join, a side input and then the stage that reads it, or the work
for a CPU and then that for a GPU.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from reelmill.extraction.jobs import Job, JobResult, ResolvedStage
from reelmill.extraction.segments import ranges_of
from reelmill.extraction.staging import Stager
from reelmill.operators import Device


@dataclass
class FileState:
    """All the work on one file."""

    job: Job
    # The stored stages that no job has begun.
    left: list[str]
    result: JobResult = field(default_factory=JobResult)
    unfinished_jobs: int = 0
    join: Job | None = None


class Schedule:
    def __init__(
        self,
        jobs: list[Job],
        stager: Stager,
        stages: dict[str, ResolvedStage],
        segment_rows: int,
        devices: Callable[[], Sequence[Device]],
        total_bytes: int,
    ) -> None:
        """`jobs` can start at once, and the stager has the others. `devices` gives each worker's, as of now."""
        self._fresh = deque(jobs)
        self._stager = stager
        self._stages = stages
        self._segment_rows = segment_rows
        self._devices = devices
        self._unfinished_bytes = total_bytes
        self._for_anyone = deque[Job]()
        self._for_gpus = deque[Job]()
        self._files: dict[Job, FileState] = {}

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
            self._begin_next(FileState(job, job.stored(self._stages)))

    def is_for_gpus(self, job: Job) -> bool:
        return self._has_network(job) and self._is_mixed()

    def finish(self, job: Job, result: JobResult) -> FileState | None:
        """The file's state, if this was its last job."""
        file = self._files.pop(job)
        file.result.add(result)
        file.unfinished_jobs -= 1
        if segmentation := result.segmentation:
            file.left += [name for name in job.stored(self._stages) if name not in segmentation.stages]
            long = job.only(segmentation.stages, self._stages)
            file.join = replace(long, is_join=True)
            # Only a file that would keep the others waiting is shared out.
            share = (job.item.stamp.size_bytes + 1) / (self._unfinished_bytes + 1)
            for segments in ranges_of(segmentation, round(share * len(self._devices())), self._segment_rows):
                self._add(file, replace(long, segments=segments))
        if not file.unfinished_jobs:
            self._begin_next(file)
        if file.unfinished_jobs:
            return None
        self._unfinished_bytes -= job.item.stamp.size_bytes
        self._stager.release(file.job)
        return file

    def _begin_next(self, file: FileState) -> None:
        stages = self._stages
        failures = file.result.failures
        join = file.join
        file.join = None
        if join and (whole := [name for name in join.stored(stages) if name not in failures]):
            self._add(file, join.only(whole, stages))
            return
        for name in file.left:
            for earlier in (*file.job.chain(name, stages), *file.job.side_inputs(name, stages)):
                if earlier in failures:
                    failures.setdefault(name, failures[earlier])
        left = [name for name in file.left if name not in failures]
        now = file.job.ready(left, stages)
        light = [name for name in now if not self._needs_network(file.job, name)]
        if light and light != now and self._is_mixed():
            now = light
        file.left = [name for name in left if name not in now]
        if now:
            self._add(file, file.job.only(now, stages))

    def _add(self, file: FileState, job: Job) -> None:
        self._files[job] = file
        file.unfinished_jobs += 1
        (self._for_gpus if self._has_network(job) else self._for_anyone).append(job)

    def _has_network(self, job: Job) -> bool:
        return not job.is_join and any(self._stages[name].weights for name in job.stages)

    def _needs_network(self, job: Job, name: str) -> bool:
        return any(self._stages[each].weights for each in job.chain(name, self._stages) if each in job.stages)

    def _is_mixed(self) -> bool:
        return len({device.is_gpu for device in self._devices()}) > 1
