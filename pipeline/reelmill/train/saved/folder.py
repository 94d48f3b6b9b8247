"""The one writer and the one reader of a trained experiment's folder. The folder works anywhere."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from reelmill.config import Config
from reelmill.config.stages import needed_for
from reelmill.errors import UserError
from reelmill.executors.gpus import usable_gpus
from reelmill.operators import Location
from reelmill.storage.cache import with_own_name
from reelmill.store.layout import FORMAT_VERSION, Store, check_format
from reelmill.store.manifests import StageManifest
from reelmill.train.results import Trial
from reelmill.train.saved.records import Extraction, Record
from reelmill.train.tables.spreadsheets import write_results, write_trials
from reelmill.utils.files import atomically, read_json, relative_place, write_json
from reelmill.utils.npz import write_npz
from reelmill.utils.provenance import circumstances
from reelmill.workspace.keys import Recipes

if TYPE_CHECKING:
    from torch import Tensor

RECORD = "experiment.json"
TENSORS = "model.safetensors"
SCORES = "scores.npz"

Part = TypeVar("Part", bound=BaseModel)


@dataclass(frozen=True)
class Trained:
    """All that a task has to save."""

    record: Record
    tensors: dict[str, np.ndarray]
    # File name -> the test samples' scores.
    scores: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    # File name -> what to write there as JSON.
    files: Mapping[str, object] = field(default_factory=dict)


def is_saved(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def save_experiment(config: Config, name: str, folder: Path, trained: Trained) -> None:
    """The record comes last, so a folder that has one is complete."""
    content = {
        "format_version": FORMAT_VERSION,
        "name": name,
        **trained.record.model_dump(),
        **_extraction(config, name, folder).model_dump(),
        **circumstances("cuda" if usable_gpus(config.run.device) else "cpu"),
    }
    with Store(config.store).writing():
        with atomically(folder / TENSORS) as path:
            path.write_bytes(save(trained.tensors))
        for file_name, arrays in trained.scores.items():
            write_npz(folder / file_name, arrays)
        for file_name, file_content in trained.files.items():
            write_json(folder / file_name, file_content, indent=None)
        write_results(folder / "results.csv", {name: trained.record.result})
        if trials := cast(list[Trial], trained.record.result.get("trials")):
            write_trials(folder / "trials.csv", trials)
        write_json(folder / RECORD, content)


def _extraction(config: Config, name: str, folder: Path) -> Extraction:
    recipes = Recipes(config, StageManifest(Store(config.store), config.folder))
    inputs = config.stages_of(name)
    stages = {}
    for stage in needed_for(inputs, config.stages).values():
        training_files = set(stage.operator.marked(Location))
        settings = stage.operator.model_dump(mode="json", by_alias=True, exclude=training_files)
        stages[stage.name] = {"op": stage.op, "input": stage.input, "store": stage.is_stored} | settings
    return Extraction(
        stages=stages,
        keys={each: recipes.stored_key(each) for each in inputs},
        weights={each: recipes.identities(each) for each in stages},
        config_folder=relative_place(config.folder, folder.resolve()),
    )


class SavedExperiment:
    def __init__(self, folder: Path) -> None:
        self._place = folder
        self.folder = with_own_name(folder)
        try:
            self._content = read_json(self.folder / RECORD)
            version = self._content["format_version"]
            self.name: str = self._content["name"]
            self.task: str = self._content["experiment"]["task"]
        except (OSError, KeyError, TypeError, UserError):
            raise self._damaged() from None
        check_format(folder / RECORD, version)

    def read(self, part: type[Part]) -> Part:
        """`part` is a `Record`, or `Extraction`."""
        try:
            return part.model_validate(self._content)
        except ValidationError:
            raise self._damaged() from None

    @cached_property
    def tensors(self) -> dict[str, np.ndarray]:
        try:
            return load_file(self.folder / TENSORS)
        except (OSError, SafetensorError):
            raise self._damaged() from None

    def state(self, prefix: str) -> dict[str, "Tensor"]:
        """The tensors whose names start so, without that start."""
        import torch

        names = [name for name in self.tensors if name.startswith(prefix)]
        return {name.removeprefix(prefix): torch.from_numpy(self.tensors[name]) for name in names}

    def scores(self, name: str) -> np.ndarray:
        with np.load(self.folder / SCORES, allow_pickle=False) as file:
            return np.asarray(file[name])

    def _damaged(self) -> UserError:
        return UserError(f"{self._place} lacks a whole {RECORD} and {TENSORS}. Copy the model's folder again.")
