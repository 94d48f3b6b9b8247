"""How many workers this process may run, and on what."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import psutil

from reelmill.errors import count
from reelmill.executors.gpus import usable_gpus
from reelmill.operators import Device

BYTES_PER_WORKER = 2 * 1024**3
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


def allocate(settings: Request, jobs: int) -> Allocation:
    """On this machine."""
    return share_out(settings, jobs, usable_cpus(), usable_gpus(settings.device), usable_memory_bytes())


def share_out(settings: Request, jobs: int, cpus: int, gpus: int, memory_bytes: int) -> Allocation:
    """One worker a core, as far as memory goes. With fewer workers than cores, each gets more threads."""
    affordable = min(cpus // (settings.threads or 1), memory_bytes // BYTES_PER_WORKER)
    if affordable > gpus > 0:
        # Ray fills one GPU before the next, so uneven shares would leave some idle.
        affordable = gpus * min(affordable // gpus, WORKERS_PER_GPU)
    workers = settings.workers or affordable
    workers = max(1, min(workers, jobs))
    return Allocation(workers, Device("cuda" if gpus else "cpu", settings.threads or max(1, cpus // workers)), gpus)


def _environment_number(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0
