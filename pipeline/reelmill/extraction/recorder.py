"""Keeping account of a run: its counts, its log, and which failures are a sample's own."""

from dataclasses import dataclass, field
from pathlib import Path

from reelmill.errors import MachineError
from reelmill.executors.worker_handle import Lost
from reelmill.extraction.jobs import Costs, Job, JobResult
from reelmill.extraction.plan import Plan
from reelmill.extraction.run_log import RunLog
from reelmill.extraction.schedule import FileState
from reelmill.store.failures import Failure, record_failure

MAX_LOSSES_IN_A_ROW = 10
# So many crashes or stalls may be their files' doing, even if little else was computed.
FEW_LOSSES = 3


@dataclass
class RunResult:
    """Counts of samples. `failed` maps an id to the reason."""

    computed: int
    cached: int
    failed: dict[str, str]
    costs: Costs = field(default_factory=Costs)
    log: Path | None = None


class RunRecorder:
    def __init__(self, plan: Plan, result: RunResult) -> None:
        self._plan = plan
        self._result = result
        self.log = RunLog(plan.store)
        self._losses: set[Failure] = set()
        self._suspects: list[tuple[str, str, Failure]] = []
        self._successes = self._losses_in_a_row = 0

    def result_of(self, job: Job, lost: Lost) -> JobResult:
        """Until the run's end shows that the machine works, it is no lasting failure."""
        plan = self._plan
        failure = Failure(lost.reason, is_lasting=False, setting=plan.setting if lost.may_be_own_fault else None)
        self._losses.add(failure)
        missing = (n for n in job.stored(plan.stages) if not plan.store.is_done(plan.stages[n].key, job.item.content))
        return JobResult(dict.fromkeys(missing, failure), details=[lost.detail] if lost.detail else [])

    def record(self, file: FileState) -> None:
        plan = self._plan
        job = file.job
        result = file.result
        self._result.costs.add(result.costs)
        was_failed = job.sample_ids[0] in plan.retrying
        with plan.store.writing():
            for name in job.stored(plan.stages):
                place = plan.stages[name].key, job.item.content
                if failure := result.failures.get(name):
                    record_failure(plan.store, *place, failure)
                    self._suspects += [(*place, failure)] if failure.setting else []
                elif was_failed:
                    plan.store.failure(*place).unlink(missing_ok=True)
        names = ", ".join(job.sample_ids)
        if not result.failures:
            self._successes += 1
            self._losses_in_a_row = 0
            self.log.write(f"done {names} in {sum(result.costs.seconds.values()):.1f} s")
            return
        reason = "; ".join(dict.fromkeys(failure.reason for failure in result.failures.values()))
        self._result.failed |= dict.fromkeys(job.sample_ids, reason)
        self.log.write("\n".join([f"failed {names}: {reason}", *result.details]))
        self._losses_in_a_row += not was_failed and not self._losses.isdisjoint(result.failures.values())
        if self._losses_in_a_row == MAX_LOSSES_IN_A_ROW:
            raise MachineError(
                f"{MAX_LOSSES_IN_A_ROW} samples in a row took their workers down, so the machine or a stage is at "
                f"fault. The last: {reason}. See {self.log.path}"
            )

    def close(self) -> None:
        """A crash or a stall is a file's own only where other files work."""
        plan = self._plan
        result = self._result
        suspects = len({content for _, content, _ in self._suspects})
        if (self._successes or result.cached) and suspects <= max(FEW_LOSSES, self._successes):
            with plan.store.writing():
                for key, content, failure in self._suspects:
                    record_failure(plan.store, key, content, failure._replace(is_lasting=True))
        result.computed = len(plan.pending_ids - result.failed.keys())
        result.log = self.log.path
        self.log.write(f"{result.computed} computed, {result.cached} cached, {len(result.failed)} failed.")
        self.log.summarise(result.costs)
