"""What an experiment consists of: models to fit, and methods that are made of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from reelmill.config import Config
from reelmill.config.methods import AUTO_CANDIDATES, FUSIONS, LATE, LEARNED, POOLED_ENCODERS, ZERO_SHOT
from reelmill.config.schema import Classification
from reelmill.train.data.inputs import Input

# Before a network's last layer.
DROPOUT = 0.3
# The rule by which an early method votes beside the single streams.
VOTE = "weighted_product"

# From a stage, and an experiment's `encoder` and `steps` for it.
Describe = Callable[[str, str | None, int | None], Input]


@dataclass(frozen=True)
class Model:
    """One stream's classifier, or with a `fusion`, an early-fused or distilled one. None is a setting's default."""

    inputs: tuple[Input, ...]
    fusion: str | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    weight_decay: float | None = None
    dropout: float | None = None
    prompt: str | None = None
    # For early fusion: each stream's own model, whose held-out scores say how far to trust that stream.
    singles: tuple["Model", ...] = ()

    @property
    def is_linear(self) -> bool:
        return all(spec.encoder in POOLED_ENCODERS for spec in self.inputs)

    @property
    def is_zero_shot(self) -> bool:
        return self.inputs[0].encoder == ZERO_SHOT

    @property
    def used_inputs(self) -> tuple[Input, ...]:
        """Those that it needs once it is trained."""
        return self.inputs[:1] if self.fusion == "distill" else self.inputs

    @property
    def parents(self) -> list["Model"]:
        """The models that it starts from, or learns from."""
        if not self.fusion or self.is_linear:
            return []
        return [replace(self, inputs=(spec,), fusion=None, singles=()) for spec in self.inputs]


@dataclass(frozen=True)
class Method:
    """A row of the table: one model, or a late `rule` over several."""

    models: tuple[Model, ...]
    rule: str | None = None
    # Whether its first model is no other row's.
    has_own_model: bool = True
    # For a rule over other experiments: how many of the models vote as each of its inputs.
    voters: tuple[int, ...] = ()

    @property
    def needs_held_out(self) -> bool:
        return self.rule in LEARNED or bool(self.voters)


def fusions_of(config: Config, experiment: Classification, singles: tuple[Model, ...]) -> list[str]:
    chosen = {"all": FUSIONS, "auto": AUTO_CANDIDATES}.get(next(iter(experiment.fusions), ""), experiment.fusions)
    if any(each not in config.stages for each in experiment.inputs):
        return [fusion for fusion in chosen if fusion in LATE]
    # Beside linear models, a network takes ten times as long, and gained nothing.
    if experiment.fusions == ["auto"] and all(single.is_linear for single in singles):
        return [fusion for fusion in chosen if fusion in (*LATE, "concat")]
    return list(chosen)


def design(
    config: Config, experiment: Classification, describe: Describe
) -> tuple[dict[str, Method], dict[str, Method]]:
    """Each input alone, and each fusion, by name."""
    alone = {}
    for each in experiment.inputs:
        if each in config.stages:
            spec = describe(each, experiment.encoder_of(each), experiment.steps)
            alone[each] = Method((_model(experiment, (spec,)),))
        else:
            streams, fused = design(config, config.classification(each), describe)
            alone[each] = next(iter((fused or streams).values()))
    models = tuple(model for method in alone.values() for model in method.models)
    voters = tuple(len(method.models) for method in alone.values()) if len(models) > len(alone) else ()
    fusions = {}
    for fusion in fusions_of(config, experiment, models):
        fusions[fusion] = (
            Method(models, fusion, has_own_model=False, voters=voters)
            if fusion in LATE
            else _joint(experiment, models, fusion)
        )
    return alone, fusions


def _joint(experiment: Classification, singles: tuple[Model, ...], fusion: str) -> Method:
    # A joint model is trained, also on a stream that alone is not.
    inputs = tuple(
        replace(each.inputs[0], encoder="linear") if each.is_zero_shot else each.inputs[0] for each in singles
    )
    if fusion != "concat" or not Model(inputs).is_linear:
        inputs = tuple(spec.as_sequence() for spec in inputs)
    joint = _model(experiment, inputs, fusion)
    if fusion == "distill":
        return Method((joint,))
    if not joint.is_linear:
        joint = replace(joint, singles=singles)
    # It starts from the streams' networks. It cannot start from a linear model, and so votes beside it.
    if any(single.is_linear for single in singles):
        return Method((joint, *singles), VOTE)
    return Method((joint,))


def _model(experiment: Classification, inputs: tuple[Input, ...], fusion: str | None = None) -> Model:
    """A linear model takes no network's settings, so trials that differ in those share it."""
    if Model(inputs).is_zero_shot:
        return Model(inputs, prompt=experiment.prompt)
    if Model(inputs).is_linear:
        return Model(inputs, fusion)
    return Model(
        inputs=tuple(replace(spec, channels=experiment.width or spec.channels) for spec in inputs),
        fusion=fusion,
        epochs=experiment.epochs,
        learning_rate=experiment.learning_rate,
        batch_size=experiment.batch_size,
        weight_decay=experiment.weight_decay,
        dropout=experiment.dropout,
    )
