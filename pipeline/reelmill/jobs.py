"""What planning hands to workers, and what they hand back."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reelmill.operators import Operator
from reelmill.sources.catalog import Item
from reelmill.store.failures import Failure


@dataclass(frozen=True)
class Step:
    """A stage, resolved."""

    name: str
    operator: Operator
    key: str
    input: str | None
    is_stored: bool
    recipe: list[dict[str, Any]]
    weights: dict[str, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """One file, with the steps that it lacks. Inputs come before their consumers; those not listed are stored."""

    # More than one where files have the same content.
    sample_ids: tuple[str, ...]
    item: Item
    stages: tuple[str, ...]

    def reads_source(self, steps: dict[str, Step]) -> bool:
        return any(steps[name].input is None for name in self.stages)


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
class Outcome:
    # By stage name.
    failures: dict[str, Failure] = field(default_factory=dict)
    costs: Costs = field(default_factory=Costs)
    # Tracebacks of unexpected errors, for the log.
    details: list[str] = field(default_factory=list)
    source_seconds: float = 0.0
