"""Carrying out a plan: in this process, on a private Ray, or on a cluster."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

from reelmill.config.stages import installed_ops
from reelmill.errors import MachineError, StorageError, UserError, count
from reelmill.executors.cluster import Cluster, check_one_place, connected
from reelmill.executors.node_check import NodeCheck, with_sizes
from reelmill.executors.pools import Pool, ThisMachine
from reelmill.executors.private_ray import private_ray
from reelmill.executors.resources import allocate
from reelmill.executors.supervisor import BRIEF_SECONDS, Supervisor
from reelmill.executors.worker_handle import Lost
from reelmill.extraction.bundle_worker import BundleWorker
from reelmill.extraction.bundles import Bundle, Bundler
from reelmill.extraction.jobs import Job, JobResult, ResolvedStage, model_bytes
from reelmill.extraction.packing import Packer
from reelmill.extraction.plan import Plan
from reelmill.extraction.recorder import RunRecorder, RunResult
from reelmill.extraction.schedule import Schedule
from reelmill.extraction.shipping import ship_weights
from reelmill.extraction.staging import Stager, is_packed
from reelmill.operators import Device
from reelmill.sources.fetching import is_to_fetch
from reelmill.storage.remote import is_remote
from reelmill.storage.s3 import S3Path
from reelmill.storage.scratch import own_scratch
from reelmill.store.layout import Store
from reelmill.store.leases import leased, remove_dead_runs
from reelmill.utils.progress import progress_bar, say

# A file of this size is probably long enough to give another worker some of its segments.
BYTES_A_JOB = 10**7
CHECKED_FILES = 20


def run_plan(plan: Plan, inline: bool = False, address: str | None = None) -> RunResult:
    check_one_place(inline, address)
    result = RunResult(0, plan.cached_count, dict(plan.failed))
    stages = plan.ready_stages()
    plan.remember()
    remove_dead_runs(plan.store, plan.config.scratch)
    if plan.jobs:
        plan.make_room()
        with ExitStack() as stack:
            _compute(plan, stages, RunRecorder(plan, result), stack, inline, address)
    return result


def _compute(
    plan: Plan,
    stages: dict[str, ResolvedStage],
    recorder: RunRecorder,
    stack: ExitStack,
    inline: bool,
    address: str | None,
) -> None:
    settings = plan.run_settings
    sizes = [job.item.stamp.size_bytes for job in plan.jobs]
    store = stack.enter_context(leased(plan.store, plan.keys.values()))
    scratch = stack.enter_context(_scratch_folder(plan, store))
    stack.callback(_flush_log, recorder)
    bucket_folder = store.temp_folder if address and isinstance(store.temp_folder, S3Path) else None

    def announce(means: str) -> None:
        recorder.log.write(opening := f"Computing {count(len(plan.pending_ids), 'sample')} {means}.")
        say(opening)

    pool: Pool | None = None
    if address:
        pool = Cluster(stack.enter_context(connected(address)), settings, _node_check(plan, stages, store, scratch))
        announce(f"on the cluster: {pool}")
    else:
        most_jobs = 1 if inline else settings.workers or sum(1 + size // BYTES_A_JOB for size in sizes)
        allocation = allocate(settings, most_jobs, model_bytes(stages[name] for name in plan.pending_stages))
        announce(f"{'inline' if inline else 'with Ray'}: {allocation}")
        if not inline:
            pool = ThisMachine(stack.enter_context(private_ray(allocation.workers, allocation.gpus)), allocation)

    def devices() -> list[Device]:
        return [spec.device for spec in pool.specs()] if pool else [allocation.device]

    shipments = ship_weights(stages, bucket_folder) if bucket_folder else {}
    make_worker = partial(BundleWorker, stages, store, settings.segment_frames, plan.config.scratch, shipments)
    packed = [job for job in plan.jobs if is_packed(job, stages)]
    stager = Stager(packed, Path(scratch), settings.scratch_gigabytes * 1e9, bucket_folder)
    stack.enter_context(closing(stager))
    loose = [job for job in plan.jobs if not is_packed(job, stages)]
    schedule = Schedule(loose, stager, stages, settings.segment_frames, devices, sum(sizes))
    has_delays = is_remote(store.root) or any(is_to_fetch(job.item) for job in plan.jobs)
    bundler = Bundler(schedule, lambda: len(devices()), has_delays)
    if pool:
        if not is_remote(store.root):
            reports = store.temp_folder
        else:
            # Nodes that share only a bucket each keep their own crash reports.
            reports = None if bucket_folder else Path(scratch)
        supervisor = Supervisor(
            pool, make_worker, settings.stall_seconds, Bundle.needs, reports, _may_be_node, Bundle.has_several
        )
        results = supervisor.run(bundler)
    else:
        results = _inline(bundler, make_worker, allocation.device)
    packer = stack.enter_context(closing(Packer(store))) if plan.is_packed_as_it_goes else None
    advance = stack.enter_context(progress_bar(sizes))
    for job, result in _by_job(results, bundler, recorder):
        if file := schedule.finish(job, result):
            recorder.record(file)
            advance(job.item.stamp.size_bytes)
            if packer:
                packer.add([stages[name].key for name in file.job.stored(stages)], job.item.content)
    if packer:
        packer.finish()
    recorder.close()


def _flush_log(recorder: RunRecorder) -> None:
    # It must not hide why the run stopped, nor wait again for a server that is down.
    if not isinstance(sys.exception(), StorageError):
        with suppress(MachineError):
            recorder.log.flush()


def _by_job(
    results: Iterator[tuple[Bundle, list[JobResult] | Lost]], bundler: Bundler, recorder: RunRecorder
) -> Iterator[tuple[Job, JobResult]]:
    for bundle, outcome in results:
        if not isinstance(outcome, Lost):
            yield from zip(bundle.jobs, outcome, strict=True)
        elif bundle.has_several():
            bundler.take_apart(bundle)
        else:
            yield bundle.jobs[0], recorder.result_of(bundle.jobs[0], outcome)


def _may_be_node(results: list[JobResult]) -> bool:
    return all(any(not failure.is_lasting for failure in result.failures.values()) for result in results)


def _inline(
    bundler: Bundler, make_worker: Callable[[Device], BundleWorker], device: Device
) -> Iterator[tuple[Bundle, list[JobResult]]]:
    worker = make_worker(device)
    while bundler.waiting():
        if bundle := bundler.take(device):
            worker.prepare(bundle)
            yield bundle, worker.run(bundle)
        else:
            time.sleep(BRIEF_SECONDS / 10)


def _scratch_folder(plan: Plan, store: Store) -> tempfile.TemporaryDirectory[str]:
    """Only its owner can read it, because the archives may be encrypted."""
    assert store.temp_folder
    parent = plan.config.scratch or (own_scratch() if is_remote(store.root) else store.temp_folder)
    try:
        return tempfile.TemporaryDirectory(prefix=f"{store.temp_folder.name}-", dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise UserError(f"The scratch folder {parent} cannot be written: {error.strerror}. Set run.scratch.") from None


def _node_check(plan: Plan, stages: dict[str, ResolvedStage], store: Store, scratch: str) -> NodeCheck:
    files = [job.item.path for job in plan.jobs if job.item.path and not job.item.packed and job.reads_source(stages)]
    weights = [path for stage in stages.values() for path in stage.weights.values()]
    operators = installed_ops(stages.values())
    assert store.temp_folder
    paths = files[:: len(files) // CHECKED_FILES + 1]
    # With a bucket, weights and unpacked files go through that.
    if not is_remote(store.root):
        paths += [*weights, *([Path(scratch)] if any(is_packed(job, stages) for job in plan.jobs) else [])]
    return NodeCheck(store.temp_folder, with_sizes(paths), operators, version("reelmill"))
