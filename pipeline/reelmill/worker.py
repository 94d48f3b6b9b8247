"""Doing jobs: setting operators up, reading a job's source, and driving it through the stages."""

import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np

from reelmill.errors import AbsentError, SampleError
from reelmill.files import Stamp
from reelmill.jobs import Job, Outcome, Step
from reelmill.nodes import Node, Pass
from reelmill.operators import Device, KeyedSource, Source, Transform
from reelmill.sources.catalog import Item
from reelmill.store.layout import Store
from reelmill.store.stream_file import open_stream
from reelmill.streams import Facts, Rows

START_UP = "(start-up)"


class Worker:
    """Lives as long as its process, and sets each operator up once."""

    def __init__(self, steps: dict[str, Step], store: Store, device: Device, output: Store | None = None) -> None:
        self._steps, self._store, self._device, self._output = steps, store, device, output or store
        # Rises whenever anything gets done. A supervisor watches it.
        self.heartbeat = 0
        self._functions: dict[str, Any] = {}
        self._next_outcome = Outcome()

    def prepare(self, job: Job) -> None:
        for name, step in ((name, self._steps[name]) for name in job.stages if name not in self._functions):
            if isinstance(step.operator, Source | Transform):
                started = time.perf_counter()
                self._functions[name] = step.operator.setup(self._device, step.weights)
                self._next_outcome.costs.seconds[START_UP] += time.perf_counter() - started

    def run(self, job: Job, limit_seconds: float = np.inf) -> Outcome:
        """A sample's faults come back in the outcome. Those that no sample is to blame for are raised."""
        self.prepare(job)
        outcome, self._next_outcome = self._next_outcome, Outcome()
        inputs = (self._steps[name].input or name for name in job.stages)
        for name in dict.fromkeys(name for name in inputs if name not in job.stages or not self._steps[name].input):
            facts: Facts = {"name": job.item.name, "content": job.item.content}
            root = Node(
                Pass(job, self._steps, self._functions, self._device, self._output, outcome, facts, self._beat), name
            )
            blocks = (
                self._read_source(name, job.item, facts)
                if name in job.stages
                else self._read_stored(self._steps[name].key, job.item, facts)
            )
            with (
                closing(root),
                closing(blocks),
                closing(_read_ahead(blocks) if self._device.is_gpu else blocks) as arriving,
            ):
                root.drive(arriving, limit_seconds)
        return outcome

    def _beat(self) -> None:
        self.heartbeat += 1

    def _read_stored(self, key: str, item: Item, facts: Facts) -> Generator[Rows, None, None]:
        if self._store.absence(key, item.content).exists():
            raise AbsentError(self._store.read_absence(key, item.content)["reason"])
        stream = open_stream(self._store.stream(key, item.content))
        facts.update(stream.provenance["source"])
        yield from stream.blocks()

    def _read_source(self, name: str, item: Item, facts: Facts) -> Generator[Rows, None, None]:
        source = self._steps[name].operator
        assert isinstance(source, Source) and item.path
        try:
            if item.path.is_dir() and not source.reads_image_folders:
                raise AbsentError("it is a folder of images")
            if isinstance(source, KeyedSource) and item.member:
                yield from source.read_member(item.path, item.member, facts)
            else:
                yield from self._functions[name](item.path, facts)
        except (SampleError, AbsentError):
            _check_unchanged(item)
            raise
        _check_unchanged(item)


def _check_unchanged(item: Item) -> None:
    if item.path and Stamp.of(item.path)[:2] != item.stamp[:2]:
        raise OSError("the file changed while it was being read. Run again")


def _read_ahead(blocks: Iterator[Rows], depth: int = 8) -> Generator[Rows, None, None]:
    """Decode in another thread while the GPU computes."""
    with ThreadPoolExecutor(1) as pool:
        ahead = [pool.submit(next, blocks, None) for _ in range(depth)]
        while (rows := ahead.pop(0).result()) is not None:
            ahead.append(pool.submit(next, blocks, None))
            yield rows
