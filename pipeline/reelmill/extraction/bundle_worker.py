"""Doing a bundle of jobs. While one is computed, the next ones come down from a bucket, and the last goes up."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from reelmill.errors import SourceChangedError
from reelmill.extraction.bundles import Bundle
from reelmill.extraction.jobs import Job, JobResult, ResolvedStage
from reelmill.extraction.shipping import Shipment, with_weights_at_hand
from reelmill.extraction.side_by_side import compute_side_by_side
from reelmill.extraction.worker import Worker
from reelmill.operators import Device
from reelmill.sources.fetching import drop_copy, fetched, is_to_fetch
from reelmill.sources.items import Item
from reelmill.storage.remote import is_remote
from reelmill.storage.scratch import own_scratch
from reelmill.storage.uploads import Uploads
from reelmill.store import packs
from reelmill.store.failures import Failure
from reelmill.store.layout import Store

FETCHES_AT_ONCE = 8


class BundleWorker:
    def __init__(
        self,
        stages: dict[str, ResolvedStage],
        store: Store,
        segment_rows: int,
        scratch: Path | None,
        shipments: dict[Path, Shipment],
        device: Device,
    ) -> None:
        self._stages = stages
        self._store = store
        self._segment_rows = segment_rows
        self._scratch = scratch
        self._shipments = shipments
        self._device = device
        self._uploads = Uploads()
        self._fetched_blocks = 0

    @property
    def heartbeat(self) -> int:
        return self._fetched_blocks + (self._worker.heartbeat if "_worker" in vars(self) else 0)

    def prepare(self, bundle: Bundle) -> None:
        for job in bundle.jobs:
            self._worker.prepare(job)

    def run(self, bundle: Bundle) -> list[JobResult]:
        worker = self._worker
        if not is_remote(self._store.root) and not any(is_to_fetch(job.item) for job in bundle.jobs):
            return compute_side_by_side(map(worker.lacking, bundle.jobs), worker)
        pool = ThreadPoolExecutor(FETCHES_AT_ONCE)
        with ExitStack() as copies:
            copies.callback(pool.shutdown, wait=False, cancel_futures=True)
            ahead = [(pool.submit(worker.lacking, job), pool.submit(self._fetch, job)) for job in bundle.jobs]
            results = compute_side_by_side((self._arrived(job.result(), item, copies) for job, item in ahead), worker)
        with self._store.writing():
            self._uploads.finish()
        return results

    @cached_property
    def _worker(self) -> Worker:
        """It is made with the first bundle, since weights may have to be downloaded."""
        store = self._store
        if is_remote(store.root):
            store = replace(store, temp_folder=own_scratch(self._scratch), publish=self._uploads.add)
        return Worker(with_weights_at_hand(self._stages, self._shipments), store, self._device, self._segment_rows)

    def _fetch(self, job: Job) -> Item:
        if job.is_join:
            return job.item
        inputs = {name for each in job.stages for name in self._stages[each].all_inputs} - set(job.stages)
        for name in inputs if is_remote(self._store.root) else ():
            # Whatever is wrong will be met again when it is read.
            with suppress(OSError):
                packs.open_file(self._store.stream(self._stages[name].key, job.item.content)).close()
        if not job.reads_source(self._stages):
            return job.item
        return fetched(job.item, own_scratch(self._scratch), self._beat)

    def _arrived(self, job: Job, arriving: Future[Item], copies: ExitStack) -> Job | JobResult:
        try:
            item = arriving.result()
        except SourceChangedError as error:
            return JobResult(dict.fromkeys(job.stored(self._stages), Failure(str(error), is_lasting=False)))
        copies.callback(drop_copy, item, own_scratch(self._scratch))
        return replace(job, item=item)

    def _beat(self) -> None:
        self._fetched_blocks += 1
