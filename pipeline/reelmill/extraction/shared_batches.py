"""Filling an operator's batch from several jobs, each of which calls it from a thread of its own.

Nothing waits for a batch to fill. The oldest request takes along what has come while the device was busy.
"""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from reelmill.executors.gpus import gpu_chooser
from reelmill.operators import Compute, Selection
from reelmill.streams import Array
from reelmill.windows import MAX_BATCH_VALUES, SideRows, Windows


@dataclass(eq=False)
class _Request:
    windows: Windows
    result: Future[Array | Selection] = field(default_factory=Future)


class SharedBatches:
    """One for each worker. Its operators all run in one thread, for which cuDNN keeps its plans."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, initializer=gpu_chooser())

    def sharing(self, compute: Compute, batch_size: int) -> Compute:
        waiting: list[_Request] = []

        def shared(windows: Windows) -> Array | Selection:
            request = _Request(windows)
            waiting.append(request)
            self._thread.submit(_serve, request, waiting, compute, batch_size)
            return request.result.result()

        return shared


def _serve(own: _Request, waiting: list[_Request], compute: Compute, batch_size: int) -> None:
    waiting.remove(own)
    if own.result.done():
        return
    group = [own]
    for other in list(waiting):
        if not other.result.done() and _fit_together([each.windows for each in (*group, other)], batch_size):
            group.append(other)
    if len(group) > 1:
        # A fault is met again by the sample that has caused it, when that is computed alone.
        with suppress(Exception):
            _share_out(compute(_joined([each.windows for each in group])), group)
            return
    try:
        own.result.set_result(compute(own.windows))
    except BaseException as error:
        own.result.set_exception(error)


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
        request.result.set_result(data[start:stop])
        start = stop
