"""Doing jobs: setting operators up, reading a job's source, and driving it through the stages."""

import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from reelmill.errors import AbsentError, DamagedStreamError, SampleError, SourceChangedError, UserError
from reelmill.executors.gpus import blaming_a_broken_gpu
from reelmill.files import Stamp
from reelmill.jobs import Job, Outcome, Step
from reelmill.operators import Device, KeyedSource, Source, Transform
from reelmill.sources.catalog import Item
from reelmill.store.failures import Failure
from reelmill.store.layout import Store
from reelmill.store.parts import Parts
from reelmill.store.stream_file import open_stream
from reelmill.streams import Facts, Rows
from reelmill.work.nodes import Node, Pass
from reelmill.work.segments import find_split, first_rows

START_UP = "(start-up)"
JOINING = "(joining)"


class Worker:
    """Lives as long as its process, and sets each operator up once."""

    def __init__(
        self,
        steps: dict[str, Step],
        store: Store,
        device: Device,
        segment_rows: int | None = None,
        output: Store | None = None,
    ) -> None:
        """With `segment_rows`, a long job is handed back to be split. Results go to `output`, or else to `store`."""
        self._steps, self._store, self._device, self._output = steps, store, device, output or store
        self._segment_rows = segment_rows
        # Rises whenever anything gets done. A supervisor watches it.
        self.heartbeat = 0
        self._functions: dict[str, Any] = {}
        self._next_outcome = Outcome()

    def prepare(self, job: Job) -> None:
        for name, step in ((name, self._steps[name]) for name in job.stages if name not in self._functions):
            if isinstance(step.operator, Source | Transform) and not job.is_join:
                started = time.perf_counter()
                with blaming_a_broken_gpu(self._device):
                    self._functions[name] = step.operator.setup(self._device, step.weights)
                self._next_outcome.costs.seconds[START_UP] += time.perf_counter() - started

    def run(self, job: Job, limit_seconds: float = np.inf) -> Outcome:
        """A sample's faults come back in the outcome. Those that no sample is to blame for are raised."""
        self.prepare(job)
        outcome, self._next_outcome = self._next_outcome, Outcome()
        if job.is_join:
            self._join(job, outcome)
            return outcome
        if not job.piece:
            # Another run, or an earlier attempt, may have done some of it since the plan was made.
            job = job.only([name for name in job.stored(self._steps) if not self._is_loose(job, name)], self._steps)
            # Whatever is wrong with the file will be met again, and recorded, when it is read.
            with suppress(SampleError, UserError, OSError):
                outcome.split = (
                    find_split(job, self._steps, self._store, self._segment_rows) if self._segment_rows else None
                )
        if not outcome.split:
            for root in dict.fromkeys(job.chain(name, self._steps)[-1] for name in job.stages):
                self._drive(job, root, outcome, limit_seconds)
        return outcome

    def _is_loose(self, job: Job, name: str) -> bool:
        """Packs are left out, because their indexes would cost every worker memory."""
        return self._store.stream(self._steps[name].key, job.item.content).exists()

    def _is_done(self, job: Job, name: str) -> bool:
        return self._store.is_done(self._steps[name].key, job.item.content)

    def _drive(self, job: Job, root: str, outcome: Outcome, limit_seconds: float) -> None:
        facts: Facts = {"name": job.item.name, "content": job.item.content}
        firsts, is_source = first_rows(job, self._steps), root in job.stages
        confirm = partial(_check_unchanged, job.item) if is_source else lambda: None
        shared = Pass(
            job, self._steps, self._functions, self._device, self._output, outcome, facts, self._beat, confirm, firsts
        )
        blocks = (self._read_source if is_source else self._read_stored)(root, job.item, facts, firsts[root])
        with (
            closing(Node(shared, root)) as node,
            closing(blocks),
            closing(_read_ahead(blocks) if self._device.is_gpu else blocks) as arriving,
        ):
            node.drive(arriving, limit_seconds)

    def _join(self, job: Job, outcome: Outcome) -> None:
        started = time.perf_counter()
        for step in (self._steps[name] for name in job.stored(self._steps)):
            parts, problem = Parts(self._store, step.key, job.item.content), "some of its segments are missing"
            if parts.hold(0, None) and not self._is_done(job, step.name):
                try:
                    parts.join(step.recipe, step.encoding, self._beat)
                except (UserError, FileNotFoundError) as error:
                    # Another run may have joined the parts, and removed them.
                    if not isinstance(error, DamagedStreamError) and not self._is_done(job, step.name):
                        raise
                    problem = "one of its segments was damaged in the store"
                    parts.remove()
            if self._is_done(job, step.name):
                parts.remove()
            else:
                outcome.failures[step.name] = Failure(f"{step.name}: {problem}. Run again", is_lasting=False)
        outcome.costs.seconds[JOINING] += time.perf_counter() - started

    def _beat(self) -> None:
        self.heartbeat += 1

    def _read_stored(self, name: str, item: Item, facts: Facts, first_row: int) -> Generator[Rows, None, None]:
        key = self._steps[name].key
        if absence := self._store.read_absence(key, item.content):
            raise AbsentError(absence["reason"])
        stream = open_stream(self._store.stream(key, item.content))
        facts.update(stream.provenance["source"])
        yield from stream[first_row:].blocks()

    def _read_source(self, name: str, item: Item, facts: Facts, first_row: int) -> Generator[Rows, None, None]:
        source = self._steps[name].operator
        assert isinstance(source, Source) and item.path
        try:
            # It could not be copied out of its archive.
            if item.packed:
                raise SourceChangedError
            if item.path.is_dir() and not source.reads_image_folders:
                raise AbsentError("it is a folder of images")
            if isinstance(source, KeyedSource) and item.member:
                blocks = source.read_member(item.path, item.member, facts)
            else:
                blocks = self._functions[name](item.path, facts)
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


def _read_ahead(blocks: Iterator[Rows], depth: int = 8) -> Generator[Rows, None, None]:
    """Decode in another thread while the GPU computes."""
    with ThreadPoolExecutor(1) as pool:
        ahead = [pool.submit(next, blocks, None) for _ in range(depth)]
        while (rows := ahead.pop(0).result()) is not None:
            ahead.append(pool.submit(next, blocks, None))
            yield rows
