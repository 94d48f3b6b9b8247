"""Bringing a remote store's next streams into the cache, since whoever reads one sample mostly reads the next."""

import os
import threading
from collections import deque
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from reelmill.errors import UserError
from reelmill.store import packs
from reelmill.store.layout import Store
from reelmill.utils.digests import as_content

THREADS = 16
MOST_AHEAD = 64


class ReadAhead:
    """It reaches further with every stream that is read, so a glance at one costs nothing."""

    def __init__(self, store: Store, key: str, digests: np.ndarray) -> None:
        self._store = store
        self._key = key
        self._digests = digests
        self._is_asked_for = bytearray(len(digests))
        self._reads = 0

    def note(self, row: int) -> None:
        self._is_asked_for[row] = True
        stop = row + 1 + min(4 * self._reads, MOST_AHEAD)
        while (following := self._is_asked_for.find(False, row, stop)) >= 0:
            self._is_asked_for[following] = True
            _fetcher(os.getpid()).add(self._store.stream(self._key, as_content(self._digests[following])))
        self._reads += 1


class _Fetcher:
    """Its threads do not keep a program from ending, and it forgets the oldest wishes."""

    def __init__(self) -> None:
        self._paths: deque[Path] = deque(maxlen=16 * MOST_AHEAD)
        self._changed = threading.Condition()
        for _ in range(THREADS):
            threading.Thread(target=self._work, daemon=True).start()

    def add(self, path: Path) -> None:
        with self._changed:
            self._paths.append(path)
            self._changed.notify()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._paths)
                path = self._paths.popleft()
            # The reader will meet the fault itself, if it comes that far.
            with suppress(OSError, UserError):
                packs.open_file(path).close()


@cache
def _fetcher(process: int) -> _Fetcher:
    return _Fetcher()
