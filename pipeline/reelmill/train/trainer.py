"""The training loop. A fixed schedule means that nothing is selected, so it needs no validation."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from reelmill.train.curves import CurveFile
from reelmill.train.data.steps import Steps
from reelmill.utils.files import atomically

BATCH = 32
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
WARM_UP_SHARE = 0.1
# Small datasets get about this many updates, within these epochs.
UPDATES = 800
MIN_EPOCHS = 20
MAX_EPOCHS = 80
CHECKPOINT_SECONDS = 120
# Of the loss. It is low enough that an epoch does not begin with skipped updates.
FLOAT16_SCALE = 256.0

Network = TypeVar("Network", bound=nn.Module)
# Batches of sample indices -> each batch's streams, on the device.
Load = Callable[[list[np.ndarray]], Iterator[list[Steps]]]


def default_epochs(samples: int) -> int:
    return min(max(round(UPDATES * BATCH / samples), MIN_EPOCHS), MAX_EPOCHS)


def restored(network: Network, tensors: Mapping[str, Tensor] | None) -> Network:
    """For inference, with the weights among a fit's `tensors` if they are given."""
    if tensors:
        network.load_state_dict({n.removeprefix("model."): t for n, t in tensors.items() if n.startswith("model.")})
    return network.eval()


def in_batches(indices: np.ndarray, size: int = BATCH) -> list[np.ndarray]:
    """Of nearly equal size, since BatchNorm cannot train on a last batch of one."""
    return np.array_split(indices, max(min(math.ceil(len(indices) / size), len(indices) // 2), 1))


@dataclass
class Trainer:
    """Each epoch is seeded apart, so a resumed training ends exactly as an unbroken one."""

    # An epoch's batches of sample indices.
    shuffle: Callable[[np.random.Generator], list[np.ndarray]]
    load: Load
    loss: Callable[[np.ndarray, list[Steps]], Tensor]
    epochs: int
    seed: int
    checkpoint: Path
    curve_path: Path
    # None is the default.
    learning_rate: float | None = None
    weight_decay: float | None = None
    # Further columns of the curve, from the number of epochs that are done.
    judge: Callable[[int], Mapping[str, float | None]] = lambda epochs: {}

    def run(self, model: nn.Module) -> Tensor:
        """(epochs,): the mean loss of each."""
        device = next(model.parameters()).device.type
        has_bfloat16 = device != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False)
        peak_rate = self.learning_rate or LEARNING_RATE
        weight_decay = WEIGHT_DECAY if self.weight_decay is None else self.weight_decay
        optimiser = torch.optim.AdamW(model.parameters(), weight_decay=weight_decay, fused=True)
        saved_at = time.monotonic()
        curve = self._restore(model, optimiser)
        curve_file = CurveFile(self.curve_path, len(curve))
        for epoch in range(len(curve), self.epochs):
            model.train()
            random = np.random.default_rng([self.seed, epoch])
            torch.manual_seed(random.integers(2**62))
            # Anew in each epoch, so that a checkpoint need not hold its state.
            scaler = torch.GradScaler(device, FLOAT16_SCALE, enabled=not has_bfloat16)
            batches = self.shuffle(random)
            total = torch.zeros((), device=device)
            for number, (batch, streams) in enumerate(zip(batches, self.load(batches), strict=True), 1):
                progress = (epoch + number / (len(batches) + 1)) / self.epochs
                rate = peak_rate * min(progress / WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)
                optimiser.param_groups[0]["lr"] = rate
                with torch.autocast(
                    device, torch.bfloat16 if has_bfloat16 else torch.float16, enabled=device == "cuda"
                ):
                    loss = self.loss(batch, streams)
                optimiser.zero_grad()
                scaler.scale(loss).backward()
                scaler.step(optimiser)
                scaler.update()
                total += loss.detach()
            curve = torch.cat([curve, total.cpu()[None] / len(batches)])
            model.eval()
            curve_file.add(
                {"epoch": epoch + 1, "learning_rate": rate, "loss": float(curve[-1]), **self.judge(epoch + 1)}
            )
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                saved_at = time.monotonic()
                self._save(model, optimiser, curve)
        curve_file.flush()
        model.eval()
        return curve

    def _save(self, model: nn.Module, optimiser: torch.optim.Optimizer, curve: Tensor) -> None:
        tensors = {f"model.{name}": tensor for name, tensor in model.state_dict().items()}
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}.{name}": tensor for name, tensor in state.items()}
        with atomically(self.checkpoint) as path:
            path.write_bytes(
                save({name: t.cpu().contiguous() for name, t in tensors.items()} | {"epochs.curve": curve})
            )

    def _restore(self, model: nn.Module, optimiser: torch.optim.Optimizer) -> Tensor:
        """The losses of the epochs that are done."""
        if not self.checkpoint.is_file():
            return torch.zeros(0)
        groups: dict[str, dict[str, Tensor]] = {}
        for name, tensor in load(self.checkpoint.read_bytes()).items():
            group, _, key = name.partition(".")
            groups.setdefault(group, {})[key] = tensor
        model.load_state_dict(groups.pop("model"))
        curve = groups.pop("epochs")["curve"]
        optimiser.load_state_dict(
            optimiser.state_dict() | {"state": {int(index): state for index, state in groups.items()}}
        )
        return curve
