"""Checking experiments against the stages."""

import re
from typing import Any

from reelmill.config.schema import Experiment
from reelmill.config.stages import Stage, is_readable
from reelmill.config.validation import validate
from reelmill.config.yaml_file import YamlFile
from reelmill.errors import suggestion
from reelmill.train.fusion import FUSIONS


def read_experiment(file: YamlFile, name: str, content: Any, stages: dict[str, Stage]) -> Experiment:
    place = ("experiments", name)
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise file.error(place, "cannot name a folder. Use up to 100 letters, digits, spaces and _ . + -")
    experiment = validate(file, place, Experiment, content, "an experiment")
    usable = [stage.name for stage in stages.values() if stage.operator.gives not in ("frames", "depth", "flow")]
    for stream in experiment.inputs:
        if stream not in stages:
            raise file.error((*place, "inputs"), f'names no stage: "{stream}". {suggestion(stream, usable)}')
        if stream not in usable:
            problem = f'needs features, but "{stream}" gives {stages[stream].operator.gives}.'
            raise file.error((*place, "inputs"), f"{problem} {suggestion(stream, usable)}")
        if not is_readable(stream, stages):
            raise file.error((*place, "inputs"), f'names "{stream}", which is not stored. Remove its `store: false`.')
        if experiment.inputs.count(stream) > 1:
            raise file.error((*place, "inputs"), f'names "{stream}" twice. Remove one.')
    if experiment.fusion is None and len(experiment.inputs) > 1:
        raise file.error((*place, "fusion"), f"is missing, and several inputs need it. {suggestion('', FUSIONS)}")
    if experiment.fusion is not None and experiment.fusion not in FUSIONS:
        problem = f'names no method: "{experiment.fusion}". {suggestion(experiment.fusion, FUSIONS)}'
        raise file.error((*place, "fusion"), problem)
    if experiment.train_split.casefold() == experiment.test_split.casefold():
        raise file.error((*place, "test_split"), "is the training split. Test on another one.")
    return experiment
