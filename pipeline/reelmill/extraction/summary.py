"""What `plan` and `status` report."""

from contextlib import suppress
from dataclasses import dataclass, field

from reelmill.errors import UserError, listing
from reelmill.extraction.coverage import Coverage, coverage
from reelmill.extraction.estimate import Estimate
from reelmill.extraction.jobs import Costs
from reelmill.extraction.plan import Plan
from reelmill.extraction.run_log import latest_costs
from reelmill.labels.checking import check_labels
from reelmill.store.stream_file import open_stream
from reelmill.weights.named import Checkpoint


@dataclass(frozen=True)
class StageCounts:
    """Of samples. The `cached` ones include those in which the stream is `absent`."""

    op: str
    key: str
    is_stored: bool
    cached: int
    to_do: int
    failed: int
    absent: int


@dataclass
class Summary:
    samples: int
    cached: int
    to_do: int
    # Id -> reason. Some are also to do, because the next run tries them again.
    failed: dict[str, str]
    stages: dict[str, StageCounts]
    notes: list[str]
    # Id -> what was wrong with the rows that an earlier reelmill stored. These are among those to do.
    outdated: dict[str, str]
    estimate: Estimate | None = None
    # By stage: the share of frames with a person or a face.
    coverage: dict[str, Coverage] = field(default_factory=dict)
    last_run: Costs | None = None

    @classmethod
    def of(cls, plan: Plan) -> "Summary":
        counts_by_stage = {}
        for name, stage in plan.stages.items():
            counts_by_stage[name] = StageCounts(
                plan.config.stages[name].op,
                stage.key,
                stage.is_stored,
                *(plan.counts[name][state] for state in ("cached", "to do", "failed", "absent")),
            )
        counts = len(plan.samples), plan.cached_count, len(plan.pending_ids)
        return cls(*counts, plan.retrying | plan.failed, counts_by_stage, plan.notes(), plan.outdated)

    def add_outlook(self, plan: Plan) -> None:
        """What a run must download first, and what training would say of the labels."""
        operators = (plan.config.stages[name].operator for name in plan.pending_stages)
        weights = (each for operator in operators for each in operator.find_weights(plan.config.folder).values())
        if missing := sorted(
            {each.label for each in weights if isinstance(each, Checkpoint) and not each.path.exists()}
        ):
            self.notes.append(f"To download, by `run` or by `reelmill weights`: {listing(missing)}.")
        try:
            self.notes += check_labels(plan.config, plan.samples)
        except UserError as error:
            self.notes.append(f"Training would stop here: {error}")

    def add_history(self, plan: Plan) -> None:
        self.notes += column_notes(plan)
        self.last_run = latest_costs(plan.store)
        for name, key in plan.keys.items():
            if share := coverage(plan.store, key, plan.some_cached_contents[name]):
                self.coverage[name] = share


def column_notes(plan: Plan) -> list[str]:
    """How each source read the columns of one of its tables, if it left any out."""
    notes = []
    for name, stage in plan.stages.items():
        computed = (job.item.content for job in plan.jobs if name in job.stages)
        content = next(computed, None) or min(plan.some_cached_contents[name], default=None)
        if stage.input or not content or not plan.store.has_stream(stage.key, content):
            continue
        with suppress(UserError):
            facts = open_stream(plan.store.stream(stage.key, content)).provenance["source"]
            if left_out := [f'"{title}" ({reason})' for title, reason in facts.get("left_out", {}).items()]:
                read = listing(facts["columns"] or ["the other columns"])
                notes.append(f"{name} reads {read}, and leaves out {listing(left_out)}. `columns` chooses otherwise.")
    return notes
