"""Carrying out fits, in this process or in a Ray worker."""

import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from reelmill.config import Config
from reelmill.errors import UserError
from reelmill.executors.gpus import blaming_a_broken_gpu
from reelmill.operators import Device
from reelmill.store.layout import Store
from reelmill.train.classify.fits import Fit
from reelmill.train.classify.linear import LinearClassifier, Samples, fit_linear
from reelmill.train.classify.methods import Model
from reelmill.train.classify.networks import FusedNetwork, StreamNetwork
from reelmill.train.data.balancing import drawn
from reelmill.train.data.batches import Batches
from reelmill.train.data.folds import grouped_folds
from reelmill.train.data.inputs import Input
from reelmill.train.data.preparing import crop_together
from reelmill.train.data.steps import Steps
from reelmill.train.fusion.distill import Distillation
from reelmill.train.localize.fitting import fit_localizer
from reelmill.train.localize.sequences import Videos
from reelmill.train.localize.spec import LocalizerFit
from reelmill.train.trainer import Load, Trainer, class_loss, default_epochs, in_batches, output_loss, restored
from reelmill.utils.files import atomically
from reelmill.workspace.reader import Features

# Of a single stream's epochs. These models start from the single streams' networks.
FUSED_EPOCH_SHARE = 0.5
ENOUGH_SAMPLES = 4000


def build(model: Model, classes: int, state: Mapping[str, Tensor] | None = None) -> nn.Module:
    """`state` is a fit's tensors."""
    network: nn.Module
    if model.is_linear:
        network = LinearClassifier(model.inputs, classes)
    elif model.fusion in (None, "distill"):
        network = StreamNetwork(model.inputs[0], classes)
    else:
        network = FusedNetwork(model.inputs, str(model.fusion), classes)
    return restored(network, state)


@torch.no_grad()
def logits_of(network: nn.Module, batches: Iterator[list[Steps]]) -> Tensor:
    """(samples, classes), NaN for a sample that has none of the streams."""
    outputs = map(network, batches)
    return torch.cat([output.logits.where(output.present[:, None], torch.nan) for output in outputs]).cpu()


class TrainingWorker:
    def __init__(self, config: Config, device: Device, memory_bytes: int) -> None:
        self._features, self._store, self._device = Features(config), Store(config.store), device
        self._memory_bytes = memory_bytes
        self._held: dict[tuple[object, ...], Batches] = {}
        self._videos: tuple[object, Videos] | None = None
        self.heartbeat = 0

    def prepare(self, fit: Fit | LocalizerFit) -> None:
        """Loading data has a heartbeat of its own, so `run` does it."""

    def run(self, fit: Fit | LocalizerFit) -> None:
        """Save the trained network, with its cost and its results on the samples that it did not see."""
        torch.set_num_threads(self._device.threads)
        torch.backends.cudnn.deterministic = True
        started, path = time.perf_counter(), fit.path(self._store)
        # Fused attention adds up its gradients in no fixed order.
        attention = sdpa_kernel(SDPBackend.MATH) if self._device.is_gpu else nullcontext()
        with blaming_a_broken_gpu(self._device), attention:
            network, results = self._classifier(fit) if isinstance(fit, Fit) else self._localizer(fit)
        tensors = {f"model.{name}": tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
        costs = {"seconds": time.perf_counter() - started, "parameters": sum(p.numel() for p in network.parameters())}
        with self._store.writing(), atomically(path) as temporary:
            temporary.write_bytes(
                save(tensors | results | {name: torch.tensor(value) for name, value in costs.items()})
            )
        for checkpoint in path.parent.glob(f"{path.stem}*.partial"):
            checkpoint.unlink(missing_ok=True)

    def _localizer(self, fit: LocalizerFit) -> tuple[nn.Module, dict[str, Tensor]]:
        source = fit.dataset.digest, fit.design.inputs, fit.design.rows_a_second
        if not self._videos or self._videos[0] != source:
            streams = [self._features[spec.name] for spec in fit.design.inputs]
            self._videos, self._held = (
                (source, Videos(streams, fit.design, fit.dataset.ids, self._memory_bytes, self._beat)),
                {},
            )
        with self._store.writing():
            localizer, curve = fit_localizer(fit, self._videos[1], self._device.name, fit.path(self._store))
        return localizer, {"curve": curve}

    def _classifier(self, fit: Fit) -> tuple[nn.Module, dict[str, Tensor]]:
        """With its "logits" for the test samples, its "held_out" logits, and its learning "curve"."""
        dataset, samples, load = fit.dataset, fit.training_samples, partial(self._load, self._batches(fit))
        if len(samples) < 2:
            names = " or ".join(spec.name for spec in fit.model.used_inputs)
            raise UserError(f"Too few training samples have {names}. Add samples, or leave the stream out.")
        targets = torch.as_tensor(dataset.targets, device=self._device.name)
        torch.manual_seed(fit.seed)
        network = build(fit.model, len(dataset.classes)).to(self._device.name)
        scores = {name: torch.full((len(targets), len(dataset.classes)), torch.nan) for name in ("logits", "held_out")}
        if isinstance(network, LinearClassifier):
            scores["held_out"], scores["curve"] = self._fit_linear(fit, network, load, targets)
        else:
            scores["curve"] = self._fit_network(fit, network, load, targets)
            if len(held := dataset.indices("validation") if fit.fold is None else fit.folds[fit.fold][1]):
                scores["held_out"][held] = logits_of(network, load(in_batches(held)))
        if fit.fold is None:
            scores["logits"][dataset.indices("test")] = logits_of(network, load(in_batches(dataset.indices("test"))))
        return network, scores

    def _fit_linear(self, fit: Fit, network: LinearClassifier, load: Load, targets: Tensor) -> tuple[Tensor, Tensor]:
        for index, prepare in enumerate(network.prepares):
            prepare.fit(batch[index] for batch in load(_some(fit.training_samples)))  # type: ignore[operator]
        usable = fit.dataset.has_any(fit.model.inputs)
        summaries = torch.cat([network.summaries(batch) for batch in load(in_batches(np.arange(len(targets))))])
        folds = [(train[usable[train]], held[usable[held]]) for train, held in fit.folds]
        folds = [(train, held) for train, held in folds if len(train) and len(held)]
        if not folds:
            raise UserError(f"Too few groups have {fit.model.inputs[0].name} to hold one out. Add samples.")
        weights = np.ones(len(targets)) if fit.dataset.weights is None else fit.dataset.weights
        samples = Samples(summaries, targets, torch.as_tensor(weights).to(summaries))
        return fit_linear(network, fit.model.inputs[0].encoder, samples, folds)

    def _fit_network(self, fit: Fit, network: nn.Module, load: Load, targets: Tensor) -> Tensor:
        samples, classes = fit.training_samples, len(fit.dataset.classes)
        parents = [
            build(each.model, classes, load_file(each.path(self._store))).to(targets.device) for each in fit.parents
        ]
        epochs = fit.model.epochs or default_epochs(len(samples))
        trainee = network
        if isinstance(network, FusedNetwork):
            for branch, parent in zip(network.branches, parents, strict=True):
                branch.load_state_dict(parent.state_dict())
            searched = np.concatenate(_some(samples))
            is_held = np.zeros(len(searched), bool)
            groups = fit.dataset.groups[searched] if len(set(fit.dataset.groups[searched])) > 1 else searched
            is_held[grouped_folds(fit.dataset.strata[searched], groups, fit.seed, 3)[0][1]] = True
            taps = map(network.taps, load(in_batches(searched)))
            network.fusion.search(
                taps, targets[searched], torch.as_tensor(is_held, device=targets.device), classes, class_loss
            )
            epochs = max(1, round(FUSED_EPOCH_SHARE * epochs))
        elif parents:
            network.load_state_dict(parents[0].state_dict())
            trainee = Distillation(network, parents[1:]).to(targets.device)  # type: ignore[arg-type]
        else:
            assert isinstance(network, StreamNetwork)
            network.prepare.fit(batch[0] for batch in load(_some(samples)))

        def loss(batch: np.ndarray, streams: list[Steps]) -> Tensor:
            return output_loss(trainee(crop_together(streams)), targets[batch])

        checkpoint = fit.path(self._store).with_suffix(".partial")
        with self._store.writing():
            return Trainer(
                lambda random: in_batches(drawn(samples, fit.dataset.weights, random)),
                load,
                loss,
                epochs,
                fit.seed,
                checkpoint,
            ).run(trainee)

    def _batches(self, fit: Fit) -> list[Batches]:
        """Kept from fit to fit while there is room."""

        def key(spec: Input) -> tuple[object, ...]:
            return fit.dataset.digest, spec.name, spec.steps

        wanted = {key(spec): spec for spec in fit.model.inputs}
        if (
            not wanted.keys() <= self._held.keys()
            and sum(b.held_bytes for b in self._held.values()) > self._memory_bytes / 4
        ):
            self._held = {each: batches for each, batches in self._held.items() if each in wanted}
        for each, spec in wanted.items():
            if each not in self._held:
                room = self._memory_bytes - sum(batches.held_bytes for batches in self._held.values())
                self._held[each] = Batches(
                    self._features[spec.name], spec, fit.dataset.ids, room, self._beat, fit.dataset.parts
                )
        return [self._held[each] for each in wanted]

    def _load(self, sources: list[Batches], batches: list[np.ndarray]) -> Iterator[list[Steps]]:
        for streams in zip(*(source.load(batches) for source in sources), strict=True):
            self._beat()
            yield [stream.to(self._device.name) for stream in streams]

    def _beat(self) -> None:
        self.heartbeat += 1


def _some(samples: np.ndarray) -> list[np.ndarray]:
    """Batches of enough samples for statistics, or for a search."""
    return in_batches(samples[:: len(samples) // ENOUGH_SAMPLES + 1])
