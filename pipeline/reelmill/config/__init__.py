"""`stages.yaml`, read strictly: any fault is refused before work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reelmill.config.experiments import read_experiments
from reelmill.config.schema import Classification, ColumnRole, Experiment, FileSettings, RunSettings
from reelmill.config.stages import Stage, read_stages
from reelmill.config.validation import validate
from reelmill.config.yaml_file import YamlFile
from reelmill.errors import UserError
from reelmill.plugins import load_plugins
from reelmill.utils.files import AnyPath, user_path, user_place


@dataclass(frozen=True)
class Config:
    # As the user gave it, for messages.
    path: Path
    # Where relative paths start.
    folder: Path
    videos: list[str]
    store: Path
    labels: list[str]
    label_columns: dict[str, ColumnRole]
    label_fps: float | None
    stages: dict[str, Stage]
    experiments: dict[str, Experiment]
    run: RunSettings
    # As given to `--set`.
    overrides: tuple[str, ...] = ()

    @property
    def scratch(self) -> Path | None:
        return self.folder / user_path(self.run.scratch) if self.run.scratch else None

    def stages_of(self, experiment: str) -> list[str]:
        """An experiment's streams, also those of the experiments that it fuses."""
        stages = []
        for name in self.experiments[experiment].inputs:
            stages += [name] if name in self.stages else self.stages_of(name)
        return list(dict.fromkeys(stages))

    def classification(self, name: str) -> Classification:
        experiment = self.experiments[name]
        assert isinstance(experiment, Classification)
        return experiment


def load_config(path: AnyPath, overrides: Sequence[str] = (), plugins: Sequence[AnyPath] = ()) -> Config:
    """An override is like `stages.flow.preset=fast`. `plugins` are Python files with further operators."""
    path = user_path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name the config file, such as stages.yaml; it says where the store is.")
    if not path.is_file():
        raise UserError(f"There is no config file {path}. Write one with `reelmill init`, or name yours with -c.")
    return config_of(YamlFile(path), overrides, plugins)


def config_of(file: YamlFile, overrides: Sequence[str] = (), plugins: Sequence[AnyPath] = ()) -> Config:
    path = file.path
    for override in overrides:
        file.override(override)
    settings = validate(file, (), FileSettings, file.content, "this file")
    stages = read_stages(file, settings.stages, load_plugins(plugins))
    folder = path.parent.resolve()
    return Config(
        path=path,
        folder=folder,
        videos=settings.videos,
        store=folder / user_place(settings.store),
        labels=settings.labels,
        label_columns=settings.label_columns,
        label_fps=settings.label_fps,
        stages=stages,
        experiments=read_experiments(file, settings.experiments, stages),
        run=validate(file, ("run",), RunSettings, settings.run, "run"),
        overrides=tuple(overrides),
    )
