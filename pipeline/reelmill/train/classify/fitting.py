"""Building a classifier, training it, and getting its logits."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from reelmill.errors import UserError
from reelmill.evaluation.classes import main_score
from reelmill.meaning.naming import text_head
from reelmill.store.layout import Store
from reelmill.train.classify.calibration import to_probabilities
from reelmill.train.classify.fits import ClassifierFit
from reelmill.train.classify.linear import LinearClassifier
from reelmill.train.classify.linear_fitting import LinearSearch
from reelmill.train.classify.losses import class_loss, output_loss
from reelmill.train.classify.methods import DROPOUT, Model
from reelmill.train.classify.networks import FusedNetwork, StreamNetwork
from reelmill.train.curves import CurveFile
from reelmill.train.data.balancing import drawn
from reelmill.train.data.batches import Batches
from reelmill.train.data.folds import grouped_folds
from reelmill.train.data.preparing import crop_together
from reelmill.train.data.steps import Steps
from reelmill.train.fusion.distill import Distillation
from reelmill.train.fusion.mismatching import mismatch_rates, mismatched
from reelmill.train.task import FitContext
from reelmill.train.trainer import BATCH, Load, Trainer, default_epochs, in_batches, restored

# Of a single stream's epochs. These models start from the single streams' networks.
FUSED_EPOCH_SHARE = 0.5
ENOUGH_SAMPLES = 4000
SEARCH_FOLDS = 3
# The curve has about this many scores of held-out samples.
VALIDATIONS = 10


def build_classifier(model: Model, classes: int, state: Mapping[str, Tensor] | None = None) -> nn.Module:
    """`state` is a fit's tensors."""
    dropout = DROPOUT if model.dropout is None else model.dropout
    network: nn.Module
    if model.is_linear:
        network = LinearClassifier(model.inputs, classes)
    elif model.fusion in (None, "distill"):
        network = StreamNetwork(model.inputs[0], classes, dropout)
    else:
        network = FusedNetwork(model.inputs, str(model.fusion), classes, dropout)
    return restored(network, state)


@torch.no_grad()
def logits_of(network: nn.Module, batches: Iterator[list[Steps]]) -> Tensor:
    """(samples, classes), NaN for a sample that has none of the streams."""
    outputs = map(network, batches)
    return torch.cat([output.logits.where(output.present[:, None], torch.nan) for output in outputs]).cpu()


def fit_classifier(fit: ClassifierFit, context: FitContext) -> tuple[nn.Module, dict[str, Tensor]]:
    """With its "logits" for the test samples, its "held_out" logits, and its learning "curve"."""
    dataset = fit.dataset
    if len(fit.training_samples) < 2 and not fit.model.is_zero_shot:
        names = " or ".join(spec.name for spec in fit.model.used_inputs)
        raise UserError(f"Too few training samples have {names}. Add samples, or leave the stream out.")
    load = partial(_load, context, context.data.batches(dataset, fit.model.inputs))
    targets = torch.as_tensor(dataset.targets, device=context.device)
    torch.manual_seed(fit.seed)
    network = build_classifier(fit.model, len(dataset.classes)).to(context.device)
    logits = torch.full((len(targets), len(dataset.classes)), torch.nan)
    held_out = logits.clone()
    with context.store.writing():
        if isinstance(network, LinearClassifier) and fit.model.is_zero_shot:
            stage = fit.model.inputs[0].name
            network.take_texts(
                text_head(context.data.features.config, stage, dataset.classes, fit.model.prompt or "{}")
            )
            curve = torch.zeros(0)
        elif isinstance(network, LinearClassifier):
            held_out, curve = _fit_linear(fit, network, load, targets, context.store)
        else:
            curve = _fit_network(fit, network, load, targets, context.store)
    if (fit.model.is_zero_shot or not fit.model.is_linear) and len(fit.held_samples):
        held_out[fit.held_samples] = logits_of(network, load(in_batches(fit.held_samples)))
    test = dataset.indices("test")
    if fit.fold is None and len(test):
        logits[test] = logits_of(network, load(in_batches(test)))
    return network, {"logits": logits, "held_out": held_out, "curve": curve}


def _fit_linear(
    fit: ClassifierFit, network: LinearClassifier, load: Load, targets: Tensor, store: Store
) -> tuple[Tensor, Tensor]:
    is_usable = fit.dataset.has_any(fit.model.inputs)
    folds = []
    for train, held in fit.folds:
        if is_usable[train].any() and is_usable[held].any():
            folds.append((train[is_usable[train]], held[is_usable[held]]))
    if not folds:
        raise UserError(
            f"Too few groups have {fit.model.inputs[0].name} to hold one out{fit.dataset.when_tested}. "
            "Add samples, or leave that input out."
        )

    def summarise(has_unit_rows: bool) -> Tensor:
        network.standardise(has_unit_rows, partial(load, _some(fit.training_samples)))
        return torch.cat([network.summaries(batch) for batch in load(in_batches(np.arange(len(targets))))])

    curve_file = CurveFile(store.curve(fit.title, fit.digest))
    search = LinearSearch(
        network, fit.model.inputs[0].encoder, summarise, targets, fit.dataset.weights, folds, curve_file
    )
    result = search.run(fit.training_samples, any(spec.form == "vectors" for spec in fit.model.inputs))
    curve_file.flush()
    return result


def _fit_network(fit: ClassifierFit, network: nn.Module, load: Load, targets: Tensor, store: Store) -> Tensor:
    samples = fit.training_samples
    epochs = fit.model.epochs or default_epochs(len(samples))
    parents = []
    for parent_fit in fit.stream_fits:
        state = load_file(store.fit_file(parent_fit.digest))
        parents.append(build_classifier(parent_fit.model, len(fit.dataset.classes), state).to(targets.device))
    weights = fit.dataset.weights(samples) if fit.dataset.is_balanced else None
    trainee = network
    rates = []
    if isinstance(network, FusedNetwork):
        for branch, parent in zip(network.branches, parents, strict=True):
            branch.load_state_dict(parent.state_dict())
        _search_architecture(fit, network, load, targets)
        rates = mismatch_rates([_held_out_score(single, store) for single in fit.single_fits])
        epochs = max(1, round(FUSED_EPOCH_SHARE * epochs))
    elif parents:
        network.load_state_dict(parents[0].state_dict())
        trainee = Distillation(network, parents[1:]).to(targets.device)  # type: ignore[arg-type]
    else:
        assert isinstance(network, StreamNetwork)
        network.prepare.fit(batch[0] for batch in load(_some(samples)))

    def shuffle(random: np.random.Generator) -> list[np.ndarray]:
        return in_batches(drawn(samples, weights, random), fit.model.batch_size or BATCH)

    def loss(batch: np.ndarray, streams: list[Steps]) -> Tensor:
        side_targets: list[Tensor] = []
        if rates:
            streams, side_targets = mismatched(streams, targets[batch], rates)
        return output_loss(trainee(crop_together(streams)), targets[batch], side_targets)

    trainer = Trainer(
        shuffle=shuffle,
        load=load,
        loss=loss,
        epochs=epochs,
        seed=fit.seed,
        checkpoint=store.fit(fit.digest).with_suffix(".partial"),
        curve_path=store.curve(fit.title, fit.digest),
        learning_rate=fit.model.learning_rate,
        weight_decay=fit.model.weight_decay,
        judge=partial(_validation_columns, fit, network, load, epochs),
    )
    return trainer.run(trainee)


def _held_out_score(fit: ClassifierFit, store: Store) -> float:
    """On the samples that have the stream."""
    logits = fit.held_logits(store)
    held = fit.dataset.balanced(np.flatnonzero(~np.isnan(logits[:, 0])))
    targets = fit.dataset.targets[held]
    return main_score(to_probabilities(logits[held], targets.ndim == 2), targets)


def _validation_columns(
    fit: ClassifierFit, network: nn.Module, load: Load, epochs: int, done: int
) -> dict[str, float | None]:
    """For the user to watch. Nothing is chosen by them."""
    held = fit.held_samples[fit.dataset.has_any(fit.model.used_inputs)[fit.held_samples]]
    if not len(held):
        return {}
    if (epochs - done) % (epochs // VALIDATIONS or 1):
        return {"validation_loss": None, "validation": None}
    batches = _some(held)
    logits = logits_of(network, load(batches))
    targets = fit.dataset.targets[np.concatenate(batches)]
    return {
        "validation_loss": class_loss(logits, torch.as_tensor(targets)).nanmean().item(),
        "validation": main_score(to_probabilities(logits.numpy(), targets.ndim == 2), targets),
    }


def _search_architecture(fit: ClassifierFit, network: FusedNetwork, load: Load, targets: Tensor) -> None:
    """Most fusion methods have nothing to search for, and read no sample."""
    samples = np.concatenate(_some(fit.training_samples))
    groups = fit.dataset.groups[samples]
    if len(set(groups)) == 1:
        groups = samples
    _, held = grouped_folds(fit.dataset.strata[samples], groups, fit.seed, SEARCH_FOLDS)[0]
    is_held = torch.zeros(len(samples), dtype=torch.bool, device=targets.device)
    is_held[held] = True
    taps = map(network.taps, load(in_batches(samples)))
    network.fusion.search(taps, targets[samples], is_held, len(fit.dataset.classes), class_loss)


def _load(context: FitContext, sources: list[Batches], batches: list[np.ndarray]) -> Iterator[list[Steps]]:
    loaders = [source.load(batches) for source in sources]
    for streams in zip(*loaders, strict=True):
        context.data.beat()
        yield [stream.to(context.device) for stream in streams]


def _some(samples: np.ndarray) -> list[np.ndarray]:
    """Batches of enough samples for statistics, or for a search."""
    return in_batches(samples[:: len(samples) // ENOUGH_SAMPLES + 1])
