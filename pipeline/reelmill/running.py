"""Carrying out a plan."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from reelmill.errors import count
from reelmill.executors.private_ray import private_ray
from reelmill.executors.resources import Allocation, allocate
from reelmill.executors.supervisor import Lost, Supervisor
from reelmill.jobs import Costs, Job, Outcome, Step
from reelmill.planning import Plan
from reelmill.progress import progress_bar, say
from reelmill.store.failures import Failure, record_failure
from reelmill.store.run_log import RunLog
from reelmill.worker import Worker


@dataclass
class RunResult:
    """Counts of samples. `failed` maps an id to the reason."""

    computed: int
    cached: int
    failed: dict[str, str]
    costs: Costs = field(default_factory=Costs)
    log: Path | None = None


def run_plan(plan: Plan, inline: bool = False) -> RunResult:
    result = RunResult(0, len(plan.cached_ids), dict(plan.failed))
    steps = plan.ready_steps()
    plan.remember()
    if not plan.jobs:
        return result

    settings = plan.config.run
    allocation = allocate(settings, jobs=1 if inline else len(plan.jobs))
    log = RunLog(plan.store)
    opening = f"Computing {count(len(plan.pending_ids), 'sample')} {'inline' if inline else 'with Ray'}: {allocation}."
    log.write(opening)
    say(opening)
    outcomes = _inline(plan, steps, allocation) if inline else _on_ray(plan, steps, allocation)
    with progress_bar([job.item.stamp.size_bytes for job in plan.jobs]) as advance, closing(outcomes):
        for job, outcome in outcomes:
            _record(plan, job, outcome, log, result)
            advance(job.item.stamp.size_bytes)
    result.computed, result.log = len(plan.pending_ids - result.failed.keys()), log.path
    log.write(f"{result.computed} computed, {result.cached} cached, {len(result.failed)} failed.")
    log.summarise(result.costs)
    return result


def _inline(plan: Plan, steps: dict[str, Step], allocation: Allocation) -> Generator[tuple[Job, Outcome], None, None]:
    worker = Worker(steps, plan.store, allocation.device)
    for job in plan.jobs:
        yield job, worker.run(job)


def _on_ray(plan: Plan, steps: dict[str, Step], allocation: Allocation) -> Generator[tuple[Job, Outcome], None, None]:
    make_worker = partial(Worker, steps, plan.store, allocation.device)
    with private_ray(allocation.workers, allocation.gpus) as ray:
        supervisor = Supervisor(
            ray, make_worker, allocation.workers, allocation.gpu_share, plan.config.run.stall_seconds
        )
        for job, outcome in supervisor.run(plan.jobs):
            if isinstance(outcome, Lost):
                missing = (
                    name for name in job.stages if not plan.store.stream(steps[name].key, job.item.content).exists()
                )
                failure = Failure(outcome.reason, is_lasting=False)
                outcome = Outcome({name: failure for name in missing if steps[name].is_stored})
            yield job, outcome


def _record(plan: Plan, job: Job, outcome: Outcome, log: RunLog, result: RunResult) -> None:
    result.costs.add(outcome.costs)
    with plan.store.writing():
        for name in job.stages:
            if name in outcome.failures:
                record_failure(plan.store, plan.steps[name].key, job.item.content, outcome.failures[name])
            else:
                plan.store.failure(plan.steps[name].key, job.item.content).unlink(missing_ok=True)
    names = ", ".join(job.sample_ids)
    if outcome.failures:
        reason = "; ".join(dict.fromkeys(failure.reason for failure in outcome.failures.values()))
        result.failed |= dict.fromkeys(job.sample_ids, reason)
        log.write("\n".join([f"failed {names}: {reason}", *outcome.details]))
    else:
        log.write(f"done {names} in {sum(outcome.costs.seconds.values()):.1f} s")
