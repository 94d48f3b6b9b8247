"""Filling an operator's batch from several jobs, each of which calls it from a thread of its own.

Nothing waits for a batch to fill. Whoever finds the device free takes along what has come while it was busy.
"""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from reelmill.operators import Compute, Selection
from reelmill.streams import Array
from reelmill.windows import MAX_BATCH_VALUES, SideRows, Windows


@dataclass(eq=False)
class _Request:
    windows: Windows
    result: Array | Selection | None = None


class SharedBatches:
    """One for each worker. Its operators run one at a time, so they need not mind threads."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_busy = False

    def sharing(self, compute: Compute, batch_size: int) -> Compute:
        waiting: list[_Request] = []

        def shared(windows: Windows) -> Array | Selection:
            own = _Request(windows)
            waiting.append(own)
            self._in_turn(own, lambda: _serve(own, waiting, compute, batch_size))
            assert own.result is not None
            return own.result

        return shared

    def _in_turn(self, request: _Request, serve: Callable[[], None]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: request.result is not None or not self._is_busy)
            if request.result is not None:
                return
            self._is_busy = True
        try:
            serve()
        finally:
            with self._changed:
                self._is_busy = False
                self._changed.notify_all()


def _serve(own: _Request, waiting: list[_Request], compute: Compute, batch_size: int) -> None:
    waiting.remove(own)
    group = [own]
    for other in list(waiting):
        if _fit_together([each.windows for each in (*group, other)], batch_size):
            group.append(other)
    if len(group) > 1:
        # A fault is met again by the sample that has caused it, when that is computed alone.
        with suppress(Exception):
            _share_out(compute(_joined([each.windows for each in group])), group)
            for other in group[1:]:
                waiting.remove(other)
            return
    own.result = compute(own.windows)


def _fit_together(parts: list[Windows], batch_size: int) -> bool:
    forms = {(type(each.rows[0]), each.rows[0].shape, each.rows[0].dtype) for each in parts}
    values = sum(len(each.rows) for each in parts) * math.prod(parts[0].rows[0].shape)
    return len(forms) == 1 and sum(map(len, parts)) <= batch_size and values <= MAX_BATCH_VALUES


def _joined(parts: list[Windows]) -> Windows:
    rows: list[Array] = []
    indices = []
    for part in parts:
        indices.append(part.indices + len(rows))
        rows += part.rows
    side = {}
    for name in parts[0].side:
        data = np.concatenate([part.side[name].data for part in parts])
        valid = np.concatenate([part.side[name].valid for part in parts])
        side[name] = SideRows(data, valid)
    return Windows(rows, np.concatenate(indices), side=side)


def _share_out(data: Array | Selection, group: list[_Request]) -> None:
    if isinstance(data, Selection) or len(data) != sum(len(each.windows) for each in group):
        raise ValueError("the rows do not match the windows")
    start = 0
    for request in group:
        stop = start + len(request.windows)
        request.result = data[start:stop]
        start = stop
