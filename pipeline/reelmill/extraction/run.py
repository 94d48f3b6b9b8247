"""Carrying out a plan: in this process, on a private Ray, or on a cluster."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path

from reelmill.errors import UserError, count
from reelmill.executors.cluster import Cluster, connected
from reelmill.executors.node_check import NodeCheck, with_sizes
from reelmill.executors.pools import Pool, ThisMachine
from reelmill.executors.private_ray import private_ray
from reelmill.executors.resources import allocate
from reelmill.executors.supervisor import BRIEF_SECONDS, Supervisor
from reelmill.executors.worker_handle import Lost
from reelmill.extraction.jobs import Job, JobResult, ResolvedStage, model_bytes
from reelmill.extraction.plan import Plan
from reelmill.extraction.recorder import RunRecorder, RunResult
from reelmill.extraction.schedule import Schedule
from reelmill.extraction.staging import Stager, is_packed
from reelmill.extraction.worker import Worker
from reelmill.operators import Device
from reelmill.plugins import plugin_of
from reelmill.store.layout import Store
from reelmill.store.leases import leased, remove_dead_runs
from reelmill.utils.progress import progress_bar, say

# A file of this size is probably long enough to give another worker some of its segments.
BYTES_A_JOB = 10**7
CHECKED_FILES = 20


def run_plan(plan: Plan, inline: bool = False, address: str | None = None) -> RunResult:
    if inline and address:
        raise UserError("--inline works in this process, and --address on a cluster. Give one of them.")
    result = RunResult(0, len(plan.cached_ids), dict(plan.failed))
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
    make_worker = partial(Worker, stages, store, segment_rows=settings.segment_frames)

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

    packed = [job for job in plan.jobs if is_packed(job, stages)]
    stager = Stager(packed, Path(scratch), settings.scratch_gigabytes * 1e9)
    stack.enter_context(closing(stager))
    loose = [job for job in plan.jobs if not is_packed(job, stages)]
    schedule = Schedule(loose, stager, stages, settings.segment_frames, devices, sum(sizes))
    if pool:
        needs = attrgetter("stages", "is_join")
        results = Supervisor(pool, make_worker, settings.stall_seconds, needs, store.temp_folder, _may_be_node).run(
            schedule
        )
    else:
        results = _inline(schedule, make_worker, allocation.device)
    advance = stack.enter_context(progress_bar(sizes))
    for job, result in results:
        if file := schedule.finish(job, recorder.result_of(job, result) if isinstance(result, Lost) else result):
            recorder.record(file)
            advance(job.item.stamp.size_bytes)
    recorder.close()


def _may_be_node(result: JobResult) -> bool:
    return any(not failure.is_lasting for failure in result.failures.values())


def _inline(
    schedule: Schedule, make_worker: Callable[[Device], Worker], device: Device
) -> Iterator[tuple[Job, JobResult]]:
    worker = make_worker(device)
    while schedule.waiting():
        if job := schedule.take(device):
            yield job, worker.run(job)
        else:
            time.sleep(BRIEF_SECONDS / 10)


def _scratch_folder(plan: Plan, store: Store) -> tempfile.TemporaryDirectory[str]:
    """Only its owner can read it, because the archives may be encrypted."""
    assert store.temp_folder
    parent = plan.config.scratch or store.temp_folder
    try:
        return tempfile.TemporaryDirectory(prefix=f"{store.temp_folder.name}-", dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise UserError(f"The scratch folder {parent} cannot be written: {error.strerror}. Set run.scratch.") from None


def _node_check(plan: Plan, stages: dict[str, ResolvedStage], store: Store, scratch: str) -> NodeCheck:
    files = sorted(
        {job.item.path for job in plan.jobs if job.item.path and not job.item.packed and job.reads_source(stages)}
    )
    weights = [path for stage in stages.values() for path in stage.weights.values()]
    operators = tuple(stage.op for stage in stages.values() if not plugin_of(stage.operator))
    assert store.temp_folder
    paths = [*files[:: len(files) // CHECKED_FILES + 1], *weights]
    paths += [Path(scratch)] if any(is_packed(job, stages) for job in plan.jobs) else []
    return NodeCheck(store.temp_folder, with_sizes(paths), operators, version("reelmill"))
