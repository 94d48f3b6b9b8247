"""The content of `experiment.json`. One flat object holds the fields of a task's `Record` and of `Extraction`."""

from pydantic import BaseModel, JsonValue

from reelmill.train.results import Result
from reelmill.weights import Identity


class Curve(BaseModel):
    # A linear model's curve runs over its regularisation strengths, and not over epochs.
    is_linear: bool
    # One list a seed.
    losses: list[list[float]]


class Record(BaseModel):
    """What was trained. Each task adds the fields that describe its models."""

    # The experiment's settings.
    experiment: dict[str, JsonValue]
    seeds: list[int]
    classes: list[str]
    result: Result
    curves: dict[str, Curve]


class Extraction(BaseModel):
    """How the features were made, so that `predict` makes them again from new files."""

    # As in a config, but without the paths of the training files.
    stages: dict[str, dict[str, JsonValue]]
    # Of the stages that the models read.
    keys: dict[str, str]
    # By stage and role.
    weights: dict[str, dict[str, Identity]]
    # Where the stages' relative paths start, from the experiment's folder.
    config_folder: str
