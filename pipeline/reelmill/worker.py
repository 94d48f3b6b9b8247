"""Doing a job in one pass: the source pushes small blocks through a tree of stages."""

import time
import traceback
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from reelmill.errors import SampleError, UserError
from reelmill.files import Stamp
from reelmill.jobs import Job, Outcome, Step
from reelmill.operators import Compute, Device, Source, Transform
from reelmill.provenance import circumstances
from reelmill.store.failures import Failure
from reelmill.store.layout import Store
from reelmill.store.stream import DamagedStreamError, Stream
from reelmill.store.writer import StreamWriter
from reelmill.streams import Facts, Rows, dequantise, quantise, to_numpy
from reelmill.windows import Batch, Slider

START_UP = "(start-up)"


class Worker:
    """Lives as long as its process, and sets each operator up once."""

    def __init__(self, steps: dict[str, Step], store: Store, device: Device, output: Store | None = None) -> None:
        self.steps, self.store, self.device = steps, store, device
        self.output = output or store
        # Rises whenever anything gets done. A supervisor watches it.
        self.heartbeat = 0
        self._computes: dict[str, Compute] = {}

    def run(self, job: Job, limit_seconds: float = np.inf) -> Outcome:
        """A sample's faults come back in the outcome. Those that no sample is to blame for are raised."""
        outcome = Outcome()
        started = time.perf_counter()
        for key in job.keys:
            step = self.steps[key]
            if isinstance(step.operator, Transform) and key not in self._computes:
                self._computes[key] = step.operator.setup(self.device, step.weights)
                outcome.costs.seconds[START_UP] = time.perf_counter() - started
        self.heartbeat += 1
        inputs = (self.steps[key].input_key or key for key in job.keys)
        for key in dict.fromkeys(key for key in inputs if key not in job.keys or not self.steps[key].input_key):
            root = _Node(self, job, key, outcome, {})
            try:
                root.drive(limit_seconds)
            finally:
                root.discard()
        return outcome

    def compute(self, key: str, batch: Batch) -> Rows:
        data = self._computes[key](batch.windows)
        if len(data) != len(batch.windows):
            raise ValueError(f"the operator gave {len(data)} rows for {len(batch.windows)} windows")
        if len(batch.padded) > len(data):
            data = data[np.arange(len(batch.padded)).clip(max=len(data) - 1)]
        return Rows(data, batch.start_seconds, batch.end_seconds, batch.padded)


class _Node:
    """One stage of a job. When it fails its consumers fail too, and other branches go on."""

    def __init__(self, worker: Worker, job: Job, key: str, outcome: Outcome, facts: Facts) -> None:
        self._worker, self._job, self._key, self._outcome, self._facts = worker, job, key, outcome, facts
        self._step = worker.steps[key]
        self._is_computed = key in job.keys
        self._consumers = [_Node(worker, job, k, outcome, facts) for k in job.keys if worker.steps[k].input_key == key]
        self._writer: StreamWriter | None = None
        self._has_rows = self._has_failed = False
        if isinstance(operator := self._step.operator, Transform):
            self._slider = Slider(operator.sliding_window(), operator.batch_size(worker.device))
            self._takes_tensors = operator.takes_tensors

    def drive(self, limit_seconds: float) -> None:
        """As the root: read the source or the stored stream, and push it through."""
        with self._failing_alone(), closing(self._read()) as blocks:
            with closing(_read_ahead(blocks) if self._worker.device.is_gpu else blocks) as arriving:
                while self._is_wanted():
                    with self._timed():
                        rows = next(arriving, None)
                    if rows is None:
                        break
                    self._emit(rows)
                    self._outcome.source_seconds = float(rows.end_seconds[-1])
                    if self._outcome.source_seconds >= limit_seconds:
                        break
            self._end()

    def receive(self, rows: Rows | None) -> None:
        """Take a block of the input, or None at its end."""
        if self._has_failed:
            return
        with self._failing_alone():
            if rows is not None and not self._takes_tensors:
                rows = replace(rows, data=to_numpy(rows.data))
            for batch in self._slider.finish() if rows is None else self._slider.push(rows):
                with self._timed():
                    results = self._worker.compute(self._key, batch)
                self._emit(results)
            if rows is None:
                self._end()

    def discard(self) -> None:
        if self._writer:
            self._writer.discard()
        for consumer in self._consumers:
            consumer.discard()

    def _read(self) -> Generator[Rows, None, None]:
        item, operator = self._job.item, self._step.operator
        if not self._is_computed:
            stream = Stream(self._worker.store.stream(self._key, item.content))
            self._facts.update(stream.provenance["source"])
            yield from stream.blocks()
            return
        assert isinstance(operator, Source) and item.path
        self._facts.update(name=item.name, content=item.content)
        try:
            yield from operator.read(item.path, self._facts)
        except SampleError:
            self._check_unchanged()
            raise
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        item = self._job.item
        if item.path and Stamp.of(item.path)[:2] != item.stamp[:2]:
            raise OSError("the file changed while it was being read. Run again")

    def _emit(self, rows: Rows) -> None:
        self._has_rows = True
        if self._is_computed:
            with self._timed():
                rows = self._record(rows)
        self._worker.heartbeat += 1
        for consumer in self._consumers:
            consumer.receive(rows)

    def _record(self, rows: Rows) -> Rows:
        """Write the rows, and return exactly what reading them back would give."""
        store, operator = self._worker.output, self._step.operator
        bound = operator.int8_bound()
        if bound:
            rows = replace(rows, data=quantise(rows.data, bound))
        elif operator.gives == "features" and not np.isfinite(to_numpy(rows.data)).all():
            raise SampleError("its features hold NaN or infinity. Check the weights and the precision")
        self._outcome.costs.rows[self._step.name] += len(rows)
        if self._step.is_stored:
            with store.writing():
                path = store.stream(self._key, self._job.item.content)
                self._writer = self._writer or StreamWriter(path, bound, compress=operator.gives != "features")
                self._writer.append(rows)
        return replace(rows, data=dequantise(rows.data, bound)) if bound else rows

    def _end(self) -> None:
        if not self._has_rows:
            raise SampleError("it has no rows")
        if self._writer:
            provenance = {"source": self._facts, **circumstances(self._worker.device.name)}
            with self._timed(), self._worker.output.writing():
                self._outcome.costs.stored_bytes[self._step.name] += self._writer.commit(self._step.recipe, provenance)
        for consumer in self._consumers:
            consumer.receive(None)

    def _is_wanted(self) -> bool:
        is_written = self._is_computed and self._step.is_stored
        return not self._has_failed and (is_written or any(consumer._is_wanted() for consumer in self._consumers))

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._outcome.costs.seconds[self._step.name] += time.perf_counter() - started

    @contextmanager
    def _failing_alone(self) -> Iterator[None]:
        try:
            yield
        except (SampleError, DamagedStreamError, OSError) as error:
            self._fail(Failure(f"{self._step.name}: {error}", is_lasting=isinstance(error, SampleError)))
        except UserError:
            raise
        except Exception as error:
            self._outcome.details.append(traceback.format_exc())
            self._fail(Failure(f"{self._step.name}: unexpected {type(error).__name__}: {error}", is_lasting=False))

    def _fail(self, failure: Failure) -> None:
        self._has_failed = True
        if self._is_computed and self._step.is_stored:
            self._outcome.failures.setdefault(self._key, failure)
        for consumer in self._consumers:
            consumer._fail(failure)


def _read_ahead(blocks: Iterator[Rows], depth: int = 8) -> Generator[Rows, None, None]:
    """Decode in another thread while the GPU computes."""
    with ThreadPoolExecutor(1) as pool:
        ahead = [pool.submit(next, blocks, None) for _ in range(depth)]
        while (rows := ahead.pop(0).result()) is not None:
            ahead.append(pool.submit(next, blocks, None))
            yield rows
