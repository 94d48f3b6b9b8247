"""What an operator is, and how operators are found.

An operator's class holds its parameters. Configs are read without torch, OpenCV or Ray, so its
module imports such libraries inside `setup` or `read`.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from reelmill.sources.discovery import VIDEO_SUFFIXES
from reelmill.streams import Array, Facts, Rows
from reelmill.weights import Weights
from reelmill.windows import Window, Windows

Compute = Callable[[Windows], Array]


class Settings(BaseModel):
    """A part of `stages.yaml`: no unknown keys, and no value read as another type."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Device:
    """Where a worker computes. `name` is as torch spells it."""

    name: str = "cpu"
    threads: int = 1

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"


class Operator(Settings):
    # Raise it only when results change: it enters the key.
    version: ClassVar[int]
    # The kind of stream that it makes: "frames", "flow" or "features".
    gives: ClassVar[str]

    def parameters(self) -> dict[str, Any]:
        """Everything that decides the results, apart from the input and the weights."""
        return self.model_dump(mode="json", by_alias=True, exclude={"weights"})

    def find_weights(self, folder: Path) -> Weights | None:
        """The weights that it needs. Relative paths start at `folder`."""
        return None

    def int8_bound(self) -> float | None:
        """If set, results are rounded to 255 steps within +-bound, and stored in one byte each."""
        return None


class Source(Operator):
    """Turns a sample's file into a stream."""

    # Which files in a folder are samples. Sources that read the same kind share one search, and one set of hashes.
    reads: ClassVar[str] = "videos"
    suffixes: ClassVar[frozenset[str]] = VIDEO_SUFFIXES

    @abstractmethod
    def read(self, path: Path, facts: Facts) -> Iterator[Rows]:
        """Yield small blocks, and add to `facts`. Raise `SampleError` for a file that cannot be used."""

    @abstractmethod
    def duration_seconds(self, path: Path) -> float | None:
        """A cheap guess for estimates, such as what the file's header claims."""


class Transform(Operator):
    """Turns each window of its input into one row."""

    # The kinds of stream that it accepts.
    takes: ClassVar[tuple[str, ...]]
    # Whether its input may stay on the GPU. If not, it always gets NumPy arrays.
    takes_tensors: ClassVar[bool] = False

    def sliding_window(self) -> Window:
        return Window()

    def batch_size(self, device: Device) -> int:
        return 16

    def check_input(self, kind: str) -> None:
        """Raise `ValueError` if these parameters do not suit this kind of input."""

    @abstractmethod
    def setup(self, device: Device, weights: Path | None) -> Compute:
        """Called once in each worker. The result maps a batch of windows to (windows, ...) rows."""


@cache
def installed_operators() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group="reelmill.operators"), key=lambda e: e.name)}
