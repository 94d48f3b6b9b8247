"""Estimating a plan's hours and gigabytes by timing the start of a few jobs."""

import math
import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

from reelmill.errors import UserError
from reelmill.executors.resources import Allocation, allocate
from reelmill.extraction.jobs import Costs, Job, JobResult
from reelmill.extraction.plan import Plan
from reelmill.extraction.staging import in_archive_order, is_packed, unpacked
from reelmill.extraction.worker import START_UP, Worker
from reelmill.operators import Source
from reelmill.sources.fetching import fetched_or_refused
from reelmill.storage.remote import is_remote
from reelmill.store.layout import Store
from reelmill.store.stream_file import open_stream
from reelmill.streams import Facts

PROBED_JOBS = 4
PROBED_SECONDS = 8
# Lengths vary more than speeds do, and a header is cheap to read.
MEASURED_JOBS = 300


@dataclass(frozen=True)
class Estimate:
    probed_samples: int
    video_hours: float
    allocation: Allocation
    # By stage name. The hours are by the clock, with all workers busy.
    hours: dict[str, float]
    gigabytes: dict[str, float]


def probe(plan: Plan) -> Estimate:
    """Nothing is stored. Each stage's cost per second of video is multiplied by the seconds that it has left."""
    stages = plan.ready_stages()
    allocation = allocate(plan.run_settings, len(plan.jobs))
    jobs = random.Random(0).sample(plan.jobs, len(plan.jobs))
    costs = Costs()
    covered_seconds = dict.fromkeys(stages, 0.0)
    probed = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        worker = Worker(stages, plan.store, allocation.device, output=Store(Path(scratch)))
        warm: set[str] = set()
        lengths = []
        reasons = list[str]()
        for job in _readable(plan, jobs, Path(scratch)):
            if all(probed[name] >= PROBED_JOBS for name in job.stages):
                continue
            if job.reads_source(stages):
                job = replace(job, item=fetched_or_refused(job.item, Path(scratch)))
            if not warm.issuperset(job.stages):
                _run_start(worker, job, plan, 0)  # Compiling and first calls are not what the hours go on.
                warm.update(job.stages)
            result = _run_start(worker, job, plan, PROBED_SECONDS)
            # An array without a rate has no length, and counts as one second.
            seconds = result.source_seconds if 0 < result.source_seconds < math.inf else 1.0
            if not result.failures:
                costs.add(result.costs)
                probed.update(job.stages)
                lengths.append(_length(plan, job) or seconds)
                for name in job.stages:
                    covered_seconds[name] += seconds
            elif len(reasons) < MEASURED_JOBS:
                reasons.append(f"{job.sample_ids[0]}: {next(iter(result.failures.values())).reason}")
            else:
                break
    if not lengths:
        raise UserError(f"Nothing could be timed. {reasons[-1]}")
    costs.seconds.pop(START_UP, None)

    seconds_a_job = mean([length for job in jobs[:MEASURED_JOBS] if (length := _length(plan, job))] or lengths)
    jobs_by_stage = Counter(name for job in jobs for name in job.stages)
    scale = {name: jobs_by_stage[name] * seconds_a_job / covered_seconds[name] for name in stages if probed[name]}
    return Estimate(
        len(lengths),
        len(jobs) * seconds_a_job / 3600,
        allocation,
        {name: costs.seconds[name] * factor / allocation.workers / 3600 for name, factor in scale.items()},
        {name: costs.stored_bytes[name] * factor / 1e9 for name, factor in scale.items()},
    )


def _run_start(worker: Worker, job: Job, plan: Plan, seconds: float) -> JobResult:
    """Side inputs first, as in a run."""
    total = JobResult()
    left = job.stored(plan.stages)
    while left and not total.failures:
        ready = job.ready(left, plan.stages)
        result = worker.run(job.only(ready, plan.stages), seconds)
        total.add(result)
        total.source_seconds = result.source_seconds
        left = [name for name in left if name not in ready]
    return total


def _readable(plan: Plan, jobs: list[Job], scratch: Path) -> Iterator[Job]:
    """Of the files in archives only the first few, because reaching others may take hours."""
    packed = [job for job in jobs if is_packed(job, plan.stages)]
    yield from (job for job in jobs if not is_packed(job, plan.stages))
    yield from unpacked(in_archive_order(packed)[: 3 * PROBED_JOBS], scratch)


def _length(plan: Plan, job: Job) -> float | None:
    first = plan.stages[job.stages[0]]
    if first.input:
        place = plan.stages[first.input].key, job.item.content
        source: Facts = {}
        if plan.store.has_stream(*place):
            source = open_stream(plan.store.stream(*place)).provenance["source"]
        return source.get("duration_seconds")
    assert isinstance(first.operator, Source)
    assert job.item.path
    return None if job.item.packed or is_remote(job.item.path) else first.operator.duration_seconds(job.item.path)
