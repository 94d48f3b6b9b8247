"""A saved experiment, and extracting from new files exactly what it was trained on."""

import glob
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from reelmill.config import Config, load_config
from reelmill.config.schema import RunSettings
from reelmill.config.stages import chain_to
from reelmill.errors import UserError, listing, suggestion
from reelmill.extract.plan import make_plan
from reelmill.extract.run import run_plan
from reelmill.operators import Source
from reelmill.sources.discovery import fixed_part
from reelmill.store.layout import Store, check_format
from reelmill.store.manifests import StageManifest
from reelmill.train.saved.folder import RECORD, TENSORS, config_marker
from reelmill.train.saved.upgrading import settings_as_trained
from reelmill.utils.files import read_json, user_path
from reelmill.utils.progress import say
from reelmill.weights.hub import ModelFolder
from reelmill.weights.local import WeightsFile
from reelmill.workspace.keys import Recipes
from reelmill.workspace.reader import Features, StageStreams

# For fewer samples, starting Ray takes longer than it saves.
MIN_SAMPLES_FOR_RAY = 4


def latest_folder(config: Config, name: str) -> Path:
    """The model of this experiment as the config now states it. Others of that name may lie in the store."""
    if name not in config.experiments:
        raise UserError(
            f'"{name}" is neither a model\'s folder nor an experiment. {suggestion(name, config.experiments)}'
        )
    folders = (config.store / "models").glob(f"{glob.escape(name)}-{'?' * 10}")
    markers = (config_marker(config, name, folder) for folder in folders)
    if latest := max(filter(Path.exists, markers), key=lambda path: path.stat().st_mtime_ns, default=None):
        return latest.parent
    raise UserError(
        f'"{name}" is not trained as {config.path} has it now. Run `reelmill train {name}`, which reuses what it can, '
        "or name an earlier model's folder."
    )


class SavedExperiment:
    def __init__(self, folder: Path, run: RunSettings, inline: bool) -> None:
        try:
            self.record, self.tensors = read_json(folder / RECORD), load_file(folder / TENSORS)
        except (OSError, SafetensorError, UserError):
            raise UserError(f"{folder} lacks a whole {RECORD} and {TENSORS}. Copy the model's folder again.") from None
        check_format(folder / RECORD, self.record["format_version"])
        self._folder, self._run, self._inline = folder, run, inline

    def state(self, prefix: str) -> dict[str, torch.Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in self.tensors.items() if name.startswith(prefix)}

    @contextmanager
    def extracted(
        self, files: Sequence[str], wanted: list[str]
    ) -> Iterator[tuple[dict[str, StageStreams], list[str], dict[str, str]]]:
        """The streams that could be made, the ids that have any, and why the others failed. No store keeps them."""
        with tempfile.TemporaryDirectory() as scratch:
            config, inputs = self._project(Path(scratch), files, wanted)
            plan = make_plan(config, inputs)
            failed = run_plan(plan, inline=self._inline or len(plan.samples) < MIN_SAMPLES_FOR_RAY).failed
            streams = {name: Features(config)[name] for name in inputs}
            ids = sorted(set().union(*streams.values()) - failed.keys())
            lacking = dict.fromkeys(plan.samples.keys() - set(ids), f"it has none of the streams {listing(inputs)}")
            yield streams, ids, lacking | failed

    def _project(self, scratch: Path, files: Sequence[str], wanted: list[str]) -> tuple[Config, list[str]]:
        """A config that extracts from these files exactly what training saw, and the inputs that it can make."""
        (scratch / "stages.yaml").write_text(json.dumps({"stages": self.record["stages"]}))
        config = replace(load_config(scratch / "stages.yaml"), path=self._folder / RECORD, run=self._run)
        paths = _paths_by_source(config, {chain_to(name, config.stages)[0].name for name in wanted}, files)
        inputs = [name for name in wanted if chain_to(name, config.stages)[0].name in paths]
        if not inputs:
            raise UserError(f"No files were given for {listing(wanted)}. Name some.")
        if lacking := [name for name in wanted if name not in inputs]:
            say(f"No files were given for {listing(lacking)}, so the other streams decide.")
        stages, identities = {}, {}
        for stage in {stage.name: stage for name in inputs for stage in chain_to(name, config.stages)}.values():
            changes: dict[str, Any] = {"path": paths[stage.name]} if stage.name in paths else {}
            for role, weights in stage.operator.find_weights(self._origin).items():
                if isinstance(weights, WeightsFile | ModelFolder):
                    changes[next(key for key, value in stage.operator if value == weights.label)] = self._locate(
                        weights.path
                    )
                else:
                    identities[weights.label] = self.record["weights"][stage.name][role]
            stages[stage.name] = replace(stage, operator=stage.operator.model_copy(update=changes))
        config = replace(
            config, stages=stages, folder=self._origin if self._origin.is_dir() else self._folder.resolve()
        )
        StageManifest(Store(config.store), config.folder).update(identities, {})
        recipes = Recipes(config, StageManifest(Store(config.store), config.folder))
        for name in inputs:
            if recipes.recipe(name).key != self.record["keys"][name]:
                raise UserError(
                    f"{name} would differ from what {self._folder} was trained on: "
                    "its weights or operator changed. Train again."
                )
        for name, stage in stages.items():
            operator = stage.operator.model_copy(update=settings_as_trained(self.record, name))
            stages[name] = replace(stage, operator=operator)
        return config, inputs

    @property
    def _origin(self) -> Path:
        return (self._folder / self.record["config_folder"]).resolve()

    def _locate(self, path: Path) -> str:
        for candidate in (self._folder / path.name, path):
            if candidate.exists():
                return str(candidate.absolute())
        raise UserError(f"The model was trained with the weights {path.name}. Copy them into {self._folder}.")


def _paths_by_source(config: Config, names: set[str], files: Sequence[str]) -> dict[str, list[str]]:
    """A plain path goes to every source that reads videos, or else to the only source."""
    sources = {name: operator for name in sorted(names) if isinstance(operator := config.stages[name].operator, Source)}
    plain = [name for name, source in sources.items() if source.reads == "videos" and source.gives != "depth"]
    paths: dict[str, list[str]] = {}
    for file in files:
        name, is_named, path = file.partition("=")
        if is_named and name in config.stages and name not in sources and not config.stages[name].input:
            continue  # The method does not use this source.
        takers, path = ([name], path) if name in sources else (plain or list(sources), file)
        if len(takers) > 1 and not plain:
            raise UserError(f"{file} could be for any of {listing(takers)}. Say which, as in {takers[0]}={file}")
        if not fixed_part(path, Path()).exists():
            raise UserError(f"There is no {path}. Check the path.")
        for taker in takers:
            paths.setdefault(taker, []).append(str(user_path(path).absolute()))
    return paths
