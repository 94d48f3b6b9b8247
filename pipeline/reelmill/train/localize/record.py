"""What a saved localisation experiment says of its model."""

from typing import NamedTuple

from reelmill.evaluation.segments import Segment
from reelmill.train.localize.spec import LocalizerSpec
from reelmill.train.results import LocalizationResult
from reelmill.train.saved.records import Record


class Link(NamedTuple):
    """The share of the first class's training videos that also show the second."""

    first: int
    second: int
    share: float


class LocalizerRecord(Record):
    """The tensors of a model are saved as `<seed>.<name>`."""

    result: LocalizationResult
    design: LocalizerSpec
    co_occurrence: list[Link]
    # The first seed's worst "false" and "missed" segments.
    mistakes: dict[str, list[Segment]]
    # `predict` shows the segments that score this much.
    threshold: float | None = None
