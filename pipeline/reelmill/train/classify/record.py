"""What a saved classification experiment says of its models."""

from pydantic import BaseModel

from reelmill.train.classify.methods import Model
from reelmill.train.results import ClassificationResult
from reelmill.train.saved.records import Record


class SavedMethod(BaseModel):
    # The late rule, if it has several models.
    rule: str | None
    # Places in the record's `models`.
    models: list[int]
    # As in `Method`.
    voters: tuple[int, ...] = ()


class ClassifierRecord(Record):
    """The tensors of a model are saved as `<seed>.<place in models>.<name>`."""

    result: ClassificationResult
    models: list[Model]
    methods: dict[str, SavedMethod]
    # The usual length of a sample, if the samples were segments of longer videos.
    segment_seconds: float | None = None
