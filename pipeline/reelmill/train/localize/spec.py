"""What a localiser is, and one training of it. Nothing here knows a segment's time."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from reelmill.config.schema import LocalizerSettings
from reelmill.store.layout import Store
from reelmill.train.data.dataset import Dataset
from reelmill.train.data.inputs import MAX_RAW_WIDTH, Input
from reelmill.train.task import TRAINING_VERSION, FitContext
from reelmill.utils.files import json_digest

if TYPE_CHECKING:
    from torch import Tensor, nn

# Changing these needs no new training.
TEST_TIME_SETTINGS: Any = {"rpn": {"similarity_weighting", "prototype_updates"}}


@dataclass(frozen=True)
class LocalizerSpec:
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

    @property
    def is_wide(self) -> bool:
        """A network's features are wide enough to memorise single rows by, and so get other defaults."""
        return any(spec.width > MAX_RAW_WIDTH for spec in self.inputs)


@dataclass(frozen=True, eq=False)
class LocalizerFit:
    design: LocalizerSpec
    dataset: Dataset
    seed: int
    # reelmill 0.1 kept a fit under the names of its stages.
    is_keyed_by_names: bool = False

    parents = ()
    is_network = True

    @cached_property
    def digest(self) -> str:
        streams = [self.dataset.streams[spec.name] for spec in self.design.inputs]
        settings = self.design.settings
        # A second stage learns from the first one's smoothed activations.
        unused = TEST_TIME_SETTINGS | ({} if settings.has_second_stage else {"smooth_seconds": True})
        design = asdict(self.design) | {"settings": settings.model_dump(exclude=unused)}
        if not self.is_keyed_by_names:
            design["inputs"] = [asdict(spec) | {"name": None} for spec in self.design.inputs]
        return json_digest([TRAINING_VERSION, design, streams, self.dataset.digest, self.seed])

    def as_stored(self, store: Store) -> "LocalizerFit":
        earlier = replace(self, is_keyed_by_names=True)
        return earlier if store.fit(earlier.digest).exists() else self

    def run(self, context: FitContext) -> tuple["nn.Module", dict[str, "Tensor"]]:
        from reelmill.train.localize.fitting import fit_localizer

        localizer, curve = fit_localizer(self, context)
        return localizer, {"curve": curve}
