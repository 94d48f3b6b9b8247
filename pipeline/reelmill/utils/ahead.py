"""Making the next items in other threads, while the caller works on this one."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def read_ahead(items: Iterator[Item], depth: int) -> Generator[Item, None, None]:
    """No item may be None."""
    with ThreadPoolExecutor(1) as pool:
        ahead = [pool.submit(next, items, None) for _ in range(depth)]
        while (item := ahead.pop(0).result()) is not None:
            ahead.append(pool.submit(next, items, None))
            yield item


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    """In order. Unlike an executor's threads, these do not hold up Ctrl-C until their work is done."""
    if threads == 1 or len(items) < 2:
        yield from map(function, items)
        return
    with ThreadPool(min(threads, len(items))) as pool:
        yield from pool.imap(function, items, chunksize=len(items) // 10_000 + 1)
