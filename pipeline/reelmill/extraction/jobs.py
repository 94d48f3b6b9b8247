"""What planning hands to workers, and what they hand back."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from reelmill.config.stages import Stage
from reelmill.sources.items import Item
from reelmill.store.failures import Failure
from reelmill.store.stream import RecipeStep
from reelmill.store.writer import Encoding
from reelmill.streams import PICTURE_KINDS


@dataclass(frozen=True)
class ResolvedStage(Stage):
    """A stage with its key, and with its weights once they are on disk."""

    key: str
    recipe: list[RecipeStep]
    weights: dict[str, Path] = field(default_factory=dict)
    # By content, for a source with a table of them.
    durations: dict[str, float] = field(default_factory=dict)

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.operator.int8_bound, self.operator.gives in PICTURE_KINDS)


def model_bytes(stages: Iterable[ResolvedStage]) -> int:
    return sum(stage.operator.memory_bytes(stage.weights) for stage in stages)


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

    def roots(self, stages: dict[str, ResolvedStage]) -> list[str]:
        return list(dict.fromkeys(self.chain(name, stages)[-1] for name in self.stages))

    def side_inputs(self, name: str, stages: dict[str, ResolvedStage]) -> list[str]:
        """The stored stages that must be whole before this one can begin."""
        computed = [each for each in self.chain(name, stages) if each in self.stages]
        return [side for each in computed for side in stages[each].side_inputs.values()]

    def ready(self, left: list[str], stages: dict[str, ResolvedStage]) -> list[str]:
        """Of the stored stages that are `left` to do, those that wait for none of the others."""
        return [name for name in left if set(self.side_inputs(name, stages)).isdisjoint(left)]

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
