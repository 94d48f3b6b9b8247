"""The graph of stages."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from reelmill.config.schema import StageSettings
from reelmill.config.validation import validate
from reelmill.config.yaml_file import YamlFile
from reelmill.errors import suggestion, with_all_faults
from reelmill.operators import Consumer, Operator, WholeStream, installed_operators


@dataclass(frozen=True)
class Stage:
    name: str
    op: str
    operator: Operator
    input: str | None
    is_stored: bool


def is_readable(name: str, stages: dict[str, Stage]) -> bool:
    """Whether it is stored, or the reader can compute it from what is."""
    stage = stages[name]
    return stage.is_stored or bool(
        isinstance(stage.operator, WholeStream) and stage.input and is_readable(stage.input, stages)
    )


def read_stages(file: YamlFile, section: dict[str, Any]) -> dict[str, Stage]:
    """Every stage comes after its input, and otherwise in the file's order."""
    if not section:
        raise file.error(("stages",), "is empty. `reelmill init` writes an example.")
    stages = with_all_faults(lambda name: _read_stage(file, name, section[name]), section)
    try:
        TopologicalSorter({name: [stage.input] for name, stage in stages.items() if stage.input}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise file.error(
            ("stages", cycle[0], "input"), f"makes a cycle: {' -> '.join(cycle)}. Start the chain at a `decode` stage."
        ) from None
    with_all_faults(lambda name: _check_input(file, stages[name], stages), stages)
    return {stage.name: stage for name in stages for stage in chain_to(name, stages)}


def chain_to(name: str, stages: dict[str, Stage]) -> list[Stage]:
    """From the source to the named stage."""
    chain = [stages[name]]
    while chain[-1].input:
        chain.append(stages[chain[-1].input])
    return chain[::-1]


def _read_stage(file: YamlFile, name: str, content: Any) -> Stage:
    place = ("stages", name)
    if not isinstance(content, dict):
        raise file.error(place, "should hold settings, such as {op: tvl1, input: frames}.")
    common_keys = tuple(StageSettings.model_fields)
    common = validate(file, place, StageSettings, {k: v for k, v in content.items() if k in common_keys}, "a stage")
    operators = installed_operators()
    if common.op not in operators:
        raise file.error((*place, "op"), f'names no operator: "{common.op}". {suggestion(common.op, operators)}')
    parameters = {key: value for key, value in content.items() if key not in common_keys}
    operator_class = operators[common.op].load()
    if taken := [key for key in common_keys if key in operator_class.model_fields]:
        raise file.error(
            (*place, "op"), f"has a setting called `{taken[0]}`, as every stage does. Rename the operator's."
        )
    operator = validate(file, place, operator_class, parameters, common.op, common_keys)
    return Stage(name, common.op, operator, common.input, common.store)


def _kind_for(consumer: Consumer, producer: Operator) -> str | None:
    return next((kind for kind in (producer.gives, producer.converts_to) if kind in consumer.takes), None)


def _check_input(file: YamlFile, stage: Stage, stages: dict[str, Stage]) -> None:
    place = ("stages", stage.name, "input")
    if not isinstance(stage.operator, Consumer):
        if stage.input:
            raise file.error(place, f"is not a setting of {stage.op}, which reads files. Remove it.")
        return
    kinds = " or ".join(stage.operator.takes)
    suitable = [name for name, other in stages.items() if _kind_for(stage.operator, other.operator)]
    cure = suggestion(stage.input, suitable) if suitable else f"Add a stage that gives {kinds}."
    if not stage.input:
        raise file.error(place, f"is missing, and {stage.op} needs {kinds}. {cure}")
    if stage.input not in stages:
        raise file.error(place, f'names no stage: "{stage.input}". {cure}')
    given = _kind_for(stage.operator, stages[stage.input].operator)
    if not given:
        raise file.error(place, f"gives {stages[stage.input].operator.gives}, but {stage.op} needs {kinds}. {cure}")
    try:
        stage.operator.check_input(given)
    except ValueError as error:
        raise file.error(place, f"{error}.") from None
