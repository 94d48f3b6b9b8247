"""Feeding an operator the blocks of its input, and getting blocks of its results."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from reelmill.errors import AbsentError
from reelmill.operators import Compute, Device, Selection, Transform, WholeStream
from reelmill.streams import Facts, Rows, StreamType, concatenate, to_numpy
from reelmill.windows import Batch, Slider
from reelmill.workspace.alignment import Sampler

RENDERED_ROWS = 64


class WindowFeed:
    def __init__(
        self,
        operator: Transform,
        compute: Compute,
        device: Device,
        first_input: int,
        first_row: int,
        open_side_inputs: Callable[[], dict[str, Sampler]],
    ) -> None:
        self._slider = Slider(operator.sliding_window(), operator.batch_size(device), first_input, first_row)
        self._compute = compute
        self._takes_tensors = operator.takes_tensors
        # With the first batch, so that a side input's fault is this stage's alone.
        self._side_inputs = cache(open_side_inputs)
        self.dropped_rows: int | None = None
        self._absence: str | None = None
        self._has_rows = False

    def push(self, rows: Rows) -> Iterator[Rows]:
        yield from self._results(
            self._slider.push(rows if self._takes_tensors else replace(rows, data=to_numpy(rows.data)))
        )

    def finish(self) -> Iterator[Rows]:
        yield from self._results(self._slider.finish())
        if self._absence and not self._has_rows:
            raise AbsentError(self._absence)

    def _results(self, batches: Iterator[Batch]) -> Iterator[Rows]:
        for windows, input_seconds, *columns in batches:
            for setting, sampler in self._side_inputs().items():
                windows.side[setting] = sampler.at(input_seconds)
            data = self._compute(windows)
            expected = len(windows)
            if isinstance(data, Selection):
                self.dropped_rows = (self.dropped_rows or 0) + int((~data.kept).sum())
                self._absence = data.reason
                columns = [column[data.kept] for column in columns]
                expected = data.kept.sum()
                data = data.data
            if len(data) != expected:
                raise ValueError(f"the operator gave {len(data)} rows for {expected} windows")
            if len(columns[0]) > len(data):
                data = data[np.arange(len(columns[0])).clip(max=len(data) - 1)]
            if len(data):
                self._has_rows = True
                yield Rows(data, *columns)


class WholeFeed:
    dropped_rows = None

    def __init__(self, operator: WholeStream, input_type: StreamType, facts: Facts) -> None:
        self._input_type = input_type
        self._operator = operator
        self._facts = facts
        self._blocks: list[Rows] = []

    def push(self, rows: Rows) -> Iterator[Rows]:
        self._blocks.append(replace(rows, data=to_numpy(rows.data)))
        return iter(())

    def finish(self) -> Iterator[Rows]:
        whole = concatenate(self._blocks)
        render = self._operator.renderer(whole.data, self._input_type, self._facts)
        for part in (slice(start, start + RENDERED_ROWS) for start in range(0, len(whole), RENDERED_ROWS)):
            yield replace(whole[part], data=render(part))
