"""What a localiser is, and one training of it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from reelmill.config.schema import LocalizerSettings
from reelmill.train.data.dataset import Dataset
from reelmill.train.data.inputs import Input
from reelmill.train.task import TRAINING_VERSION, FitContext
from reelmill.utils.files import json_digest

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True)
class LocalizerSpec:
    """A saved model that lacks a field has its default."""

    inputs: tuple[Input, ...]
    rows_a_second: float
    # The rows of a long training video.
    long_rows: int
    classes: int
    # Whether some training videos show no action.
    has_background_videos: bool
    settings: LocalizerSettings
    # (classes, F), for the prototypes' graph network. None is one-hot.
    label_features: list[list[float]] | None = None
    # A row holds this many readings of a raw stream side by side. Their mean would hide a gait or a tremor.
    readings_a_row: int = 1
    # For features that were resampled to one length, whatever the video's.
    rows_a_video: int | None = None
    # Each stream has a branch for each of these, which sees about that much around a row.
    context_seconds: tuple[float, ...] = (2.0,)
    # Whether a row has at most one class in `auto`'s first round.
    classes_compete: bool = False
    has_detector: bool = False
    # This share of a video's mean is taken from its wide inputs. Else the scene is learned, and not what happens in it.
    scene_removal: float = 0.0
    min_smooth_rows: int = 1

    @property
    def is_wide(self) -> bool:
        """A network's features are wide enough to memorise single rows by, and so get other defaults."""
        return any(spec.is_wide for spec in self.inputs)

    @property
    def smooth_rows(self) -> int:
        """An odd number."""
        if not self.settings.smooth_seconds:
            return 1
        reach = int((self.settings.smooth_seconds * self.rows_a_second - 1) / 2)
        return max(2 * reach + 1, self.min_smooth_rows)

    @property
    def readings(self) -> list[int]:
        """Of each input, in one row."""
        return [1 if spec.is_wide else self.readings_a_row for spec in self.inputs]


@dataclass(frozen=True, eq=False)
class LocalizerFit:
    design: LocalizerSpec
    dataset: Dataset
    seed: int
    # By training sample, (actions, 3): the class, and the start and end in seconds. Empty for video-level labels.
    actions: dict[int, np.ndarray]

    parents = ()
    is_slow = True

    @property
    def title(self) -> str:
        inputs = "+".join(spec.name for spec in self.design.inputs)
        return "-".join(filter(None, [inputs, self.dataset.name, f"seed{self.seed}"]))

    @cached_property
    def digest(self) -> str:
        streams = [self.dataset.streams[spec.name] for spec in self.design.inputs]
        design = asdict(self.design) | {"settings": self.design.settings.model_dump()}
        design["inputs"] = [asdict(spec) | {"name": None} for spec in self.design.inputs]
        actions = [own.tolist() for own in self.actions.values()]
        return json_digest([TRAINING_VERSION, design, streams, self.dataset.digest, actions, self.seed])

    def run(self, context: FitContext) -> tuple["nn.Module", dict[str, "Tensor"]]:
        from reelmill.train.localize.fitting import Rounds

        return Rounds(self, context).run()
