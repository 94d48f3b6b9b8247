"""A saved experiment that stays in memory, with the networks that make its features."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from reelmill.config.schema import RunSettings
from reelmill.errors import UserError, listing, suggestion
from reelmill.one_video.extractor import NAMELESS, Extractor, Frames, SampleFailedError, source_of
from reelmill.operators import KeyedSource, Source
from reelmill.store.held import held_rows
from reelmill.store.stream import Stream
from reelmill.streams import evenly_timed
from reelmill.train.data.inputs import Input
from reelmill.train.experiments import checked
from reelmill.train.results import Predictions, Wanted
from reelmill.train.saved.folder import SavedExperiment
from reelmill.train.saved.new_samples import NewFiles, NewSamples, extracted
from reelmill.train.saved.stages import SavedStages
from reelmill.train.task import task_called
from reelmill.utils.arguments import as_names
from reelmill.utils.caller_state import as_a_guest
from reelmill.utils.files import AnyPath, is_path
from reelmill.workspace.keys import Recipe


class LoadedModel:
    def __init__(self, folder: Path, run: RunSettings | None, plugins: Sequence[Path]) -> None:
        self._saved = SavedExperiment(folder.absolute())
        self._predictor = task_called(self._saved.task).predictor(self._saved)
        self._run = run or RunSettings()
        self._plugins = plugins
        self._scratch = tempfile.TemporaryDirectory(prefix="reelmill-")
        self._stages = SavedStages(self._saved, Path(self._scratch.name), self._run, plugins)
        self._extractors: dict[tuple[str, ...], Extractor] = {}
        self.classes = self._predictor.classes

    def __repr__(self) -> str:
        return f"<{self._saved.name}, loaded from {self._saved.folder}>"

    @as_a_guest()
    def predict(
        self,
        video: Any,
        *more: AnyPath,
        fps: float | None = None,
        rate: float | None = None,
        method: str | None = None,
        all_segments: bool = False,
        rows: bool = False,
        window_seconds: float | None = None,
        stride_seconds: float | None = None,
    ) -> Predictions:
        """What `predict --json` prints.

        `video` is what `predict` takes; or (T, H, W, 3) uint8 RGB frames with their `fps`; or features by stage:
        streams as `reelmill.extract` gives them, or (T, ...) arrays with their `rate` in rows a second.
        """
        wanted = checked(Wanted(method, all_segments, rows, window_seconds, stride_seconds))
        inputs = self._predictor.inputs(wanted)
        if more and not _is_paths([*more]):
            raise UserError("Only paths can follow the first video. Give a rate by name, as in fps=25.")
        if fps is not None and _is_paths(video):
            raise UserError("`fps` is the rate of an array of frames, given as it is. Here, leave it out.")
        if isinstance(video, Mapping) and not all(map(is_path, video.values())):
            return self._predictor(self._given_features(video, rate, inputs), wanted)
        if not _is_paths(video):
            frames = source_of(video, fps)
            return self._predictor(
                self._one_sample(dict.fromkeys(self._stages.video_sources(inputs), frames), inputs), wanted
            )
        files = as_names([video, *more])
        if sources := self._one_samples_files(files, inputs):
            return self._predictor(self._one_sample(sources, inputs), wanted)
        with extracted(self._saved, NewFiles(files, self._run, True, self._plugins), inputs) as samples:
            return self._predictor(samples, wanted)

    def _one_samples_files(self, files: list[str], inputs: Sequence[Input]) -> dict[str, Path] | None:
        """By source stage. None for folders, archives and whatever else may hold several samples."""
        sources = {}
        for name, (first, *others) in self._stages.paths_by_source(files, inputs).items():
            path = Path(first)
            source = cast(Source, self._stages.config.stages[name].operator)
            if others or not path.is_file() or path.suffix.lower() not in source.file_kind()[1]:
                return None
            if isinstance(source, KeyedSource) and source.members(path) is not None:
                return None
            sources[name] = path
        return sources if len({path.stem for path in sources.values()}) == 1 else None

    def _one_sample(self, sources: Mapping[str, Path | Frames], inputs: Sequence[Input]) -> NewSamples:
        names = self._stages.made_from(list(sources), inputs)
        if tuple(names) not in self._extractors:
            self._extractors[tuple(names)] = Extractor(*self._stages.as_trained(names, inputs, {}))
        first = next(iter(sources.values()))
        sample_id = first.stem if isinstance(first, Path) else NAMELESS
        try:
            streams = self._extractors[tuple(names)].run(names, sources)
        except SampleFailedError as error:
            return NewSamples({}, [], {sample_id: error.reason})
        if not streams:
            return NewSamples({}, [], {sample_id: f"it has none of the streams {listing(names)}"})
        return NewSamples({name: {sample_id: stream} for name, stream in streams.items()}, [sample_id], {})

    def _given_features(self, features: Mapping[str, Any], rate: float | None, inputs: Sequence[Input]) -> NewSamples:
        names = [spec.name for spec in inputs]
        keys = self._stages.keys
        for name in features:
            if name not in keys and not isinstance(features[name], Stream):
                raise UserError(f'{self._saved.name} has no input "{name}". {suggestion(name, names)}')
        streams = {name: _as_stream(name, features[name], rate) for name in names if name in features}
        if not streams:
            raise UserError(f"{self._saved.name} needs features of {listing(dict.fromkeys(names))}. Give some.")
        for name, stream in streams.items():
            if stream.recipe and Recipe(stream.recipe).key != keys[name]:
                raise UserError(
                    f"This {name} was made with other settings or weights than {self._saved.name} was trained on. "
                    "Give the video itself."
                )
        self._stages.say_lacking(list(streams), inputs)
        return NewSamples({name: {NAMELESS: stream} for name, stream in streams.items()}, [NAMELESS], {})


def _is_paths(value: Any) -> bool:
    return (
        isinstance(value, Mapping) or is_path(value) or (isinstance(value, list | tuple) and all(map(is_path, value)))
    )


def _as_stream(name: str, rows: Any, rate: float | None) -> Stream:
    if isinstance(rows, Stream) and len(rows):
        return rows
    data = np.asarray(rows)
    if data.dtype.kind not in "fiub" or data.ndim < 2 or not data.size or not np.isfinite(data).all():
        raise UserError(f"{name} should be a stream with rows, or a (T, ...) array of finite numbers.")
    if rate is None or not 0 < rate < np.inf:
        raise UserError(f"An array of {name} needs its rows a second. Give them, as in rate=1.5625.")
    return held_rows(evenly_timed(data.astype(np.float32), 0, rate))
