"""What an operator is, and how operators are found.

An operator's class holds its parameters. Configs are read without torch, OpenCV or Ray, so its
module imports such libraries inside `setup` or `read`.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from reelmill.streams import Array, Facts, Kind, PixelFrame, Rows, StreamType
from reelmill.utils.file_kinds import VIDEO_SUFFIXES
from reelmill.utils.files import url_problem
from reelmill.weights import Weights
from reelmill.weights.local import named_or_file
from reelmill.weights.tables import sample_table
from reelmill.windows import Window, Windows

Text = Annotated[str, Field(min_length=1)]


def _as_list(value: object) -> object:
    if value is None:
        return []
    return [value] if isinstance(value, str) else value


OneOrMore = Annotated[list[Text], BeforeValidator(_as_list, str | list[str] | None)]


def _checked_paths(paths: str | list[str], takes_buckets: bool) -> str | list[str]:
    for path in [paths] if isinstance(paths, str) else paths:
        if problem := url_problem(path, takes_buckets):
            raise ValueError(f"cannot be used: {problem}")
    return paths


LocalPath = Annotated[Text, AfterValidator(lambda path: _checked_paths(path, takes_buckets=False))]
# These may also lie in a bucket.
Place = Annotated[Text, AfterValidator(lambda path: _checked_paths(path, takes_buckets=True))]
Places = Annotated[OneOrMore, AfterValidator(lambda paths: _checked_paths(paths, takes_buckets=True))]


@dataclass(frozen=True)
class NotInKey:
    """Marks a setting that does not change the rows: `Annotated[int, NotInKey()]`. Unmarked ones enter the key."""


@dataclass(frozen=True)
class Location(NotInKey):
    """Marks a setting that says where samples lie. They count by their content, and a saved model forgets it."""


@dataclass(frozen=True)
class NamesWeights(NotInKey):
    """Marks a setting that names weights. Their content enters the key in its place, and `setup` gets their path."""

    # From the setting's value and the config's folder.
    find: Callable[[str, Path], Weights] = named_or_file
    # What `setup` knows them by. By default, the setting's name.
    role: str | None = None


@dataclass(frozen=True)
class SideInput(NotInKey):
    """Marks a setting that names a second stage to read. That stage's key enters the key in its place.

    Its rows come in `Windows.side`, under the setting's name, one for each row of the main input.
    """

    # The kinds of stream that it accepts.
    takes: tuple[str, ...]


# A name from `reelmill weights`, or a file.
WeightsName = Annotated[str, NamesWeights()]
# A source with such a setting finds each sample's "duration_seconds" among its facts, if the table has it.
DURATIONS = "durations"
DurationTable = Annotated[LocalPath | None, NamesWeights(sample_table, DURATIONS)]
Mark = TypeVar("Mark", bound=NotInKey)


class Selection(NamedTuple):
    """Rows for only the windows that are `kept`. If none ever is, the sample lacks the stream, for this `reason`."""

    data: np.ndarray
    kept: np.ndarray
    reason: str


# An operator's settings, as JSON.
Parameters = dict[str, Any]
Read = Callable[[Path, Facts], Iterator[Rows]]
Compute = Callable[[Windows], Array | Selection]
Render = Callable[[slice], np.ndarray]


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


@dataclass(frozen=True)
class Earlier:
    """What an operator was given for one sample, before its latest correction."""

    # The sample's file. Only a source may open it.
    path: Path
    # What the source noted then. Empty for a file that failed.
    facts: Facts
    # These are for consumers. The function gives all of the input's rows, if they are stored.
    input_type: StreamType
    input_data: Callable[[], np.ndarray | None]


class Operator(Settings):
    # Raise it only when results change: it enters the key.
    version: ClassVar[int]
    # Raise this instead when results change for only some files. `why_outdated` says for which.
    corrections: ClassVar[int] = 0
    # The kind of stream that it makes. `output_type` can say more.
    gives: ClassVar[Kind]
    # Another kind that `convert` can make of it, for consumers that take only that.
    converts_to: ClassVar[Kind | None] = None
    # Parameters that stay out of the key at these values. Adding one here keeps users' stores valid.
    unkeyed_at: ClassVar[Mapping[str, object]] = {}
    # Settings that saved models of format 1 may lack. At their defaults, `predict` finds those models by name.
    added_settings: ClassVar[tuple[str, ...]] = ()
    # Whether a GPU's worker may give it several short samples at once: a source in threads, a transform in one batch.
    mixes_samples: ClassVar[bool] = False

    @classmethod
    def marked(cls, mark_type: type[Mark]) -> dict[str, Mark]:
        """The settings that have such a mark in their type, each with its mark."""
        marks = {}
        for name, field in cls.model_fields.items():
            for mark in field.metadata:
                if isinstance(mark, mark_type):
                    marks[name] = mark
        return marks

    def parameters(self) -> Parameters:
        """Everything that decides the results, apart from the inputs and the weights."""
        at_earlier_values = {name for name, value in self.unkeyed_at.items() if getattr(self, name) == value}
        return self.model_dump(mode="json", by_alias=True, exclude=at_earlier_values | set(self.marked(NotInKey)))

    def find_weights(self, folder: Path) -> dict[str, Weights]:
        """The weights that it needs, by role. Relative paths start at `folder`."""
        found = {}
        for name, mark in self.marked(NamesWeights).items():
            if (value := getattr(self, name)) is not None:
                found[mark.role or name] = mark.find(value, folder)
        return found

    def output_type(self, frame: PixelFrame) -> StreamType:
        """`frame` is what its input's pixels belong to. One that makes pictures is a frame of its own."""
        return StreamType.of(self.gives, frame)

    def picture_size(self, input_size: tuple[int, int] | None) -> tuple[int, int] | None:
        """For one that makes frames: their width and height, if the settings fix them."""
        return input_size

    def why_outdated(self, earlier: Earlier) -> str | None:
        """How the rows that were made of this sample before the latest correction were wrong, if they were."""
        return None

    def uses_gpu(self) -> bool:
        """Whether it would use one. A run in which no stage would has a worker on every core instead."""
        return False

    def memory_bytes(self, weights: dict[str, Path]) -> int:
        """About what `setup` will hold, where that may be gigabytes. A run then has fewer workers, or is refused."""
        return 0

    def int8_bound(self, row_shape: tuple[int, ...]) -> float | None:
        """If set, results are rounded to 255 steps within +-bound, and stored in one byte each."""
        return None

    def validity(self, data: np.ndarray) -> np.ndarray | None:
        """(T,) bool: which rows show anything, for streams in which zeros mean nobody."""
        return None

    def convert(self, data: np.ndarray, facts: Facts) -> np.ndarray:
        return data


class Source(Operator):
    """Turns a sample's file into a stream."""

    # Which files are samples. Sources that read the same kind share one search, and one set of hashes.
    reads: ClassVar[str] = "videos"
    suffixes: ClassVar[frozenset[str]] = VIDEO_SUFFIXES
    reads_image_folders: ClassVar[bool] = False

    # Its own files, instead of the config's `videos`.
    path: Annotated[Places, Location()] = []

    def file_kind(self) -> tuple[str, frozenset[str]]:
        return self.reads, self.suffixes

    def setup(self, device: Device, weights: dict[str, Path]) -> Read:
        """Called once in each worker."""
        return self.read

    @abstractmethod
    def read(self, path: Path, facts: Facts) -> Iterator[Rows]:
        """Yield small blocks, and add to `facts`. Raise `SampleError` or `AbsentError` if there are none to give."""

    def starting_at(self, first_row: int, device: Device) -> Read | None:
        """For one that can skip: what yields the rows from this one on. Otherwise the earlier ones are thrown away."""
        return None

    def duration_seconds(self, path: Path) -> float | None:
        """A cheap guess for estimates, such as what the file's header states."""
        return None

    def guessed_rate(self) -> str | None:
        """The setting that holds a rate which neither the files nor the user have stated."""
        return None

    def estimated_rows(self, path: Path) -> int:
        """Likewise, or 0. Long files are split by it, and a wrong guess only makes the jobs uneven."""
        return 0


class ArraySource(Source):
    """A source that can also take a video that is decoded already."""

    @abstractmethod
    def read_array(self, pictures: np.ndarray, fps: float, facts: Facts) -> Iterator[Rows]:
        """As `read`, of (T, H, W, 3) uint8 RGB."""


class KeyedSource(Source):
    """A source whose `path` may also be one file that holds many samples, keyed by id."""

    @abstractmethod
    def members(self, path: Path) -> list[str] | None:
        """The keys, or None for a file that is one sample."""

    @abstractmethod
    def member_digest(self, path: Path, member: str) -> str: ...

    @abstractmethod
    def read_member(self, path: Path, member: str, facts: Facts) -> Iterator[Rows]: ...


class Consumer(Operator):
    """Makes a stream from another."""

    # The kinds of stream that it accepts.
    takes: ClassVar[tuple[str, ...]]

    def check_input(self, input_type: StreamType) -> None:
        """Raise `ValueError` if these parameters do not suit this input."""


class Transform(Consumer):
    """Turns each window of its input into one row."""

    # Whether its input may stay on the GPU. If not, it always gets NumPy arrays.
    takes_tensors: ClassVar[bool] = False
    # Whether it keeps state from row to row, or drops rows. A sample's batches come in order, from `start` 0.
    is_sequential: ClassVar[bool] = False

    def uses_gpu(self) -> bool:
        return True

    def sliding_window(self) -> Window:
        return Window()

    def batch_size(self, device: Device) -> int:
        return 16

    @abstractmethod
    def setup(self, device: Device, weights: dict[str, Path]) -> Compute:
        """Called once in each worker. The result maps a batch of windows to (windows, ...) rows."""


class WholeStream(Consumer):
    """Needs all its input, which must be small, to make one row for each of its rows.

    It uses only NumPy, so the reader computes it when it is not stored.
    """

    @abstractmethod
    def renderer(self, data: np.ndarray, input_type: StreamType, facts: Facts) -> Render:
        """A function from a slice of rows to those rows of the result."""


@cache
def installed_operators() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group="reelmill.operators"), key=lambda e: e.name)}
