"""Extracting from new files exactly what a saved experiment was trained on."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from reelmill.config import Config, load_config
from reelmill.config.schema import RunSettings
from reelmill.config.stages import Stage, chain_to, needed_for
from reelmill.errors import UserError, listing
from reelmill.operators import Source
from reelmill.sources.discovery import fixed_part
from reelmill.store.layout import Store
from reelmill.store.manifests import StageManifest
from reelmill.train.data.inputs import Input
from reelmill.train.saved.folder import RECORD, SavedExperiment
from reelmill.train.saved.records import Extraction
from reelmill.train.saved.upgrading import settings_as_trained
from reelmill.utils.files import user_path
from reelmill.utils.progress import say
from reelmill.weights.hub import ModelFolder
from reelmill.weights.local import WeightsFile
from reelmill.weights.tables import PINNED, SampleTable
from reelmill.workspace.keys import Recipes
from reelmill.workspace.reader import Features, StageStreams

# For fewer samples, starting Ray takes longer than it saves.
MIN_SAMPLES_FOR_RAY = 4


@dataclass(frozen=True)
class NewFiles:
    # Files, folders or globs, or `STAGE=PATH` for one source stage.
    paths: Sequence[str]
    run: RunSettings
    inline: bool


class NewSamples(NamedTuple):
    # Those that files were given for.
    streams: dict[str, StageStreams]
    # The samples that have any of them.
    ids: list[str]
    # The other samples, and why.
    failed: dict[str, str]


@contextmanager
def extracted(saved: SavedExperiment, files: NewFiles, inputs: Sequence[Input]) -> Iterator[NewSamples]:
    """The streams lie in a temporary store."""
    from reelmill.extraction.plan import make_plan
    from reelmill.extraction.run import run_plan

    with tempfile.TemporaryDirectory() as scratch:
        config, names = _config_for(saved, Path(scratch), files, inputs)
        plan = make_plan(config, names)
        failed = run_plan(plan, inline=files.inline or len(plan.samples) < MIN_SAMPLES_FOR_RAY).failed
        features = Features(config)
        streams = {name: features[name] for name in names}
        ids = sorted(set().union(*streams.values()) - failed.keys())
        lacking = dict.fromkeys(plan.samples.keys() - set(ids), f"it has none of the streams {listing(names)}")
        yield NewSamples(streams, ids, lacking | failed)


def _config_for(
    saved: SavedExperiment, scratch: Path, files: NewFiles, inputs: Sequence[Input]
) -> tuple[Config, list[str]]:
    """A config that extracts from these files what training saw, and the inputs that it can make."""
    extraction = saved.read(Extraction)
    origin = (saved.folder / extraction.config_folder).resolve()
    (scratch / "stages.yaml").write_text(json.dumps({"stages": extraction.stages}))
    config = replace(
        load_config(scratch / "stages.yaml"),
        path=saved.folder / RECORD,
        folder=origin if origin.is_dir() else saved.folder.resolve(),
        run=files.run,
    )
    wanted = {spec.name: spec for spec in inputs}
    paths = _paths_by_source(config, set(needed_for(list(wanted), config.stages)), files.paths)
    names = [name for name in wanted if chain_to(name, config.stages)[0].name in paths]
    if not names:
        raise UserError(f"No files were given for {listing(list(wanted))}. Name some.")
    if lacking := [name for name in wanted if name not in names]:
        say(f"No files were given for {listing(lacking)}, so the other streams decide.")

    stages = needed_for(names, config.stages)
    identities = {}
    for name, stage in stages.items():
        changes: dict[str, object] = {"path": paths[name]} if name in paths else {}
        for role, weights in stage.operator.find_weights(origin).items():
            if isinstance(weights, WeightsFile | ModelFolder | SampleTable):
                setting = next(key for key, value in stage.operator if value == weights.label)
                changes[setting] = path = _find_file(saved.folder, weights)
                if isinstance(weights, SampleTable):
                    identities[path] = extraction.weights[name][role] | {PINNED: True}
            else:
                identities[weights.label] = extraction.weights[name][role]
        stages[name] = _changed(stage, changes)
    config = replace(config, stages=stages)
    StageManifest(Store(config.store), config.folder).update(identities, {})

    recipes = Recipes(config, StageManifest(Store(config.store), config.folder))
    for name in names:
        if recipes.recipe(name).key != extraction.keys[name]:
            raise UserError(
                f"{name} would differ from what {saved.folder} was trained on: "
                "its weights or operator changed. Train again."
            )
    for name, stage in stages.items():
        stages[name] = _changed(stage, settings_as_trained(extraction.stages[name], wanted.get(name)))
    return config, names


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
