"""Uploading finished files while the next ones are being made."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from reelmill.utils.files import publish

UPLOADS_AT_ONCE = 8
# Beyond this many, whoever adds one waits. That bounds the room that they take.
MAX_WAITING = 32


class Uploads:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(UPLOADS_AT_ONCE)
        self._waiting: list[Future[None]] = []

    def add(self, temporary: Path, path: Path) -> None:
        """As `publish`, but it is only certain after `finish`."""
        while len(self._waiting) >= MAX_WAITING:
            self._waiting.pop(0).result()
        taken = temporary.replace(temporary.with_suffix(".up"))
        self._waiting.append(self._pool.submit(publish, taken, path))

    def finish(self) -> None:
        waiting = self._waiting
        self._waiting = []
        for upload in waiting:
            upload.result()
