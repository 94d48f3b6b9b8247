"""Whether there are GPUs that torch can use, and whether one still works."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from reelmill.errors import MachineError, UserError
from reelmill.operators import Device
from reelmill.utils.progress import say


def usable_gpus(wish: str) -> int:
    gpus = 0 if wish == "cpu" else _count()
    if wish == "cuda" and not gpus:
        raise UserError("run.device is cuda, but torch finds no GPU. Check the driver and CUDA_VISIBLE_DEVICES.")
    return gpus


def _has_driver() -> bool:
    return Path("/dev/nvidiactl").exists() or bool(shutil.which("nvidia-smi"))


@cache
def _count() -> int:
    # Importing torch takes seconds.
    if not _has_driver():
        return 0
    import torch

    # torch also counts the GPUs of a driver that is too old for it.
    if torch.cuda.device_count() and not torch.cuda.is_available():
        say(f"The GPU cannot be used: its driver does not run this torch's CUDA {torch.version.cuda}. Update it.")
        return 0
    return torch.cuda.device_count()


@contextmanager
def blaming_a_broken_gpu(device: Device) -> Iterator[None]:
    """Many CUDA errors last as long as the process, and would fail one sample after another."""
    try:
        yield
    except (RuntimeError, AssertionError):
        if device.is_gpu:
            _try_out(device)
        raise


def _try_out(device: Device) -> None:
    import torch

    try:
        torch.ones(1, device=device.name).sum().item()
    except (RuntimeError, AssertionError) as error:
        raise MachineError(
            f"The GPU does not work ({str(error).strip().splitlines()[0]}). Finished work is safe: run again, "
            "install a torch that suits the card, or set `run: {device: cpu}`."
        ) from None
