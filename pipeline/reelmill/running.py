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
from reelmill.executors.slots import Lost
from reelmill.executors.supervisor import BRIEF_SECONDS, Supervisor
from reelmill.jobs import Job, Outcome, Step
from reelmill.operators import Device
from reelmill.planning import Plan
from reelmill.progress import progress_bar, say
from reelmill.store.layout import Store
from reelmill.store.leases import leased, remove_dead_runs
from reelmill.work.ledger import Ledger, RunResult
from reelmill.work.schedule import Schedule
from reelmill.work.staging import Stager, is_packed
from reelmill.work.worker import Worker

# A file of this size is probably long enough to give another worker a piece.
BYTES_A_PIECE = 10**7
CHECKED_FILES = 20


def run_plan(plan: Plan, inline: bool = False, address: str | None = None) -> RunResult:
    if inline and address:
        raise UserError("--inline works in this process, and --address on a cluster. Give one of them.")
    result = RunResult(0, len(plan.cached_ids), dict(plan.failed))
    steps = plan.ready_steps()
    plan.remember()
    remove_dead_runs(plan.store, plan.config.scratch)
    if plan.jobs:
        plan.make_room()
        with ExitStack() as stack:
            _compute(plan, steps, Ledger(plan, result), stack, inline, address)
    return result


def _compute(
    plan: Plan, steps: dict[str, Step], ledger: Ledger, stack: ExitStack, inline: bool, address: str | None
) -> None:
    settings, sizes = plan.run_settings, [job.item.stamp.size_bytes for job in plan.jobs]
    store = stack.enter_context(leased(plan.store, plan.keys.values()))
    scratch = stack.enter_context(_scratch_folder(plan, store))
    make_worker = partial(Worker, steps, store, segment_rows=settings.segment_frames)

    def announce(means: str) -> None:
        ledger.log.write(opening := f"Computing {count(len(plan.pending_ids), 'sample')} {means}.")
        say(opening)

    pool: Pool | None = None
    if address:
        pool = Cluster(stack.enter_context(connected(address)), settings, _node_check(plan, steps, store, scratch))
        announce(f"on the cluster: {pool}")
    else:
        most_jobs = 1 if inline else settings.workers or sum(1 + size // BYTES_A_PIECE for size in sizes)
        allocation = allocate(settings, most_jobs)
        announce(f"{'inline' if inline else 'with Ray'}: {allocation}")
        if not inline:
            pool = ThisMachine(stack.enter_context(private_ray(allocation.workers, allocation.gpus)), allocation)

    def devices() -> list[Device]:
        return [seat.device for seat in pool.seats()] if pool else [allocation.device]

    packed = [job for job in plan.jobs if is_packed(job, steps)]
    stager = Stager(packed, Path(scratch), settings.scratch_gigabytes * 1e9)
    stack.enter_context(closing(stager))
    loose = [job for job in plan.jobs if not is_packed(job, steps)]
    schedule = Schedule(loose, stager, steps, settings.segment_frames, devices, sum(sizes))
    if pool:
        needs = attrgetter("stages", "is_join")
        outcomes = Supervisor(pool, make_worker, settings.stall_seconds, needs, store.workshop, _may_be_node).run(
            schedule
        )
    else:
        outcomes = _inline(schedule, make_worker, allocation.device)
    advance = stack.enter_context(progress_bar(sizes))
    for job, outcome in outcomes:
        if task := schedule.finish(job, ledger.outcome_of(job, outcome) if isinstance(outcome, Lost) else outcome):
            ledger.record(task)
            advance(job.item.stamp.size_bytes)
    ledger.close()


def _may_be_node(outcome: Outcome) -> bool:
    return any(not failure.is_lasting for failure in outcome.failures.values())


def _inline(
    schedule: Schedule, make_worker: Callable[[Device], Worker], device: Device
) -> Iterator[tuple[Job, Outcome]]:
    worker = make_worker(device)
    while schedule.waiting():
        if job := schedule.take(device):
            yield job, worker.run(job)
        else:
            time.sleep(BRIEF_SECONDS / 10)


def _scratch_folder(plan: Plan, store: Store) -> tempfile.TemporaryDirectory[str]:
    """Only its owner can read it, because the archives may be encrypted."""
    assert store.workshop
    parent = plan.config.scratch or store.workshop
    try:
        return tempfile.TemporaryDirectory(prefix=f"{store.workshop.name}-", dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise UserError(f"The scratch folder {parent} cannot be written: {error.strerror}. Set run.scratch.") from None


def _node_check(plan: Plan, steps: dict[str, Step], store: Store, scratch: str) -> NodeCheck:
    files = sorted(
        {job.item.path for job in plan.jobs if job.item.path and not job.item.packed and job.reads_source(steps)}
    )
    weights = [path for step in steps.values() for path in step.weights.values()]
    operators = tuple(plan.config.stages[name].op for name in steps)
    assert store.workshop
    paths = [*files[:: len(files) // CHECKED_FILES + 1], *weights]
    paths += [Path(scratch)] if any(is_packed(job, steps) for job in plan.jobs) else []
    return NodeCheck(store.workshop, with_sizes(paths), operators, version("reelmill"))
