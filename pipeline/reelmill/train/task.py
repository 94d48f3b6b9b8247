"""What a kind of experiment must provide. `experiments.py` takes each kind through the same steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

from reelmill.config import Config
from reelmill.train.data.dataset import Study
from reelmill.train.data.inputs import Input
from reelmill.train.results import Predictions, Wanted
from reelmill.train.saved.folder import SavedExperiment, Trained
from reelmill.train.saved.new_samples import NewSamples
from reelmill.workspace.reader import Features

if TYPE_CHECKING:
    from torch import Tensor, nn

    from reelmill.store.layout import Store
    from reelmill.train.data.cache import DataCache

# Raise it when training changes, so that cached fits are not taken for new ones.
TRAINING_VERSION = 2

# An experiment's `task` -> its `Task`.
TASKS = {
    "classify": "reelmill.train.classify.task:ClassificationTask",
    "localize": "reelmill.train.localize.task:LocalizationTask",
}


@dataclass(frozen=True)
class FitContext:
    """What a worker lends to each fit."""

    store: "Store"
    data: "DataCache"
    device: str


class Fit(Protocol):
    """One model, trained with one seed on one set of samples. Each is stored, and never repeated."""

    @property
    def digest(self) -> str:
        """Of all that decides the outcome. It names the fit's file."""

    @property
    def parents(self) -> Sequence["Fit"]:
        """The fits that it starts from."""

    @property
    def is_slow(self) -> bool:
        """Whether it takes long enough to be worth a worker of its own."""

    def run(self, context: FitContext) -> tuple["nn.Module", dict[str, "Tensor"]]:
        """The trained model, and other tensors to store with it."""


class Predictor(Protocol):
    """A saved experiment's models, which it builds once."""

    classes: list[str]

    def inputs(self, wanted: Wanted) -> Sequence[Input]:
        """The streams that it needs for this. It refuses what it cannot give."""

    def __call__(self, samples: NewSamples, wanted: Wanted) -> Predictions: ...


class Task(Protocol):
    name: str
    study: Study
    # Where it is saved. The name holds a digest of all that decides the result.
    folder: Path

    def __init__(self, config: Config, features: Features, name: str) -> None:
        """Prepare: read the labels, look at the streams, and refuse what cannot be trained."""

    def trial_fits(self) -> Sequence[Fit]:
        """What must be trained to choose its settings."""

    def fits(self) -> Sequence[Fit]:
        """All else that must be trained, once the trials are done."""

    def score(self) -> Trained:
        """Test the finished fits, and gather what `save_experiment` writes."""

    @staticmethod
    def predictor(saved: SavedExperiment) -> Predictor: ...

    @staticmethod
    def report(saved: SavedExperiment) -> Mapping[str, object]:
        """The values for the page `report/templates/<task>.html`, with its "record", and "excerpts" to show."""


def task_called(name: str) -> type[Task]:
    task: type[Task] = resolve_name(TASKS[name])
    return task
