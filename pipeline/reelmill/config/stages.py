"""The graph of stages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter

from reelmill.config.schema import StageSettings
from reelmill.config.validation import validate
from reelmill.config.yaml_file import YamlFile
from reelmill.errors import suggestion, with_all_faults
from reelmill.operators import Consumer, Operator, SideInput, Source, Transform, WholeStream, installed_operators
from reelmill.plugins import Operators, plugin_of
from reelmill.streams import Kind, PixelFrame, StreamType


@dataclass(frozen=True)
class Stage:
    name: str
    op: str
    operator: Operator
    input: str | None
    is_stored: bool
    type: StreamType

    @property
    def side_inputs(self) -> dict[str, str]:
        """Setting -> the stage that it names."""
        named = {setting: getattr(self.operator, setting) for setting in self.operator.marked(SideInput)}
        return {setting: stage for setting, stage in named.items() if stage is not None}

    @property
    def all_inputs(self) -> list[str]:
        return [self.input, *self.side_inputs.values()] if self.input else []


Stages = dict[str, Stage]


def is_readable(name: str, stages: Stages) -> bool:
    """Whether it is stored, or the reader can compute it from what is."""
    stage = stages[name]
    if stage.is_stored:
        return True
    return isinstance(stage.operator, WholeStream) and stage.input is not None and is_readable(stage.input, stages)


def installed_ops(stages: Iterable[Stage]) -> tuple[str, ...]:
    """The operators that every node must have. A plugin's code travels with it."""
    return tuple(stage.op for stage in stages if not plugin_of(stage.operator))


def chain_to(name: str, stages: Stages) -> list[Stage]:
    """From the source to the named stage, along the main inputs."""
    chain = [stages[name]]
    while chain[-1].input:
        chain.append(stages[chain[-1].input])
    return chain[::-1]


def needed_for(names: list[str], stages: Stages) -> Stages:
    """These stages and all that they are made from. Each comes after its inputs."""
    needed: Stages = {}

    def add(name: str) -> None:
        if name not in needed:
            for earlier in stages[name].all_inputs:
                add(earlier)
            needed[name] = stages[name]

    for name in names:
        add(name)
    return needed


def read_stages(file: YamlFile, section: Mapping[str, object], plugins: Operators) -> Stages:
    """Every stage comes after its inputs, and otherwise in the file's order."""
    if not section:
        raise file.error(("stages",), "is empty. `reelmill init` writes an example.")
    stages = with_all_faults(lambda name: _read_stage(file, name, section[name], plugins), section)
    try:
        TopologicalSorter({name: stage.all_inputs for name, stage in stages.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise file.error(
            ("stages", cycle[0], "input"), f"makes a cycle: {' -> '.join(cycle)}. Start the chain at a `decode` stage."
        ) from None
    with_all_faults(partial(_check_inputs, file, stages), stages)
    stages = needed_for(list(stages), stages)
    for name, stage in stages.items():
        stages[name] = replace(stage, type=_derive_type(stage, stages))
    with_all_faults(partial(_check_types, file, stages), stages)
    return stages


def _read_stage(file: YamlFile, name: str, content: object, plugins: Operators) -> Stage:
    place = ("stages", name)
    if not isinstance(content, dict):
        raise file.error(place, "should hold settings, such as {op: tvl1, input: frames}.")
    common_keys = tuple(StageSettings.model_fields)
    common_settings = {key: value for key, value in content.items() if key in common_keys}
    own_settings = {key: value for key, value in content.items() if key not in common_keys}
    common = validate(file, place, StageSettings, common_settings, "a stage")
    operators = installed_operators()
    if common.op not in operators and common.op not in plugins:
        cure = suggestion(common.op, [*operators, *plugins])
        cure += " For one of your own, add --plugin FILE.py, or in Python `plugins`."
        raise file.error((*place, "op"), f'names no operator: "{common.op}". {cure}')
    operator_class = plugins.get(common.op) or operators[common.op].load()
    if taken := [key for key in common_keys if key in operator_class.model_fields]:
        problem = f"has a setting called `{taken[0]}`, as every stage does. Rename the operator's."
        raise file.error((*place, "op"), problem)
    if operator_class.marked(SideInput) and not issubclass(operator_class, Transform):
        raise file.error((*place, "op"), "has a side input, and only a Transform can.")
    operator = validate(file, place, operator_class, own_settings, common.op, common_keys)
    return Stage(name, common.op, operator, common.input, common.store, StreamType.of(operator.gives))


def _kind_for(takes: tuple[str, ...], producer: Operator) -> Kind | None:
    for kind in (producer.gives, producer.converts_to):
        if kind in takes:
            return kind
    return None


def _check_inputs(file: YamlFile, stages: Stages, name: str) -> None:
    stage = stages[name]
    if not isinstance(stage.operator, Consumer):
        if stage.input:
            raise file.error(
                ("stages", name, "input"), f"is not a setting of {stage.op}, which reads files. Remove it."
            )
        return
    suitable = [other.name for other in stages.values() if _kind_for(stage.operator.takes, other.operator)]
    if problem := _input_problem(stage, stage.input, stage.operator.takes, suitable, stages):
        raise file.error(("stages", name, "input"), problem)
    for setting, side_name in stage.side_inputs.items():
        takes = stage.operator.marked(SideInput)[setting].takes
        suitable = [other.name for other in stages.values() if other.operator.gives in takes and other is not stage]
        if problem := _input_problem(stage, side_name, takes, suitable, stages):
            raise file.error(("stages", name, setting), problem)


def _input_problem(
    stage: Stage, named: str | None, takes: tuple[str, ...], suitable: list[str], stages: Stages
) -> str | None:
    kinds = " or ".join(takes)
    cure = suggestion(named, suitable) if suitable else f"Add a stage that gives {kinds}."
    if not named:
        return f"is missing, and {stage.op} needs {kinds}. {cure}"
    if named not in stages:
        return f'names no stage: "{named}". {cure}'
    if named not in suitable:
        return f"gives {stages[named].operator.gives}, but {stage.op} needs {kinds}. {cure}"
    return None


def _derive_type(stage: Stage, stages: Stages) -> StreamType:
    """The types of its inputs must be derived already."""
    frame = stages[stage.input].type.frame if stage.input else None
    if frame is None or stage.operator.gives in ("frames", "depth"):
        frame = PixelFrame(stage.name, stage.operator.picture_size(frame.size if frame else None))
    return stage.operator.output_type(frame)


def input_type(stage: Stage, stages: Stages) -> StreamType:
    """As a consumer gets its input: converted, if it does not take that kind."""
    assert stage.input
    assert isinstance(stage.operator, Consumer)
    producer = stages[stage.input]
    kind = _kind_for(stage.operator.takes, producer.operator)
    assert kind
    return producer.type if kind == producer.type.kind else StreamType.of(kind, producer.type.frame)


def _check_types(file: YamlFile, stages: Stages, name: str) -> None:
    stage = stages[name]
    if not isinstance(stage.operator, Consumer):
        return
    try:
        stage.operator.check_input(input_type(stage, stages))
    except ValueError as error:
        raise file.error(("stages", name, "input"), f"{error}.") from None
    for setting, side_name in stage.side_inputs.items():
        place = ("stages", name, setting)
        if not stages[side_name].is_stored:
            raise file.error(place, f'names "{side_name}", which is not stored. Remove its `store: false`.')
        own_frame = input_type(stage, stages).frame
        side_frame = stages[side_name].type.frame
        if stages[side_name].type.kind == "boxes" and side_frame and side_frame != own_frame:
            raise file.error(
                place, f'names "{side_name}", whose boxes lie in "{side_frame.stage}". Give both stages one `input`.'
            )
        if _files_of(side_name, stages) != _files_of(name, stages):
            raise file.error(
                place, f'names "{side_name}", which is made from other files than the input. It cannot be.'
            )


def _files_of(name: str, stages: Stages) -> tuple[str, list[str]]:
    source = chain_to(name, stages)[0].operator
    assert isinstance(source, Source)
    return source.file_kind()[0], source.path
