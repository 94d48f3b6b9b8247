"""The `audio` operator."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from reelmill.operators import Device, Earlier, NamesWeights, Parameters, Read, Source
from reelmill.streams import Facts, Rows
from reelmill.utils.file_kinds import VIDEO_SUFFIXES
from reelmill.weights.hub import hub_or_folder

SOUND_SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".m4a", ".aac", ".opus", ".aiff"})
MODEL_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")

# (windows, samples) of 16 kHz sound -> (windows, D).
Describe = Callable[[np.ndarray], np.ndarray]


class Audio(Source):
    """Features of the sound track, for each window of time: (T, D). A silent video lacks this stream."""

    version = 1
    corrections = 1
    gives = "features"

    window_seconds: float = Field(0.64, ge=0.1, le=60)
    stride_seconds: float | None = Field(None, ge=0.01, le=3600)
    on_damage: Literal["fail", "keep"] = "fail"
    # Log-mel statistics, unless one of these is given.
    opensmile: Literal["IS10", "emobase", "eGeMAPSv02", "ComParE_2016"] | None = None
    model: Annotated[str | None, NamesWeights(partial(hub_or_folder, files=MODEL_FILES), role="weights")] = None

    @model_validator(mode="after")
    def _has_one_method(self) -> Self:
        if self.opensmile and self.model:
            raise ValueError("has both opensmile and model. Keep one of them")
        return self

    def file_kind(self) -> tuple[str, frozenset[str]]:
        return ("sound files", VIDEO_SUFFIXES | SOUND_SUFFIXES) if self.path else super().file_kind()

    def parameters(self) -> Parameters:
        return super().parameters() | {"stride_seconds": self.stride_seconds or self.window_seconds}

    def why_outdated(self, earlier: Earlier) -> str | None:
        from reelmill_extractors.video.outdated import fault_in_sound

        return fault_in_sound(earlier.path) if earlier.path.is_file() else None

    def uses_gpu(self) -> bool:
        return bool(self.model)

    def setup(self, device: Device, weights: dict[str, Path]) -> Read:
        from reelmill_extractors.audio import describers

        if self.model:
            return partial(self._read, describers.hub_model(weights["weights"], device))
        return partial(
            self._read, describers.opensmile_set(self.opensmile) if self.opensmile else describers.log_mel_statistics
        )

    def read(self, path: Path, facts: Facts) -> Iterator[Rows]:
        return self.setup(Device(), {})(path, facts)

    def _read(self, describe: Describe, path: Path, facts: Facts) -> Iterator[Rows]:
        from reelmill_extractors.audio.sound import sound_windows

        stride_seconds = self.stride_seconds or self.window_seconds
        for rows in sound_windows(path, facts, self.window_seconds, stride_seconds, self.on_damage):
            yield Rows(describe(rows.data).astype(np.float32), rows.start_seconds, rows.end_seconds, rows.padded)
