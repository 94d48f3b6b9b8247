"""Where workers may run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, Protocol

from reelmill.errors import MachineError
from reelmill.executors.resources import Allocation
from reelmill.operators import Device


class WorkerSpec(NamedTuple):
    """Room for one worker."""

    node: str
    number: int
    device: Device
    gpu_share: float


def worker_specs(node: str, allocation: Allocation) -> list[WorkerSpec]:
    return [WorkerSpec(node, number, allocation.device, allocation.gpu_share) for number in range(allocation.workers)]


class Pool(Protocol):
    ray: ModuleType
    # What a worker's HOME must be reset to.
    home: str | None

    def specs(self) -> list[WorkerSpec]:
        """As of now: nodes come and go."""

    def placement(self, spec: WorkerSpec) -> dict[str, object]:
        """Ray's options for an actor."""

    def ask(self, node: str, function: Callable[[], str]) -> str | None:
        """What the function returns there, or None if the node does not answer."""

    def is_sound(self, node: str) -> bool:
        """Asked when a worker is lost, to tell a bad job from a bad machine."""

    def retire(self, node: str, reason: str) -> None:
        """Go on without it, or raise `MachineError` if nothing is left."""


@dataclass
class ThisMachine:
    ray: ModuleType
    allocation: Allocation

    def __post_init__(self) -> None:
        self.home: str | None = str(Path.home())
        self._specs = worker_specs("", self.allocation)

    def specs(self) -> list[WorkerSpec]:
        return self._specs

    def placement(self, spec: WorkerSpec) -> dict[str, object]:
        return {"num_cpus": 1, "num_gpus": spec.gpu_share}

    def ask(self, node: str, function: Callable[[], str]) -> str | None:
        return function()

    def is_sound(self, node: str) -> bool:
        return any(each["Alive"] for each in self.ray.nodes())

    def retire(self, node: str, reason: str) -> None:
        raise MachineError(reason)
