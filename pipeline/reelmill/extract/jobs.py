"""What planning hands to workers, and what they hand back."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from reelmill.operators import PICTURE_KINDS, Operator
from reelmill.sources.catalog import Item
from reelmill.store.failures import Failure
from reelmill.store.writer import Encoding


@dataclass(frozen=True)
class ResolvedStage:
    """A stage with its key, and with its weights once they are on disk."""

    name: str
    operator: Operator
    key: str
    input: str | None
    is_stored: bool
    recipe: list[dict[str, Any]]
    weights: dict[str, Path] = field(default_factory=dict)

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.operator.int8_bound, self.operator.gives in PICTURE_KINDS)


class SegmentRange(NamedTuple):
    """Consecutive segments of a long file. Without a `stop_segment` it runs to the end, wherever that is."""

    first_segment: int
    stop_segment: int | None
    segment_rows: int


class Segmentation(NamedTuple):
    """A worker's finding that these stages are long, and which of their segments are still missing."""

    stages: tuple[str, ...]
    missing: list[int]
    last_segment: int


@dataclass(frozen=True, eq=False)
class Job:
    """One file, with the stages that it lacks. Inputs come before their consumers; those not listed are stored."""

    # More than one where files have the same content.
    sample_ids: tuple[str, ...]
    item: Item
    stages: tuple[str, ...]
    segments: SegmentRange | None = None
    # Whether it only joins the segments.
    is_join: bool = False

    def reads_source(self, stages: dict[str, ResolvedStage]) -> bool:
        return any(stages[name].input is None for name in self.stages)

    def stored(self, stages: dict[str, ResolvedStage]) -> list[str]:
        return [name for name in self.stages if stages[name].is_stored]

    def chain(self, name: str, stages: dict[str, ResolvedStage]) -> list[str]:
        """From this stage back to its root, which is a source or a stored stream."""
        chain = [name]
        while chain[-1] in self.stages and (earlier := stages[chain[-1]].input):
            chain.append(earlier)
        return chain

    def only(self, stored: Collection[str], stages: dict[str, ResolvedStage]) -> "Job":
        """The job that makes just these stages, when its other stored ones are in the store."""
        kept = set(stored)
        for name in reversed(self.stages):
            if name in kept and (earlier := stages[name].input) and not stages[earlier].is_stored:
                kept.add(earlier)
        return replace(self, stages=tuple(name for name in self.stages if name in kept))


@dataclass
class Costs:
    """By stage name."""

    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    rows: Counter[str] = field(default_factory=Counter)
    stored_bytes: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Costs") -> None:
        for name, seconds in other.seconds.items():
            self.seconds[name] += seconds
        self.rows.update(other.rows)
        self.stored_bytes.update(other.stored_bytes)


@dataclass
class JobResult:
    # By stage name.
    failures: dict[str, Failure] = field(default_factory=dict)
    costs: Costs = field(default_factory=Costs)
    # Tracebacks of unexpected errors, for the log.
    details: list[str] = field(default_factory=list)
    source_seconds: float = 0.0
    # Instead of any work.
    segmentation: Segmentation | None = None

    def add(self, other: "JobResult") -> None:
        self.failures = other.failures | self.failures
        self.costs.add(other.costs)
        self.details += other.details
