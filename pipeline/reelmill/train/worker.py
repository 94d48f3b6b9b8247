"""Carrying out fits, in this process or in a Ray worker."""

import time
from contextlib import nullcontext

import torch
from safetensors.torch import save
from torch.nn.attention import SDPBackend, sdpa_kernel

from reelmill.config import Config
from reelmill.executors.gpus import blaming_a_broken_gpu
from reelmill.operators import Device
from reelmill.store.layout import Store
from reelmill.train.data.cache import DataCache
from reelmill.train.task import Fit, FitContext
from reelmill.utils.files import atomically
from reelmill.utils.tuning import keep_freed_memory
from reelmill.workspace.reader import Features


class TrainingWorker:
    def __init__(self, config: Config, device: Device, memory_bytes: int) -> None:
        keep_freed_memory()
        self._store = Store(config.store)
        self._device = device
        self._data = DataCache(Features(config), memory_bytes, self._beat)
        self.heartbeat = 0

    def prepare(self, fit: Fit) -> None:
        """Loading data has a heartbeat of its own, so `run` does it."""

    def run(self, fit: Fit) -> None:
        """Store the trained network, with its cost and whatever else the fit returns."""
        torch.set_num_threads(self._device.threads)
        torch.backends.cudnn.deterministic = True
        started = time.perf_counter()
        # Fused attention adds up its gradients in no fixed order.
        attention = sdpa_kernel(SDPBackend.MATH) if self._device.is_gpu else nullcontext()
        with blaming_a_broken_gpu(self._device), attention:
            network, tensors = fit.run(FitContext(self._store, self._data, self._device.name))
        for name, tensor in network.state_dict().items():
            tensors[f"model.{name}"] = tensor.cpu().contiguous()
        tensors["seconds"] = torch.tensor(time.perf_counter() - started)
        tensors["parameters"] = torch.tensor(sum(parameter.numel() for parameter in network.parameters()))

        path = self._store.fit(fit.digest)
        with self._store.writing(), atomically(path) as temporary:
            temporary.write_bytes(save(tensors))
        for checkpoint in path.parent.glob(f"{path.stem}*.partial"):
            checkpoint.unlink(missing_ok=True)

    def _beat(self) -> None:
        self.heartbeat += 1
