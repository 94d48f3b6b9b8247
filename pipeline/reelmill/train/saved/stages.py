"""The stages that a saved experiment was trained on, as a config for new files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from reelmill.config import Config, config_of
from reelmill.config.schema import RunSettings
from reelmill.config.stages import Stage, chain_to, needed_for
from reelmill.config.yaml_file import YamlFile
from reelmill.errors import UserError, listing
from reelmill.operators import Source
from reelmill.sources.discovery import fixed_part
from reelmill.store.layout import Store
from reelmill.store.manifests import StageManifest
from reelmill.train.data.inputs import Input
from reelmill.train.saved.folder import RECORD, SavedExperiment
from reelmill.train.saved.records import Extraction
from reelmill.train.saved.upgrading import settings_as_trained
from reelmill.utils.files import user_path, user_place
from reelmill.utils.progress import say
from reelmill.weights.hub import HubModel, ModelFolder, is_of_a_folder
from reelmill.weights.local import WeightsFile
from reelmill.weights.repositories import RepositoryFolder
from reelmill.weights.tables import PINNED, SampleTable
from reelmill.workspace.keys import Recipes


class SavedStages:
    def __init__(self, saved: SavedExperiment, scratch: Path, run: RunSettings, plugins: Sequence[Path]) -> None:
        """Its store lies in `scratch`."""
        self._saved = saved
        self._extraction = saved.read(Extraction)
        # By stage: what the features were made with.
        self.keys = self._extraction.keys
        self._origin = (saved.folder / self._extraction.config_folder).resolve()
        file = YamlFile(saved.folder / RECORD, json.dumps({"stages": self._extraction.stages}))
        folder = self._origin if self._origin.is_dir() else saved.folder.resolve()
        self.config = replace(config_of(file, (), plugins), folder=folder, store=scratch / "features", run=run)
        self._said: set[str] = set()

    def video_sources(self, inputs: Sequence[Input]) -> list[str]:
        sources = self._sources(inputs)
        return [name for name, source in sources.items() if source.reads == "videos" and source.gives != "depth"]

    def paths_by_source(self, files: Sequence[str], inputs: Sequence[Input]) -> dict[str, list[str]]:
        """A plain path goes to every source that reads videos, or else to the only source."""
        stages = self.config.stages
        sources = self._sources(inputs)
        plain = self.video_sources(inputs)
        paths: dict[str, list[str]] = {}
        for file in files:
            name, is_named, path = file.partition("=")
            if is_named and name in stages and name not in sources and not stages[name].input:
                continue  # The method does not use this source.
            takers, path = ([name], path) if name in sources else (plain or list(sources), file)
            if len(takers) > 1 and not plain:
                raise UserError(f"{file} could be for any of {listing(takers)}. Say which, as in {takers[0]}={file}")
            if not fixed_part(path, Path()).exists():
                raise UserError(f"There is no {path}. Check the path.")
            for taker in takers:
                paths.setdefault(taker, []).append(str(user_place(path).absolute()))
        return paths

    def made_from(self, sources: Sequence[str], inputs: Sequence[Input]) -> list[str]:
        """The inputs that these source stages give."""
        wanted = list(dict.fromkeys(spec.name for spec in inputs))
        names = [name for name in wanted if chain_to(name, self.config.stages)[0].name in sources]
        if not names:
            raise UserError(f"No files were given for {listing(wanted)}. Name some.")
        self.say_lacking(names, inputs)
        return names

    def say_lacking(self, names: Sequence[str], inputs: Sequence[Input]) -> None:
        lacking = listing(dict.fromkeys(spec.name for spec in inputs if spec.name not in names))
        if lacking and lacking not in self._said:
            self._said.add(lacking)
            say(f"No files were given for {lacking}, so the other streams decide.")

    def as_trained(
        self, names: list[str], inputs: Sequence[Input], paths: Mapping[str, list[str]]
    ) -> tuple[Config, Recipes]:
        """A config that makes these streams as training saw them, and its recipes. `paths` are by source stage."""
        extraction = self._extraction
        stages = needed_for(names, self.config.stages)
        identities = {}
        for name, stage in stages.items():
            changes: dict[str, object] = {"path": paths[name]} if name in paths else {}
            for role, weights in stage.operator.find_weights(self._origin).items():
                if isinstance(weights, HubModel | RepositoryFolder) and is_of_a_folder(extraction.weights[name][role]):
                    # Its name may look like a repository's, now that the folder has moved.
                    weights = ModelFolder(weights.name, self._origin / user_path(weights.name))
                if isinstance(weights, WeightsFile | ModelFolder | SampleTable):
                    setting = next(key for key, value in stage.operator if value == weights.label)
                    changes[setting] = path = _find_file(self._saved.folder, weights)
                    if isinstance(weights, SampleTable):
                        identities[path] = extraction.weights[name][role] | {PINNED: True}
                else:
                    identities[weights.label] = extraction.weights[name][role]
            stages[name] = _changed(stage, changes)
        config = replace(self.config, stages=stages)
        StageManifest(Store(config.store), config.folder).update(identities, {})

        recipes = Recipes(config, StageManifest(Store(config.store), config.folder))
        for name in names:
            if recipes.recipe(name).key != self.keys[name]:
                raise UserError(
                    f"{name} would differ from what {self._saved.folder} was trained on: "
                    "its weights or operator changed. Train again."
                )
        # So that no file of weights is hashed again.
        recipes.remember()
        specs = {spec.name: spec for spec in inputs}
        for name, stage in stages.items():
            stages[name] = _changed(stage, settings_as_trained(extraction.stages[name], specs.get(name)))
        return config, recipes

    def _sources(self, inputs: Sequence[Input]) -> dict[str, Source]:
        stages = needed_for([spec.name for spec in inputs], self.config.stages)
        return {name: operator for name in sorted(stages) if isinstance(operator := stages[name].operator, Source)}


def _changed(stage: Stage, settings: dict[str, object]) -> Stage:
    return replace(stage, operator=stage.operator.model_copy(update=settings))


def _find_file(folder: Path, weights: WeightsFile | ModelFolder | SampleTable) -> str:
    trained_with = weights.path
    for candidate in (folder / trained_with.name, trained_with):
        if candidate.exists():
            return str(candidate.absolute())
    if isinstance(weights, SampleTable):
        raise UserError(f"The model needs the table {trained_with.name}, with the new samples. Put it into {folder}.")
    raise UserError(f"The model was trained with the weights {trained_with.name}. Copy them into {folder}.")
