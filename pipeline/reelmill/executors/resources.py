"""How many workers this process may run, and on what."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import psutil

from reelmill.errors import UserError, count
from reelmill.executors.gpus import usable_gpus, visible_gpus
from reelmill.operators import Device

BYTES_PER_WORKER = 2 * 1024**3
# The least that a worker needs besides its models.
LIBRARY_BYTES = 10**9
# One worker cannot decode fast enough to fill a GPU.
WORKERS_PER_GPU = 4
CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


class Request(Protocol):
    """What the user asks for. None leaves it to the machine."""

    @property
    def workers(self) -> int | None: ...

    @property
    def threads(self) -> int | None: ...

    @property
    def device(self) -> str: ...


@dataclass(frozen=True)
class Allocation:
    workers: int
    device: Device
    gpus: int

    @property
    def gpu_share(self) -> float:
        """Each worker's. Ray keeps four decimals, and rounding up would leave a worker without room."""
        return self.gpus and math.floor(1e4 / math.ceil(self.workers / self.gpus)) / 1e4

    def __str__(self) -> str:
        place = count(self.gpus, "GPU") if self.gpus else "the CPU"
        return f"{count(self.workers, 'worker')} with {count(self.device.threads, 'thread')} each, on {place}"


def usable_cpus() -> int:
    """The least of the affinity mask, the cgroup's quota and Slurm's allocation."""
    from joblib import cpu_count

    allocated = _environment_number("SLURM_CPUS_PER_TASK") or _environment_number("SLURM_CPUS_ON_NODE")
    return min(cpu_count(), allocated or cpu_count())


def usable_memory_bytes() -> int:
    """The least of what is free, the limits of this cgroup and its parents, and Slurm's allocation."""
    limits = [
        psutil.virtual_memory().available,
        _environment_number("SLURM_MEM_PER_NODE") * 1024**2,
        _environment_number("SLURM_MEM_PER_CPU") * 1024**2 * usable_cpus(),
    ]
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            files = CGROUP_ROOT / folder / "memory.max", CGROUP_ROOT / "memory" / folder / "memory.limit_in_bytes"
            texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
            limits += [int(text) for text in texts if text.isdigit()]
    return min(filter(None, limits))


def allocate(settings: Request, jobs: int, model_bytes: int = 0) -> Allocation:
    """On this machine. Each worker holds `model_bytes` of large models."""
    memory_bytes = usable_memory_bytes()
    gpus = usable_gpus(settings.device)
    are_exclusive = bool(gpus) and visible_gpus().are_exclusive
    allocation = share_out(settings, jobs, usable_cpus(), gpus, memory_bytes, model_bytes, are_exclusive)
    needed_bytes = allocation.workers * (model_bytes + LIBRARY_BYTES)
    if model_bytes and needed_bytes > memory_bytes:
        cure = "Lower run.workers" if allocation.workers > 1 else "Choose a smaller model, run one stage at a time"
        raise UserError(
            f"{count(allocation.workers, 'worker')} with these models would need about {needed_bytes / 1e9:.1f} GB of "
            f"memory, and {memory_bytes / 1e9:.1f} GB are free. {cure}, or free some memory."
        )
    return allocation


def share_out(
    settings: Request,
    jobs: int,
    cpus: int,
    gpus: int,
    memory_bytes: int,
    model_bytes: int = 0,
    are_exclusive: bool = False,
) -> Allocation:
    """One worker a core, as far as memory goes. With fewer workers than cores, each gets more threads."""
    affordable = min(cpus // (settings.threads or 1), memory_bytes // (BYTES_PER_WORKER + model_bytes))
    if affordable > gpus > 0:
        # Ray fills one GPU before the next, so uneven shares would leave some idle.
        affordable = gpus * min(affordable // gpus, 1 if are_exclusive else WORKERS_PER_GPU)
    workers = settings.workers or affordable
    workers = max(1, min(workers, jobs))
    return Allocation(workers, Device("cuda" if gpus else "cpu", settings.threads or max(1, cpus // workers)), gpus)


def _environment_number(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0
