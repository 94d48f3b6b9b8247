"""Making the next items in another thread, while the caller works on this one."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Iterator[Item], depth: int) -> Generator[Item, None, None]:
    """No item may be None."""
    with ThreadPoolExecutor(1) as pool:
        ahead = [pool.submit(next, items, None) for _ in range(depth)]
        while (item := ahead.pop(0).result()) is not None:
            ahead.append(pool.submit(next, items, None))
            yield item
