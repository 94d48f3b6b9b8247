"""Whether there are GPUs that torch can use, and whether one still works."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from reelmill.errors import MachineError, UserError
from reelmill.operators import Device
from reelmill.utils.progress import say

NVIDIA_SMI_SECONDS = 30


class Gpus(NamedTuple):
    usable: int = 0
    # Whether any admits only one process.
    are_exclusive: bool = False
    # Why some cannot be used.
    problem: str = ""


def usable_gpus(wish: str) -> int:
    gpus = Gpus() if wish == "cpu" else visible_gpus()
    if wish == "cuda" and not gpus.usable:
        cure = gpus.problem or "Check the driver and CUDA_VISIBLE_DEVICES."
        raise UserError(f"run.device is cuda, but torch finds no GPU. {cure}")
    return gpus.usable


def gpu_chooser() -> Callable[[], None]:
    """For a new thread to call. A notebook may have chosen its GPU, and torch keeps that choice for one thread only."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return partial(torch.cuda.set_device, torch.cuda.current_device())
    return lambda: None


def _has_driver() -> bool:
    return Path("/dev/nvidiactl").exists() or bool(shutil.which("nvidia-smi"))


@cache
def visible_gpus() -> Gpus:
    # Importing torch takes seconds.
    if not _has_driver():
        return Gpus()
    import torch

    # torch also counts the GPUs of a driver that is too old for it.
    if torch.cuda.device_count() and not torch.cuda.is_available():
        problem = (
            f"The GPU cannot be used: its driver does not run this torch's CUDA {torch.version.cuda}. "
            "Update it, or install a torch for an older CUDA."
        )
        say(problem)
        return Gpus(problem=problem)
    return Gpus(torch.cuda.device_count(), "exclusive" in _compute_modes().lower())


def _compute_modes() -> str:
    command = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=NVIDIA_SMI_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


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
        if "busy or unavailable" in str(error):
            raise MachineError(
                "The GPU is in exclusive mode, and another process holds it. Wait for that, choose another GPU with "
                "CUDA_VISIBLE_DEVICES, or lower run.workers to one for each GPU."
            ) from None
        raise MachineError(
            f"The GPU does not work ({str(error).strip().splitlines()[0]}). Finished work is safe: run again, "
            "install a torch that suits the card, or set `run: {device: cpu}`."
        ) from None
