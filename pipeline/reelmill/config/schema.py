"""The settings of `stages.yaml`, apart from each operator's own."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from reelmill.operators import OneOrMore, Settings, Text

Section = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]


class FileSettings(Settings):
    videos: OneOrMore = []
    store: Text = "features"
    labels: Text | None = None
    stages: Section
    experiments: Section = {}
    run: Section = {}


class StageSettings(Settings):
    """What every stage has, whatever its operator."""

    op: str
    input: str | None = None
    store: bool = True


class RunSettings(Settings):
    """How to compute. None of this enters a key."""

    workers: PositiveInt | None = None
    threads: PositiveInt | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    stall_seconds: PositiveFloat = 600.0


class Experiment(Settings):
    task: Literal["classify"] = "classify"
    inputs: Annotated[OneOrMore, Field(min_length=1)]
    fusion: str | None = None
    seeds: int = Field(1, ge=1, le=100)
    train_split: Text = "train"
    test_split: Text = "test"
