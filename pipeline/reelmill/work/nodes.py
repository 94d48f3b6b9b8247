"""One pass over a sample: small blocks go down a tree of stages, and each stored stage writes its own."""

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reelmill.errors import (
    AbsentError,
    DamagedStreamError,
    SampleError,
    SourceChangedError,
    UnreadableStreamError,
    UserError,
)
from reelmill.executors.gpus import blaming_a_broken_gpu
from reelmill.jobs import Job, Outcome, Step
from reelmill.operators import PICTURE_KINDS, Consumer, Device, Transform, WholeStream
from reelmill.provenance import circumstances
from reelmill.store.failures import Failure
from reelmill.store.layout import Store
from reelmill.store.parts import Parts, PartWriter
from reelmill.store.writer import StreamWriter
from reelmill.streams import Facts, Rows, dequantise, quantise, to_numpy
from reelmill.work.feeds import WholeFeed, WindowFeed
from reelmill.work.segments import boundaries


@dataclass(frozen=True)
class Pass:
    """What the nodes of one tree share."""

    job: Job
    steps: dict[str, Step]
    # By stage name: what each operator's `setup` returned.
    functions: dict[str, Any]
    device: Device
    store: Store
    outcome: Outcome
    facts: Facts
    beat: Callable[[], None]
    # Raises if the source is no longer the file that was hashed.
    confirm: Callable[[], None]
    # By stage name.
    first_rows: dict[str, int]


class Node:
    """One stage of a job. When it fails its consumers fail too, and other branches go on."""

    def __init__(self, shared: Pass, name: str) -> None:
        self._shared, self._step = shared, shared.steps[name]
        self._is_computed = name in shared.job.stages
        self._is_written = self._is_computed and self._step.is_stored
        self._consumers = [Node(shared, other) for other in shared.job.stages if shared.steps[other].input == name]
        self._writer: StreamWriter | PartWriter | None = self._part_writer()
        self._is_over = False
        self._rows = 0
        self._empty_rows: int | None = None
        self._feed: WindowFeed | WholeFeed | None = None
        if self._is_computed and isinstance(self._step.operator, Transform):
            firsts = shared.first_rows[str(self._step.input)], shared.first_rows[name]
            self._feed = WindowFeed(self._step.operator, shared.functions[name], shared.device, *firsts)
        elif self._is_computed and isinstance(self._step.operator, WholeStream):
            self._feed = WholeFeed(self._step.operator, shared.facts)

    def drive(self, blocks: Iterator[Rows], limit_seconds: float) -> None:
        """As the root, pass on the source's or the stored stream's blocks."""
        with self._ending_alone():
            for rows in self._timed(blocks):
                self._emit(rows)
                self._shared.outcome.source_seconds = float(rows.end_seconds[-1])
                if not self._is_wanted():
                    return
                if limit_seconds <= rows.end_seconds[-1] < np.inf:
                    break
            self._end()

    def close(self) -> None:
        """Remove whatever was not committed."""
        if self._writer:
            self._writer.discard()
        for consumer in self._consumers:
            consumer.close()

    def _receive(self, rows: Rows | None) -> None:
        """Take a block of the input, or None at its end."""
        if self._is_over or not self._feed:
            return
        with self._ending_alone():
            for results in self._timed(self._feed.finish() if rows is None else self._feed.push(rows)):
                self._emit(results)
            if rows is None:
                self._end()

    def _emit(self, rows: Rows) -> None:
        self._rows += len(rows)
        if self._is_computed:
            with self._clock():
                rows = self._record(rows)
        self._shared.beat()
        operator, converted = self._step.operator, None
        for consumer in self._consumers:
            assert isinstance(consumer._step.operator, Consumer)
            if operator.gives in consumer._step.operator.takes:
                consumer._receive(rows)
            else:
                converted = converted or replace(rows, data=operator.convert(to_numpy(rows.data), self._shared.facts))
                consumer._receive(converted)

    def _record(self, rows: Rows) -> Rows:
        """Write the rows, and return exactly what reading them back would give."""
        store, operator = self._shared.store, self._step.operator
        bound = operator.int8_bound(rows.data.shape[1:])
        if bound:
            rows = replace(rows, data=quantise(rows.data, bound))
        elif operator.gives not in PICTURE_KINDS and not np.isfinite(to_numpy(rows.data)).all():
            raise SampleError("its results hold NaN or infinity. Check the weights and the precision")
        self._shared.outcome.costs.rows[self._step.name] += len(rows)
        if self._is_written:
            on_host = replace(rows, data=to_numpy(rows.data))
            if (valid := operator.validity(on_host.data)) is not None:
                self._empty_rows = (self._empty_rows or 0) + int((~valid).sum())
            with store.writing():
                self._writer = self._writer or StreamWriter(
                    store.stream(self._step.key, self._shared.job.item.content), self._step.encoding, store.workshop
                )
                self._writer.append(on_host, valid)
        return replace(rows, data=dequantise(rows.data, bound)) if bound else rows

    def _end(self) -> None:
        piece = self._shared.job.piece
        # A header may claim more than there is, and then later pieces are empty.
        if not self._rows and not (piece and piece.first_segment):
            raise SampleError("it has no rows")
        if self._writer:
            shared = self._shared
            provenance = {"source": shared.facts, "coverage": self._coverage(), **circumstances(shared.device.name)}
            with self._clock(), shared.store.writing():
                shared.outcome.costs.stored_bytes[self._step.name] += self._writer.commit(self._step.recipe, provenance)
        for consumer in self._consumers:
            consumer._receive(None)

    def _coverage(self) -> tuple[int, int] | None:
        """The rows that show something, and those that were looked at."""
        dropped = self._feed.dropped_rows if self._feed else None
        if dropped is None and self._empty_rows is None:
            return None
        return self._rows - (self._empty_rows or 0), self._rows + (dropped or 0)

    def _is_wanted(self) -> bool:
        wants_more = self._is_written and not (isinstance(self._writer, PartWriter) and self._writer.is_full)
        return not self._is_over and (wants_more or any(consumer._is_wanted() for consumer in self._consumers))

    def _part_writer(self) -> PartWriter | None:
        shared, step = self._shared, self._step
        if not self._is_written or not (piece := shared.job.piece):
            return None
        parts = Parts(shared.store, step.key, shared.job.item.content)
        boundary = boundaries(shared.job, step.name, shared.steps, piece.segment_rows)
        return PartWriter(parts, step.encoding, boundary, *piece[:2], shared.first_rows[step.name], shared.confirm)

    @contextmanager
    def _clock(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._shared.outcome.costs.seconds[self._step.name] += time.perf_counter() - started

    def _timed(self, blocks: Iterator[Rows]) -> Iterator[Rows]:
        while True:
            with self._clock():
                rows = next(blocks, None)
            if rows is None:
                return
            yield rows

    @contextmanager
    def _ending_alone(self) -> Iterator[None]:
        try:
            with blaming_a_broken_gpu(self._shared.device):
                yield
        except AbsentError as absence:
            self._cut_short(absence)
        except (SampleError, DamagedStreamError, UnreadableStreamError, SourceChangedError, OSError) as error:
            self._cut_short(Failure(f"{self._step.name}: {error}", is_lasting=isinstance(error, SampleError)))
        except UserError:
            raise
        except Exception as error:
            self._shared.outcome.details.append(traceback.format_exc())
            self._cut_short(Failure(f"{self._step.name}: unexpected {type(error).__name__}: {error}", is_lasting=False))

    def _cut_short(self, cause: Failure | AbsentError) -> None:
        if self._is_written and not self._is_over:
            if isinstance(cause, Failure):
                self._shared.outcome.failures[self._step.name] = cause
            else:
                self._shared.store.record_absence(
                    self._step.key, self._shared.job.item.content, str(cause), self._coverage()
                )
        self._is_over = True
        for consumer in self._consumers:
            consumer._cut_short(cause)
