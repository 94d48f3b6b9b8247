"""A trained experiment's folder. It carries the recipe of its features, so it works anywhere."""

import csv
import io
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from reelmill.config import Config
from reelmill.config.stages import chain_to
from reelmill.executors.gpus import usable_gpus
from reelmill.operators import Operator
from reelmill.store.layout import FORMAT_VERSION, Store
from reelmill.store.manifests import StageManifest
from reelmill.train.classify.methods import stages_of
from reelmill.utils.files import atomically, json_digest, read_json, write_json
from reelmill.utils.provenance import circumstances
from reelmill.workspace.keys import Recipes

RECORD, TENSORS = "experiment.json", "model.safetensors"
COLUMNS = (
    "accuracy",
    "accuracy_spread",
    "mean_class_accuracy",
    "mean_average_precision",
    "map_average",
    "map_spread",
    "validation",
    "parameters",
    "seconds",
)


def config_marker(config: Config, name: str, folder: Path) -> Path:
    """An empty file that says that `train` made or reused the folder, and when.

    It is named after the config's place and what the config says of this experiment, so an edit never finds it.
    """
    place = os.path.relpath(config.folder / config.path.name, config.store)
    experiments = [
        config.experiments[each].identity()
        for each in (name, *config.experiments[name].inputs)
        if each in config.experiments
    ]
    stages = [
        (s.op, _stated_settings(s.operator)) for each in stages_of(config, name) for s in chain_to(each, config.stages)
    ]
    words: list[Any] = [place, experiments, stages, config.labels]
    if config.label_columns or config.label_fps:
        words += [config.label_columns, config.label_fps]
    return folder / f".trained-by-{json_digest(words)[:12]}"


def _stated_settings(operator: Operator) -> dict[str, Any]:
    changed = operator.model_dump(exclude_defaults=True)
    return operator.model_dump(mode="json", exclude=set(operator.added_settings) - changed.keys())


def saved_result(config: Config, name: str, folder: Path) -> dict[str, Any]:
    with suppress(OSError):
        config_marker(config, name, folder).touch()
    return read_json(folder / RECORD)["result"] | {"folder": str(folder)}


def table_rows(results: dict[str, dict[str, Any]]) -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    """Each row's experiment, kind, name and figures. The single streams come first."""
    for experiment, result in results.items():
        for kind in ("stream", "fusion"):
            yield from ((experiment, kind, name, figures) for name, figures in result.get(f"{kind}s", {}).items())
        if "map" in result:
            yield experiment, "localiser", result["model"], result


def write_csv(path: Path, results: dict[str, dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["experiment", "kind", "method", *COLUMNS])
    for *names, figures in table_rows(results):
        # A spreadsheet would run a name that begins like a formula.
        cells = [f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name for name in names]
        writer.writerow([*cells, *(figures.get(column, "") for column in COLUMNS)])
    with atomically(path) as temporary:
        temporary.write_bytes(text.getvalue().encode())


def save_experiment(
    config: Config,
    name: str,
    folder: Path,
    record: dict[str, Any],
    tensors: dict[str, np.ndarray],
    scores: dict[str, Any] | None = None,
) -> None:
    """The record comes last, so a folder that has one is complete."""
    store = Store(config.store)
    recipes, inputs = Recipes(config, StageManifest(store, config.folder)), stages_of(config, name)
    stages = {stage.name: stage for each in inputs for stage in chain_to(each, config.stages)}
    extraction = {
        "stages": {
            each: {"op": stage.op, "input": stage.input, "store": stage.is_stored}
            | stage.operator.model_dump(mode="json", by_alias=True, exclude=stage.operator.locations() & {"path"})
            for each, stage in stages.items()
        },
        "keys": {each: recipes.stored_key(each) for each in inputs},
        "weights": {each: recipes.identities(each) for each in stages},
        # Where the stages' relative paths start, from this folder.
        "config_folder": os.path.relpath(config.folder, folder.resolve()),
    }
    with store.writing():
        with atomically(folder / TENSORS) as path:
            path.write_bytes(save(tensors))
        if scores:
            with atomically(folder / "scores.npz") as path, path.open("wb") as file:
                np.savez(file, **scores)
        write_csv(folder / "results.csv", {name: record["result"]})
        device = "cuda" if usable_gpus(config.run.device) else "cpu"
        write_json(
            folder / RECORD,
            {"format_version": FORMAT_VERSION, "name": name, **record, **extraction, **circumstances(device)},
        )
