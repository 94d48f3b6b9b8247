"""Copying files out of archives a little ahead of the workers, in one pass and within a bounded folder."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reelmill.extraction.jobs import Job, ResolvedStage
from reelmill.sources.unpacking import archive_order, unpacked_items
from reelmill.storage.s3 import S3Path
from reelmill.utils.files import publish

MIN_FILES = 8
FILES_A_WORKER = 3


def is_packed(job: Job, stages: dict[str, ResolvedStage]) -> bool:
    return job.item.packed is not None and job.reads_source(stages)


def in_archive_order(jobs: list[Job]) -> list[Job]:
    return sorted(jobs, key=lambda job: archive_order(job.item))


def unpacked(jobs: list[Job], folder: Path, wait_for_room: Callable[[int], None] = lambda _: None) -> Iterator[Job]:
    """Each job with a plain file in `folder`, or as it was if its archive has changed."""
    for index, item in unpacked_items([job.item for job in jobs], folder, wait_for_room):
        yield replace(jobs[index], item=item)


class _StoppedError(Exception):
    pass


class Stager:
    """Unpacks in a thread. A file larger than the whole allowance waits until it is alone."""

    def __init__(self, jobs: list[Job], folder: Path, most_bytes: float, shared_folder: S3Path | None = None) -> None:
        """Nodes that cannot see `folder` get the files through a `shared_folder`."""
        self._shared_folder = shared_folder
        self.left = len(jobs)
        self._most_bytes = most_bytes
        self._most_files = MIN_FILES
        self._ready: deque[Job | Exception] = deque()
        self._held: dict[Path, int] = {}
        self._changed = threading.Condition()
        self._is_stopped = False
        self._thread = threading.Thread(target=self._unpack, args=(jobs, folder), daemon=True)
        self._thread.start()

    def serve(self, workers: int) -> None:
        with self._changed:
            self._most_files = max(MIN_FILES, FILES_A_WORKER * workers)
            self._changed.notify()

    def take(self) -> Job | None:
        if not self._ready:
            return None
        job = self._ready.popleft()
        if isinstance(job, Exception):
            raise job
        self.left -= 1
        return job

    def release(self, job: Job) -> None:
        with self._changed:
            if job.item.path and self._held.pop(job.item.path, None) is not None:
                job.item.path.unlink(missing_ok=True)
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify()
        self._thread.join(timeout=1)

    def _unpack(self, jobs: list[Job], folder: Path) -> None:
        try:
            with suppress(_StoppedError):
                for job in unpacked(jobs, folder, self._wait_for_room):
                    job = self._shared(job)
                    with self._changed:
                        if job.item.path and not job.item.packed:
                            self._held[job.item.path] = job.item.stamp.size_bytes
                        self._ready.append(job)
        except Exception as error:
            self._ready.append(error)

    def _shared(self, job: Job) -> Job:
        if not self._shared_folder or not job.item.path or job.item.packed:
            return job
        copy = self._shared_folder / job.item.path.name
        publish(job.item.path, copy)
        return replace(job, item=job.item._replace(path=copy))

    def _wait_for_room(self, size_bytes: int) -> None:
        def has_room() -> bool:
            return len(self._held) < self._most_files and sum(self._held.values()) + size_bytes <= self._most_bytes

        with self._changed:
            self._changed.wait_for(lambda: self._is_stopped or not self._held or has_room())
            if self._is_stopped:
                raise _StoppedError
