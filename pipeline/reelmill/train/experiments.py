"""The life of an experiment, whatever its task: prepare, fit, score, save, and later predict."""

import math
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from reelmill.config import Config
from reelmill.config.schema import RunSettings
from reelmill.errors import UserError, suggestion
from reelmill.executors.cluster import check_one_place
from reelmill.train.results import Predictions, Result, Wanted
from reelmill.train.saved.finding import mark_as_latest
from reelmill.train.saved.folder import SavedExperiment, is_saved, save_experiment
from reelmill.train.saved.new_samples import NewFiles, extracted
from reelmill.train.saved.records import Record
from reelmill.train.scheduling import complete
from reelmill.train.task import Task, task_called
from reelmill.utils.progress import say
from reelmill.workspace.reader import Features
from reelmill.workspace.usage import record_usage

# Times are given to the millisecond.
MIN_SECONDS = 0.001


def chosen_experiments(config: Config, names: Sequence[str] = ()) -> list[str]:
    if not config.experiments:
        raise UserError(
            f"{config.path} has no experiments. Add one, such as `experiments: {{rgb: {{inputs: [rgb_i3d]}}}}`."
        )
    for name in names:
        if name not in config.experiments:
            raise UserError(f'{config.path} has no experiment "{name}". {suggestion(name, config.experiments)}')
    return list(names or config.experiments)


def train(
    config: Config, names: Sequence[str] = (), inline: bool = False, address: str | None = None
) -> dict[str, Result]:
    """Each experiment's result. A model that several of them use is fitted once, and none is fitted twice."""
    check_one_place(inline, address)
    features = Features(config)
    tasks = []
    used_keys: dict[str, str] = {}
    for name in chosen_experiments(config, names):
        task_class = task_called(config.experiments[name].task)
        tasks.append(task_class(config, features, name))
        used_keys |= {stage: features[stage].key for stage in config.stages_of(name)}
    record_usage(config, used_keys)
    said: set[str] = set()
    for task in tasks:
        _say_once(task.study.label_notes + task.study.notes, said)

    unsaved = [task for task in tasks if not is_saved(task.folder)]
    complete(config, [fit for task in unsaved for fit in task.trial_fits()], inline, address)
    complete(config, [fit for task in unsaved for fit in task.fits()], inline, address)

    results = {}
    for task in tasks:
        results[task.name] = _result(config, task)
        _say_once(results[task.name]["notes"], said)
    return results


def _result(config: Config, task: Task) -> Result:
    if not is_saved(task.folder):
        # Scoring is many small steps, which threads only slow down, and their number would change the rounding.
        with threadpool_limits(1):
            trained = task.score()
        save_experiment(config, task.name, task.folder, trained)
    mark_as_latest(config, task.name, task.folder)
    result = SavedExperiment(task.folder).read(Record).result
    result["folder"] = str(task.folder)
    return result


def _say_once(notes: list[str], said: set[str]) -> None:
    for note in notes:
        if note not in said:
            say(note)
            said.add(note)


def predict(
    folder: Path,
    paths: Sequence[str],
    wanted: Wanted | None = None,
    run: RunSettings | None = None,
    inline: bool = False,
    plugins: Sequence[Path] = (),
) -> Predictions:
    """The seeds' models are averaged. `paths` are files, folders or globs, or `STAGE=PATH` for one source stage."""
    wanted = checked(wanted or Wanted())
    saved = SavedExperiment(folder)
    predictor = task_called(saved.task).predictor(saved)
    with extracted(saved, NewFiles(paths, run or RunSettings(), inline, plugins), predictor.inputs(wanted)) as samples:
        return predictor(samples, wanted)


def checked(wanted: Wanted) -> Wanted:
    for option, seconds in (("--window-seconds", wanted.window_seconds), ("--stride-seconds", wanted.stride_seconds)):
        if seconds is not None and not MIN_SECONDS <= seconds < math.inf:
            raise UserError(f"{option} should be {MIN_SECONDS} or more, not {seconds}.")
    if wanted.stride_seconds and not wanted.window_seconds:
        raise UserError("--stride-seconds moves a window. Give --window-seconds too.")
    return wanted
