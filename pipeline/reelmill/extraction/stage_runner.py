"""One pass over a sample: small blocks go down a tree of stages, and each stored stage writes its own."""

import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reelmill.errors import (
    AbsentError,
    DamagedStreamError,
    SampleError,
    SourceChangedError,
    StorageError,
    UnreadableStreamError,
    UserError,
)
from reelmill.executors.gpus import blaming_a_broken_gpu
from reelmill.extraction.feeds import WholeFeed, WindowFeed
from reelmill.extraction.jobs import Job, JobResult, ResolvedStage
from reelmill.extraction.segments import boundaries
from reelmill.operators import Consumer, Device, Transform, WholeStream
from reelmill.store.failures import Failure
from reelmill.store.layout import Store
from reelmill.store.segment_files import SegmentFiles, SegmentWriter
from reelmill.store.stream import Provenance, Stream
from reelmill.store.writer import StreamWriter
from reelmill.streams import PICTURE_KINDS, Facts, Rows, dequantise, quantise, to_numpy
from reelmill.utils.provenance import circumstances
from reelmill.workspace.alignment import Sampler


@dataclass(frozen=True)
class JobContext:
    """What the stages of one job share."""

    job: Job
    stages: dict[str, ResolvedStage]
    # By stage name: what each operator's `setup` returned.
    functions: Mapping[str, Any]
    # A stored stage's stream of this file, by the stage's name.
    open_stored: Callable[[str], Stream]
    device: Device
    store: Store
    result: JobResult
    facts: Facts
    beat: Callable[[], None]
    # Raises if the source is no longer the file that was hashed.
    confirm: Callable[[], None]
    # By stage name.
    first_rows: dict[str, int]


class StageRunner:
    """One stage of a job. When it fails its consumers fail too, and other branches go on."""

    def __init__(self, context: JobContext, name: str) -> None:
        self._context = context
        self._stage = context.stages[name]
        self._is_computed = name in context.job.stages
        self._is_written = self._is_computed and self._stage.is_stored
        self._consumers = [
            StageRunner(context, other) for other in context.job.stages if context.stages[other].input == name
        ]
        self._writer: StreamWriter | SegmentWriter | None = self._segment_writer()
        self._is_over = False
        self._rows = 0
        self._empty_rows: int | None = None
        self._feed: WindowFeed | WholeFeed | None = None
        if self._is_computed and isinstance(self._stage.operator, Transform):
            firsts = context.first_rows[str(self._stage.input)], context.first_rows[name]
            self._feed = WindowFeed(
                self._stage.operator, context.functions[name], context.device, *firsts, self._open_side_inputs
            )
        elif self._is_computed and isinstance(self._stage.operator, WholeStream):
            self._feed = WholeFeed(self._stage.operator, context.stages[str(self._stage.input)].type, context.facts)

    def drive(self, blocks: Iterator[Rows], limit_seconds: float) -> None:
        """As the root, pass on the source's or the stored stream's blocks."""
        with self._ending_alone():
            for rows in self._timed(blocks):
                self._emit(rows)
                self._context.result.source_seconds = float(rows.end_seconds[-1])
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

    def _open_side_inputs(self) -> dict[str, Sampler]:
        return {setting: Sampler(self._context.open_stored(name)) for setting, name in self._stage.side_inputs.items()}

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
        self._context.beat()
        operator = self._stage.operator
        converted = None
        for consumer in self._consumers:
            assert isinstance(consumer._stage.operator, Consumer)
            if operator.gives in consumer._stage.operator.takes:
                consumer._receive(rows)
            else:
                converted = converted or replace(rows, data=operator.convert(to_numpy(rows.data), self._context.facts))
                consumer._receive(converted)

    def _record(self, rows: Rows) -> Rows:
        """Write the rows, and return exactly what reading them back would give."""
        store = self._context.store
        operator = self._stage.operator
        bound = operator.int8_bound(rows.data.shape[1:])
        if bound:
            rows = replace(rows, data=quantise(rows.data, bound))
        elif operator.gives not in PICTURE_KINDS and not np.isfinite(to_numpy(rows.data)).all():
            raise SampleError("its results hold NaN or infinity. Check the weights and the precision")
        self._context.result.costs.rows[self._stage.name] += len(rows)
        if self._is_written:
            on_host = replace(rows, data=to_numpy(rows.data))
            if (valid := operator.validity(on_host.data)) is not None:
                self._empty_rows = (self._empty_rows or 0) + int((~valid).sum())
            with store.writing():
                self._writer = self._writer or StreamWriter(
                    store.stream(self._stage.key, self._context.job.item.content),
                    self._stage.encoding,
                    store.temp_folder,
                )
                self._writer.append(on_host, valid)
        return replace(rows, data=dequantise(rows.data, bound)) if bound else rows

    def _end(self) -> None:
        segments = self._context.job.segments
        # A header may state more than there is, and then later segments are empty.
        if not self._rows and not (segments and segments.first_segment):
            raise SampleError("it has no rows")
        if self._writer:
            context = self._context
            provenance: Provenance = {
                "source": context.facts,
                "coverage": self._coverage(),
                **circumstances(context.device.name),
            }
            with self._clock(), context.store.writing():
                context.result.costs.stored_bytes[self._stage.name] += self._writer.commit(
                    self._stage.recipe, provenance, context.store.publish
                )
        for consumer in self._consumers:
            consumer._receive(None)

    def _coverage(self) -> tuple[int, int] | None:
        """The rows that show something, and those that were looked at."""
        dropped = self._feed.dropped_rows if self._feed else None
        if dropped is None and self._empty_rows is None:
            return None
        return self._rows - (self._empty_rows or 0), self._rows + (dropped or 0)

    def _is_wanted(self) -> bool:
        wants_more = self._is_written and not (isinstance(self._writer, SegmentWriter) and self._writer.is_full)
        return not self._is_over and (wants_more or any(consumer._is_wanted() for consumer in self._consumers))

    def _segment_writer(self) -> SegmentWriter | None:
        context = self._context
        stage = self._stage
        if not self._is_written or not (segments := context.job.segments):
            return None
        parts = SegmentFiles(context.store, stage.key, context.job.item.content)
        boundary = boundaries(context.job, stage.name, context.stages, segments.segment_rows)
        return SegmentWriter(
            parts, stage.encoding, boundary, *segments[:2], context.first_rows[stage.name], context.confirm
        )

    @contextmanager
    def _clock(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._context.result.costs.seconds[self._stage.name] += time.perf_counter() - started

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
            with blaming_a_broken_gpu(self._context.device):
                yield
        except StorageError:
            raise
        except AbsentError as absence:
            self._cut_short(absence)
        except (SampleError, DamagedStreamError, UnreadableStreamError, SourceChangedError, OSError) as error:
            self._cut_short(Failure(f"{self._stage.name}: {error}", is_lasting=isinstance(error, SampleError)))
        except UserError:
            raise
        except Exception as error:
            self._context.result.details.append(traceback.format_exc())
            self._cut_short(
                Failure(f"{self._stage.name}: unexpected {type(error).__name__}: {error}", is_lasting=False)
            )

    def _cut_short(self, cause: Failure | AbsentError) -> None:
        if self._is_written and not self._is_over:
            if isinstance(cause, Failure):
                self._context.result.failures[self._stage.name] = cause
            else:
                self._context.store.record_absence(
                    self._stage.key, self._context.job.item.content, str(cause), self._coverage()
                )
        self._is_over = True
        for consumer in self._consumers:
            consumer._cut_short(cause)
