"""From an experiment's settings and its training samples to the methods that are compared."""

from collections import Counter
from functools import cache

from reelmill.config import Config
from reelmill.config.methods import FIXED
from reelmill.config.schema import NETWORK_SETTINGS, SEARCHED_SETTINGS, Classification
from reelmill.errors import UserError, listing
from reelmill.meaning.stage_heads import check_text_aligned
from reelmill.train.classify.methods import Describe, Method, design
from reelmill.train.data.dataset import Dataset, Study
from reelmill.train.data.inputs import Input, describe
from reelmill.workspace.reader import Features

# For each trial of a search, the methods by name. The inputs alone come first.
Designs = list[dict[str, Method]]


def designs_by_dataset(features: Features, name: str, study: Study) -> dict[Dataset, Designs]:
    config = features.config
    experiment = config.classification(name)
    describers = {dataset: _describer(features, dataset) for dataset in study.tested}
    tested = list(describers.values())

    def as_tested(stage: str, encoder: str | None, steps: int | None) -> Input:
        """More samples could tip the saved model to another encoder than the one that the scores are of."""
        return Counter(each(stage, encoder, steps) for each in tested).most_common(1)[0][0]

    describers.setdefault(study.final, as_tested)
    designs = {dataset: _designs(config, experiment, each) for dataset, each in describers.items()}
    _refuse_unused_settings(config, name, designs[study.final])
    _check_zero_shot(config, name, study.final, designs[study.final])
    return designs


def _describer(features: Features, dataset: Dataset) -> Describe:
    train = dataset.usual_samples
    videos = [dataset.videos[index] for index in train]
    spans = [dataset.spans[index] for index in train]
    return cache(lambda stage, encoder, steps: describe(features[stage], videos, encoder, steps, spans))


def _designs(config: Config, experiment: Classification, describe: Describe) -> Designs:
    designs = []
    for trial in experiment.trials():
        alone, fusions = design(config, trial, describe)
        if both := alone.keys() & {*fusions, "auto"} if fusions else None:
            raise UserError(f'The input "{min(both)}" has the name of a fusion method. Rename it.')
        designs.append(alone | fusions)
    return designs


def _check_zero_shot(config: Config, name: str, dataset: Dataset, designs: Designs) -> None:
    experiment = config.classification(name)
    methods = [method for each in designs for method in each.values()]
    stages = {model.inputs[0].name for method in methods for model in method.models if model.is_zero_shot}
    for stage in sorted(stages):
        check_text_aligned(config, stage)
    if not stages and (experiment.prompt or "prompt" in experiment.search):
        raise UserError(f"{name} sets `prompt`, which only `encoder: zero_shot` uses. Set that, or remove the prompt.")
    if stages and experiment.multi_label:
        raise UserError(f"{name}: `zero_shot` picks the best of the classes, so it cannot do `multi_label`.")
    if not dataset.is_seen.any() and (experiment.search or not set(experiment.fusions) <= FIXED.keys()):
        raise UserError(
            f"{name} has no training samples to choose anything on. Remove `search`, or set `fusion: mean`."
        )


def _refuse_unused_settings(config: Config, name: str, designs: Designs) -> None:
    experiment = config.classification(name)
    given = [each for each in SEARCHED_SETTINGS if getattr(experiment, each) is not None or each in experiment.search]
    others = set(experiment.inputs) - config.stages.keys()
    models = [
        method.models[0]
        for methods in designs
        for row, method in methods.items()
        if method.has_own_model and row not in others
    ]
    if given and not models:
        raise UserError(f"{name} sets `{given[0]}`, but it only fuses other experiments. Set that in those.")
    for_networks = [f"`{each}`" for each in given if each in NETWORK_SETTINGS]
    if for_networks and all(model.is_linear for model in models):
        encoders = listing(dict.fromkeys(spec.encoder for model in models for spec in model.inputs))
        raise UserError(
            f"{name} sets {listing(for_networks)}, which only a network uses, and its encoder is {encoders}. "
            "Remove that, or set `encoder: tcn`."
        )
