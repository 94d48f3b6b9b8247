"""Doing jobs: setting operators up, reading a job's source, and driving it through the stages."""

import time
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from reelmill.errors import AbsentError, DamagedStreamError, SampleError, SourceChangedError, UserError
from reelmill.executors.gpus import blaming_a_broken_gpu
from reelmill.extraction.jobs import Job, JobResult, ResolvedStage
from reelmill.extraction.segments import find_segmentation, first_rows, guessed_rows
from reelmill.extraction.shared_batches import SharedBatches
from reelmill.extraction.stage_runner import JobContext, StageRunner
from reelmill.operators import Compute, Device, KeyedSource, Operator, Read, Source, Transform
from reelmill.sources.items import Item
from reelmill.storage.remote import is_remote
from reelmill.store.failures import Failure
from reelmill.store.layout import Store
from reelmill.store.segment_files import SegmentFiles
from reelmill.store.stream import Stream
from reelmill.store.stream_file import open_stream
from reelmill.streams import Facts, Rows
from reelmill.utils.ahead import read_ahead
from reelmill.utils.files import Stamp
from reelmill.utils.tuning import keep_freed_memory

START_UP = "(start-up)"
JOINING = "(joining)"
BLOCKS_AHEAD = 8
# A longer sample fills half of a batch by itself, and several of them would take much memory.
MAX_SHARING_ROWS = 128


class Worker:
    """Lives as long as its process, and sets each operator up once."""

    def __init__(
        self,
        stages: dict[str, ResolvedStage],
        store: Store,
        device: Device,
        segment_rows: int | None = None,
        output: Store | None = None,
    ) -> None:
        """With `segment_rows`, a long job is handed back to be cut up. Results go to `output`, or to `store`."""
        keep_freed_memory()
        self._stages = stages
        self._store = store
        self._device = device
        self._output = output or store
        self._segment_rows = segment_rows
        # Rises whenever anything gets done. A supervisor watches it.
        self.heartbeat = 0
        self._functions: dict[str, Read | Compute] = {}
        self._batches = SharedBatches()
        # Seconds that the next result will report. Of several threads, only one can pop them.
        self._unreported: dict[str, float] = {}

    def prepare(self, job: Job) -> None:
        if job.is_join:
            return
        for name in job.stages:
            stage = self._stages[name]
            if name not in self._functions and isinstance(stage.operator, Source | Transform):
                started = time.perf_counter()
                with blaming_a_broken_gpu(self._device):
                    self._functions[name] = self._set_up(stage.operator, stage.weights)
                self._unreported[START_UP] = self._unreported.pop(START_UP, 0) + time.perf_counter() - started

    def _set_up(self, operator: Source | Transform, weights: dict[str, Path]) -> Read | Compute:
        if isinstance(operator, Transform) and self._mixes_samples(operator):
            return self._batches.sharing(operator.setup(self._device, weights), operator.batch_size(self._device))
        return operator.setup(self._device, weights)

    def _mixes_samples(self, operator: Operator) -> bool:
        """A CPU gains nothing, and its results would no longer be the same bit for bit in every run."""
        is_sequential = isinstance(operator, Transform) and operator.is_sequential
        return self._device.is_gpu and operator.mixes_samples and not is_sequential

    def may_share_batches(self, job: Job) -> bool:
        """Whether other threads may compute other such jobs at the same time."""
        if job.segments or job.is_join or not job.stages:
            return False
        if not all(self._mixes_samples(self._stages[name].operator) for name in job.stages):
            return False
        roots = [self._stages[name] for name in job.roots(self._stages)]
        with suppress(SampleError, UserError, OSError):
            return all(0 < guessed_rows(job, root, self._store) <= MAX_SHARING_ROWS for root in roots)
        return False

    def run(self, job: Job, limit_seconds: float = np.inf, reads: Mapping[str, Read] | None = None) -> JobResult:
        """A sample's faults come back in the result. Those that no sample is to blame for are raised.

        `reads` take the place of some sources' own.
        """
        return self.compute(self.lacking(job), limit_seconds, reads)

    def lacking(self, job: Job) -> Job:
        """Another run, or an earlier attempt, may have done some of it since the plan was made."""
        if job.segments or job.is_join:
            return job
        return job.only([name for name in job.stored(self._stages) if not self._is_loose(job, name)], self._stages)

    def compute(self, job: Job, limit_seconds: float = np.inf, reads: Mapping[str, Read] | None = None) -> JobResult:
        self.prepare(job)
        result = JobResult()
        if start_up_seconds := self._unreported.pop(START_UP, 0):
            result.costs.seconds[START_UP] = start_up_seconds
        if job.is_join:
            self._join(job, result)
            return result
        if not job.segments:
            # Whatever is wrong with the file will be met again, and recorded, when it is read.
            with suppress(SampleError, UserError, OSError):
                if self._segment_rows:
                    result.segmentation = find_segmentation(job, self._stages, self._store, self._segment_rows)
        if not result.segmentation:
            for root in job.roots(self._stages):
                self._drive(job, root, result, limit_seconds, (reads or {}).get(root))
            # A bucket would charge a request for each look, so there `gc` does this.
            if not job.segments and not is_remote(self._store.root):
                self._remove_spare_segments(job)
        return result

    def _remove_spare_segments(self, job: Job) -> None:
        """A stopped run may have split a file that this one has computed whole."""
        for name in job.stored(self._stages):
            key = self._stages[name].key
            if self._store.segments_folder(key, job.item.content).exists() and self._is_loose(job, name):
                SegmentFiles(self._store, key, job.item.content).remove()

    def _is_loose(self, job: Job, name: str) -> bool:
        """Packs are left out, because their indexes would cost every worker memory."""
        return self._store.stream(self._stages[name].key, job.item.content).is_file()

    def _is_done(self, job: Job, name: str) -> bool:
        return self._store.is_done(self._stages[name].key, job.item.content)

    def _drive(self, job: Job, root: str, result: JobResult, limit_seconds: float, read: Read | None) -> None:
        facts: Facts = {"name": job.item.name, "content": job.item.content}
        firsts = first_rows(job, self._stages)
        is_source = root in job.stages
        confirm = partial(_check_unchanged, job.item) if is_source else lambda: None
        context = JobContext(
            job,
            self._stages,
            self._functions,
            partial(self._open_stored, job.item),
            self._device,
            self._output,
            result,
            facts,
            self._beat,
            confirm,
            firsts,
        )
        if is_source:
            blocks = self._read_source(root, read or cast(Read, self._functions[root]), job.item, facts, firsts[root])
        else:
            blocks = self._read_stored(root, job.item, facts, firsts[root])
        has_idle_core = self._device.is_gpu or self._device.threads > 1
        with (
            closing(StageRunner(context, root)) as runner,
            closing(blocks),
            closing(read_ahead(blocks, BLOCKS_AHEAD) if has_idle_core else blocks) as arriving,
        ):
            runner.drive(arriving, limit_seconds)

    def _join(self, job: Job, result: JobResult) -> None:
        started = time.perf_counter()
        for stage in (self._stages[name] for name in job.stored(self._stages)):
            parts = SegmentFiles(self._store, stage.key, job.item.content)
            problem = "some of its segments are missing"
            if parts.hold(0, None) and not self._is_done(job, stage.name):
                try:
                    parts.join(stage.recipe, stage.encoding, self._beat)
                except (UserError, FileNotFoundError) as error:
                    # Another run may have joined the parts, and removed them.
                    if not isinstance(error, DamagedStreamError) and not self._is_done(job, stage.name):
                        raise
                    problem = "one of its segments was damaged in the store"
                    parts.remove()
            if self._is_done(job, stage.name):
                parts.remove()
            else:
                result.failures[stage.name] = Failure(f"{stage.name}: {problem}. Run again", is_lasting=False)
        result.costs.seconds[JOINING] += time.perf_counter() - started

    def _beat(self) -> None:
        self.heartbeat += 1

    def _open_stored(self, item: Item, name: str) -> Stream:
        place = self._stages[name].key, item.content
        store = self._output if self._output is not self._store and self._output.is_done(*place) else self._store
        if not store.has_stream(*place) and (absence := store.read_absence(*place)):
            raise AbsentError(absence["reason"])
        return open_stream(store.stream(*place))

    def _read_stored(self, name: str, item: Item, facts: Facts, first_row: int) -> Generator[Rows, None, None]:
        stream = self._open_stored(item, name)
        facts.update(stream.provenance["source"])
        yield from stream[first_row:].blocks()

    def _read_source(
        self, name: str, read: Read, item: Item, facts: Facts, first_row: int
    ) -> Generator[Rows, None, None]:
        source = self._stages[name].operator
        assert isinstance(source, Source)
        assert item.path
        if first_row and (skipping := source.starting_at(first_row, self._device)):
            read = skipping
            first_row = 0
        if item.content in self._stages[name].durations:
            facts["duration_seconds"] = self._stages[name].durations[item.content]
        try:
            # It could not be copied out of its archive.
            if item.packed:
                raise SourceChangedError
            if item.path.is_dir() and not source.reads_image_folders:
                raise AbsentError("it is a folder of images")
            if isinstance(source, KeyedSource) and item.member:
                blocks = source.read_member(item.path, item.member, facts)
            else:
                blocks = read(item.path, facts)
            for rows in blocks:
                self._beat()
                if first_row < len(rows):
                    yield rows[first_row:]
                first_row = max(0, first_row - len(rows))
        except (SampleError, AbsentError):
            _check_unchanged(item)
            raise
        _check_unchanged(item)


def _check_unchanged(item: Item) -> None:
    with suppress(FileNotFoundError):
        if item.path and Stamp.of(item.path)[:2] == item.stamp[:2]:
            return
    raise SourceChangedError
