"""Copying files out of archives a little ahead of the workers, in one pass and within a bounded folder."""

import hashlib
import posixpath
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path

from reelmill.errors import raise_disk_fault
from reelmill.files import Stamp
from reelmill.jobs import Job, Step
from reelmill.sources.archives.archive import Archive, format_of
from reelmill.sources.archives.index import Packed, blaming
from reelmill.sources.archives.member import DamagedArchiveError, Member
from reelmill.sources.archives.walk import Place, Walk

MIN_FILES, FILES_A_WORKER = 8, 3

_numbers = count()


def is_packed(job: Job, steps: dict[str, Step]) -> bool:
    return job.item.packed is not None and job.reads_source(steps)


def _packed(job: Job) -> Packed:
    assert job.item.packed
    return job.item.packed


def in_archive_order(jobs: list[Job]) -> list[Job]:
    return sorted(jobs, key=lambda job: (_packed(job).archive.parts, _packed(job).place))


def unpacked(jobs: list[Job], folder: Path, wait_for_room: Callable[[int], None] = lambda _: None) -> Iterator[Job]:
    """Each job with a plain file in `folder`, or as it was if its archive has changed."""
    for archive, group in groupby(in_archive_order(jobs), lambda job: _packed(job).archive):
        left: dict[Place, list[Job]] = {}
        for job in group:
            left.setdefault(_packed(job).place, []).append(job)
        with blaming(archive):
            try:
                for place, member in _members(archive, set(left), folder):
                    # Two sources may read one member.
                    copies = [folder / f"{next(_numbers)}{posixpath.splitext(member.name)[1]}" for _ in left[place]]
                    wait_for_room(member.size_bytes)
                    is_same = _copy(member, copies) == left[place][0].item.content
                    for job, path in zip(left.pop(place), copies, strict=True):
                        item = job.item._replace(path=path, stamp=Stamp.of(path), packed=None)
                        yield replace(job, item=item) if is_same else job
            except DamagedArchiveError as error:
                raise_disk_fault(error)
        yield from (job for waiting in left.values() for job in waiting)


def _members(archive: Archive, places: set[Place], folder: Path) -> Iterator[tuple[Place, Member]]:
    """The largest first where the order is free, and otherwise as they come. It reads no further than the last."""
    around, start = {place[:depth] for place in places for depth in range(1, len(place))}, archive.start()
    reader, later = format_of(start), []
    is_free = reader is not None and reader.is_seekable(start)
    with archive.open() as file:
        for place, member in Walk(archive.stamp().size_bytes, folder, around.__contains__).members(file):
            if place in places and isinstance(member, Member) and member.chunks:
                places.remove(place)
                if is_free and len(place) == 1:
                    later.append((place, member))
                else:
                    yield place, member
            if not places:
                break
        yield from sorted(later, key=lambda pair: -pair[1].size_bytes)


def _copy(member: Member, paths: list[Path]) -> str:
    assert member.chunks
    digest = hashlib.sha256()
    with paths[0].open("xb") as file:
        for chunk in member.chunks():
            digest.update(chunk)
            file.write(chunk)
    for path in paths[1:]:
        path.hardlink_to(paths[0])
    return digest.hexdigest()


class _StoppedError(Exception):
    pass


class Stager:
    """Unpacks in a thread. A file larger than the whole allowance waits until it is alone."""

    def __init__(self, jobs: list[Job], folder: Path, most_bytes: float) -> None:
        self.left = len(jobs)
        self._most_bytes, self._most_files = most_bytes, MIN_FILES
        self._ready: deque[Job | Exception] = deque()
        self._held: dict[Path, int] = {}
        self._changed, self._is_stopped = threading.Condition(), False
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
                    with self._changed:
                        if job.item.path and not job.item.packed:
                            self._held[job.item.path] = job.item.stamp.size_bytes
                        self._ready.append(job)
        except Exception as error:
            self._ready.append(error)

    def _wait_for_room(self, size_bytes: int) -> None:
        def has_room() -> bool:
            return len(self._held) < self._most_files and sum(self._held.values()) + size_bytes <= self._most_bytes

        with self._changed:
            self._changed.wait_for(lambda: self._is_stopped or not self._held or has_room())
            if self._is_stopped:
                raise _StoppedError
