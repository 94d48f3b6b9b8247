"""Finding the saved experiment that a config means. Several of one name may lie in the store."""

import glob
from contextlib import suppress
from pathlib import Path

from reelmill.config import Config
from reelmill.config.stages import needed_for
from reelmill.errors import UserError, listing, suggestion
from reelmill.operators import Operator, Parameters
from reelmill.utils.files import json_digest, relative_place


def mark_as_latest(config: Config, name: str, folder: Path) -> None:
    # A store may be read-only.
    with suppress(OSError):
        _marker(config, name, folder).touch()


def latest_folder(config: Config, name: str) -> Path:
    """The model that `train` last made or reused for this experiment, as the config now states it."""
    if name not in config.experiments:
        cure = suggestion(name, config.experiments)
        raise UserError(f'"{name}" is neither a model\'s folder nor an experiment. {cure}')
    latest = latest_model(config, name)
    if latest is None:
        raise UserError(
            f'"{name}" is not trained as {config.path} has it now. Run `reelmill train {name}`, which reuses what it '
            "can, or name an earlier model's folder."
        )
    return latest


def latest_model(config: Config, name: str) -> Path | None:
    markers = [_marker(config, name, folder) for folder in _models_called(config.store / "models" / name)]
    markers = [marker for marker in markers if marker.is_file()]
    return max(markers, key=lambda marker: marker.stat().st_mtime_ns).parent if markers else None


def only_model_called(path: Path) -> Path:
    """`features/models/late` stands for `features/models/late-HASH`. Any other path stays as it is."""
    folders = _models_called(path) if path.parent.name == "models" and not path.exists() else []
    if len(folders) > 1:
        raise UserError(f"{path} could be any of {listing(each.name for each in folders)}. Name one of them.")
    return folders[0] if folders else path


def _models_called(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{glob.escape(path.name)}-{'?' * 10}"))


def _marker(config: Config, name: str, folder: Path) -> Path:
    """An empty file. It is named after the config's place and what that says of the experiment, so no edit finds it."""
    place = relative_place(config.folder / config.path.name, config.store)
    names = [name, *config.experiments[name].inputs]
    experiments = [config.experiments[each].identity() for each in names if each in config.experiments]
    stages = []
    for each in config.stages_of(name):
        for stage in needed_for([each], config.stages).values():
            stages.append((stage.op, _stated_settings(stage.operator)))
    contents: list[object] = [place, experiments, stages, config.labels]
    if config.label_columns or config.label_fps:
        contents += [config.label_columns, config.label_fps]
    return folder / f".trained-by-{json_digest(contents)[:12]}"


def _stated_settings(operator: Operator) -> Parameters:
    changed = operator.model_dump(exclude_defaults=True)
    return operator.model_dump(mode="json", exclude=set(operator.added_settings) - changed.keys())
