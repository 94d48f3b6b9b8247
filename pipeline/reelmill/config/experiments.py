"""Checking experiments against the stages, and against each other."""

import math
import re
from typing import Any

from reelmill.config.methods import EARLY, ENCODERS, FUSIONS, LATE
from reelmill.config.schema import MAX_TRIALS, SEARCHED_SETTINGS, Classification, Experiment, Localization
from reelmill.config.stages import Stage, is_readable
from reelmill.config.validation import validate
from reelmill.config.yaml_file import Place, YamlFile
from reelmill.errors import suggestion, with_all_faults
from reelmill.utils.split_names import split_name

UNTRAINABLE_KINDS = ("frames", "depth", "flow")
TASKS: dict[str, type[Experiment]] = {"classify": Classification, "localize": Localization}
SHORTHANDS = ("all", "auto")


def read_experiments(file: YamlFile, section: dict[str, Any], stages: dict[str, Stage]) -> dict[str, Experiment]:
    experiments = with_all_faults(lambda name: _read(file, name, section[name]), section)
    with_all_faults(lambda name: _check(file, name, experiments, stages), experiments)
    return experiments


def _check(file: YamlFile, name: str, experiments: dict[str, Experiment], stages: dict[str, Stage]) -> None:
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise file.error(
            ("experiments", name), "cannot name a folder. Use up to 100 letters, digits, spaces and _ . + -"
        )
    experiment = experiments[name]
    for setting, problem in (
        ("inputs", _inputs_problem(experiment, stages, experiments)),
        ("fusion", isinstance(experiment, Classification) and _fusion_problem(experiment, stages)),
        ("encoder", isinstance(experiment, Classification) and _encoder_problem(experiment)),
        ("test_split", _split_problem(experiment)),
    ):
        if problem:
            raise file.error(("experiments", name, setting), problem)
    if isinstance(experiment, Classification):
        _check_search(file, ("experiments", name, "search"), experiment)


def _check_search(file: YamlFile, place: Place, experiment: Classification) -> None:
    trials = math.prod(map(len, experiment.search.values()))
    if trials > MAX_TRIALS:
        raise file.error(place, f"has {trials:,} combinations, and {MAX_TRIALS} is the limit. Try fewer values.")
    for setting, values in experiment.search.items():
        if setting not in SEARCHED_SETTINGS:
            raise file.error((*place, setting), f"cannot be searched. {suggestion(setting, SEARCHED_SETTINGS)}")
        if getattr(experiment, setting) is not None:
            raise file.error((*place, setting), "is also set outside `search`. Remove one of them.")
        if not values:
            raise file.error((*place, setting), "lists no value. Give it some, or remove it.")
        for value in values:
            trial = validate(file, place, Classification, {"inputs": experiment.inputs, setting: value}, "a search")
            if problem := _encoder_problem(trial):
                raise file.error((*place, setting), problem)


def _read(file: YamlFile, name: str, content: Any) -> Experiment:
    task = str(content.get("task", "classify")) if isinstance(content, dict) else "classify"
    if task not in TASKS:
        raise file.error(("experiments", name, "task"), f'names no task: "{task}". {suggestion(task, TASKS)}')
    return validate(file, ("experiments", name), TASKS[task], content, f"an experiment to {task}")


def _is_one_model(experiment: Experiment, stages: dict[str, Stage]) -> bool:
    if not isinstance(experiment, Classification) or set(experiment.inputs) - stages.keys():
        return False
    return len(experiment.fusions) <= 1 and set(experiment.fusions) <= {*EARLY, "distill"}


def _inputs_problem(experiment: Experiment, stages: dict[str, Stage], experiments: dict[str, Experiment]) -> str | None:
    usable = [stage.name for stage in stages.values() if stage.operator.gives not in UNTRAINABLE_KINDS]
    for name in experiment.inputs:
        if experiment.inputs.count(name) > 1:
            return f'names "{name}" twice. Remove one.'
        if name in stages:
            if name not in usable:
                return f'needs features, but "{name}" gives {stages[name].operator.gives}. {suggestion(name, usable)}'
            if not is_readable(name, stages):
                return f'names "{name}", which is not stored. Remove its `store: false`.'
        elif name not in experiments or not isinstance(experiment, Classification):
            return f'names no stage: "{name}". {suggestion(name, usable)}'
        elif not _is_one_model(experiments[name], stages):
            return (
                f'names the experiment "{name}", which is not one model of stages. Give that one early method, or none.'
            )
        elif getattr(experiments[name], "search", None):
            return f'names the experiment "{name}", which has a `search`. Give that one the values that it found.'
    return None


def _fusion_problem(experiment: Classification, stages: dict[str, Stage]) -> str | None:
    for name in experiment.fusion:
        if name not in (*FUSIONS, *SHORTHANDS):
            return f'names no method: "{name}". {suggestion(name, (*SHORTHANDS, *FUSIONS))}'
        if name in SHORTHANDS and len(experiment.fusion) > 1:
            return f'lists "{name}" with other methods. Give it alone.'
        if name not in (*LATE, *SHORTHANDS) and set(experiment.inputs) - stages.keys():
            return f"is {name}, but other experiments can only be fused late. {suggestion('', LATE)}"
        if len(experiment.inputs) < 2:
            return "needs two inputs or more. Remove it, or add an input."
    return None


def _encoder_problem(experiment: Classification) -> str | None:
    if isinstance(experiment.encoder, dict) and (unknown := experiment.encoder.keys() - set(experiment.inputs)):
        return f'names "{min(unknown)}", which is no input. {suggestion(min(unknown), experiment.inputs)}'
    for encoder in map(experiment.encoder_of, experiment.inputs):
        if encoder is not None and encoder not in ENCODERS:
            return f'names no encoder: "{encoder}". {suggestion(encoder, ENCODERS)}'
    return None


def _split_problem(experiment: Experiment) -> str | None:
    if experiment.folds:
        return (
            "has no use with `folds`, where each fold is the test once. Remove it." if experiment.test_split else None
        )
    is_same = split_name(experiment.train_split or "train") == split_name(experiment.test_split or "test")
    return "is the training split. Test on another one." if is_same else None
