"""What an experiment consists of: models to fit, and methods that are made of them."""

from dataclasses import dataclass, replace

from reelmill.config import Config
from reelmill.config.methods import AUTO_CANDIDATES, FUSIONS, LATE, LEARNED, POOLED_ENCODERS
from reelmill.train.data.inputs import Input


@dataclass(frozen=True)
class Model:
    """One stream's classifier, or with a `fusion`, an early-fused or distilled one."""

    inputs: tuple[Input, ...]
    fusion: str | None = None
    epochs: int | None = None

    @property
    def is_linear(self) -> bool:
        return all(spec.encoder in POOLED_ENCODERS for spec in self.inputs)

    @property
    def used_inputs(self) -> tuple[Input, ...]:
        """Those that it needs once it is trained."""
        return self.inputs[:1] if self.fusion == "distill" else self.inputs

    @property
    def parents(self) -> list["Model"]:
        """The models that it starts from, or learns from."""
        if not self.fusion or self.is_linear:
            return []
        return [Model((spec,), epochs=self.epochs) for spec in self.inputs]


@dataclass(frozen=True)
class Method:
    """A row of the table: one model, or a late `rule` over several."""

    models: tuple[Model, ...]
    rule: str | None = None

    @property
    def needs_held_out(self) -> bool:
        return self.rule in LEARNED


def fusions_of(config: Config, name: str) -> list[str]:
    experiment = config.classification(name)
    chosen = {"all": FUSIONS, "auto": AUTO_CANDIDATES}.get(next(iter(experiment.fusion), ""), experiment.fusion)
    is_hybrid = any(each not in config.stages for each in experiment.inputs)
    return [fusion for fusion in chosen if fusion in LATE or not is_hybrid]


def design(
    config: Config, name: str, specs: dict[tuple[str, str], Input]
) -> tuple[dict[str, Method], dict[str, Method]]:
    """Each input alone, and each fusion, by name. `specs` are by experiment and stage."""
    experiment = config.classification(name)
    alone = {}
    for each in experiment.inputs:
        if each in config.stages:
            alone[each] = Method((Model((specs[name, each],), epochs=experiment.epochs),))
        else:
            streams, fused = design(config, each, specs)
            alone[each] = next(iter((fused or streams).values()))
    models = tuple(method.models[0] for method in alone.values())
    inputs = tuple(model.inputs[0] for model in models)
    fusions = {}
    for fusion in fusions_of(config, name):
        joint = Model(inputs, fusion, experiment.epochs)
        if fusion != "concat" or not joint.is_linear:
            joint = replace(joint, inputs=tuple(spec.as_sequence() for spec in inputs))
        fusions[fusion] = Method(models, fusion) if fusion in LATE else Method((joint,))
    return alone, fusions
