"""Packing a run's small streams while it goes on, so that the store never holds a file for each.

Workers publish loose files as in any run, so a kill loses no more than it does without packs.
"""

from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from reelmill.store.layout import Store
from reelmill.store.merging import merge

STREAMS_A_PACK = 1000
MAX_STREAM_BYTES = 10**6
# Workers wait when the packing falls this many packs behind.
MAX_WAITING_PACKS = 8


class Packer:
    def __init__(self, store: Store) -> None:
        self._store = store
        # By key.
        self._contents: dict[str, list[str]] = defaultdict(list)
        self._pool = ThreadPoolExecutor(1)
        self._waiting: list[Future[None]] = []

    def add(self, keys: list[str], content: str) -> None:
        """The streams of a file on which all work is done."""
        for key in keys:
            self._contents[key].append(content)
            if len(self._contents[key]) >= STREAMS_A_PACK:
                self._waiting.append(self._pool.submit(self._pack, key, self._contents.pop(key)))
        while self._waiting and (self._waiting[0].done() or len(self._waiting) > MAX_WAITING_PACKS):
            self._waiting.pop(0).result()

    def finish(self) -> None:
        for packing in self._waiting:
            packing.result()
        for key, contents in self._contents.items():
            self._pack(key, contents)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _pack(self, key: str, contents: list[str]) -> None:
        store = self._store
        paths = [path for content in contents if (path := self._small_file(key, content))]
        # Something else may be packing the same files.
        with store.writing(), suppress(FileNotFoundError):
            if len(paths) > 1:
                merge(store.stage_folder(key), paths, store.temp_folder)

    def _small_file(self, key: str, content: str) -> Path | None:
        for path in (self._store.stream(key, content), self._store.absence(key, content)):
            with suppress(FileNotFoundError):
                return path if path.stat().st_size <= MAX_STREAM_BYTES else None
        return None
