"""Computing several short jobs at once, since one alone cannot fill a GPU's batch."""

import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from reelmill.extraction.jobs import Job, JobResult
from reelmill.extraction.worker import START_UP, Worker

JOBS_AT_ONCE = 8


def compute_side_by_side(jobs: Iterable[Job | JobResult], worker: Worker) -> list[JobResult]:
    """In order. A result stands for a job that has failed already. Jobs that cannot share batches run alone.

    The worker must be prepared for all of them, since setting an operator up would disturb those that are running.
    """
    started = time.perf_counter()
    results: dict[int, JobResult] = {}
    running: dict[int, tuple[Job, Future[JobResult]]] = {}
    pool = ThreadPoolExecutor(JOBS_AT_ONCE)
    try:
        for number, job in enumerate(jobs):
            if isinstance(job, JobResult):
                results[number] = job
            elif worker.may_share_batches(job):
                running[number] = job, pool.submit(worker.compute, job)
            else:
                wait(future for _, future in running.values())
                results[number] = worker.compute(job)
        wait(future for _, future in running.values())
    finally:
        pool.shutdown(cancel_futures=True)
    for number, (job, future) in running.items():
        results[number] = _alone_if_it_failed(job, future.result(), worker)
    if running:
        _count_shared_time_once(list(results.values()), time.perf_counter() - started)
    return [results[number] for number in sorted(results)]


def _alone_if_it_failed(job: Job, result: JobResult, worker: Worker) -> JobResult:
    """The others may have taken the memory that it needed."""
    if all(failure.is_lasting for failure in result.failures.values()):
        return result
    again = worker.run(job)
    again.costs.add(result.costs)
    return again


def _count_shared_time_once(results: list[JobResult], elapsed_seconds: float) -> None:
    """Each job's clock also ran while it waited for the others."""
    counted = [(each.costs.seconds, name) for each in results for name in each.costs.seconds if name != START_UP]
    overlap = sum(seconds[name] for seconds, name in counted) / elapsed_seconds
    for seconds, name in counted:
        seconds[name] /= max(overlap, 1)
