import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reelmill.errors import SampleError
from reelmill.extraction.shared_batches import SharedBatches
from reelmill.windows import SideRows, Windows


def pairs_of(values, width=2):
    """Overlapping windows of two rows, whose side input is ten times the row."""
    values = np.array(values, float)
    indices = np.arange(len(values) - 1)[:, None] + np.arange(2)
    side = {"tens": SideRows(10 * values, np.ones(len(values), bool))}
    return Windows([np.full(width, value) for value in values], indices, side=side)


def sums(windows):
    if (windows.stack() < 0).any():
        raise SampleError("negative")
    return windows.stack().sum(axis=(1, 2)) + windows.side["tens"].data[windows.indices[:, 0]]


def while_busy(requests, batch_size):
    """The futures of requests that all come while the device is busy, and the sizes of the batches after that."""
    is_free = threading.Event()
    sizes = []

    def compute(windows):
        sizes.append(len(windows))
        is_free.wait()
        return sums(windows)

    shared = SharedBatches().sharing(compute, batch_size)
    with ThreadPoolExecutor(len(requests) + 1) as pool:
        pool.submit(shared, pairs_of([0, 0]))
        while not sizes:
            time.sleep(0.001)
        futures = [pool.submit(shared, each) for each in requests]
        while not all(future.running() for future in futures):
            time.sleep(0.001)
        time.sleep(0.02)
        is_free.set()
    return futures, sizes[1:]


def test_what_came_while_the_device_was_busy_shares_a_batch():
    futures, sizes = while_busy([pairs_of([1, 2, 3]), pairs_of([5, 6])], 16)
    assert [future.result().tolist() for future in futures] == [[16, 30], [72]]
    assert sizes == [3]


@given(st.lists(st.tuples(st.lists(st.integers(0, 99), min_size=2, max_size=5), st.integers(1, 2)), max_size=8))
def test_each_gets_its_own_rows_whatever_the_lengths_and_shapes(samples):
    requests = [pairs_of(*each) for each in samples]
    futures, sizes = while_busy(requests, 6)
    assert [future.result().tolist() for future in futures] == [sums(each).tolist() for each in requests]
    assert sum(sizes) == sum(map(len, requests))
    assert all(size <= 6 for size in sizes)


def test_only_the_sample_at_fault_fails():
    futures, _ = while_busy([pairs_of([1, 2]), pairs_of([-1, 2]), pairs_of([3, 4])], 16)
    assert isinstance(futures[1].exception(), SampleError)
    assert [futures[0].result().tolist(), futures[2].result().tolist()] == [[16], [44]]
