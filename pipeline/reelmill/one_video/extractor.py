"""A worker that stays set up, and whose streams come back in memory."""

import secrets
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reelmill.config import Config
from reelmill.config.stages import chain_to, needed_for
from reelmill.errors import UserError
from reelmill.executors.resources import allocate
from reelmill.extraction.jobs import Job, ResolvedStage, model_bytes
from reelmill.extraction.worker import Worker
from reelmill.labels.durations import read_durations
from reelmill.operators import DURATIONS, ArraySource, Read
from reelmill.sources.image_folders import frames_in
from reelmill.sources.items import Item
from reelmill.storage.cache import current_copy
from reelmill.store.held import held_copy
from reelmill.store.layout import Store
from reelmill.store.manifests import StageManifest
from reelmill.store.stream import Stream
from reelmill.store.stream_file import open_stream
from reelmill.utils.files import Stamp, is_path, user_place
from reelmill.workspace.keys import Recipes

# The id of a sample that is no file.
NAMELESS = "sample"


class Frames(NamedTuple):
    # (T, H, W, 3) uint8 RGB.
    pictures: np.ndarray
    fps: float


class SampleFailedError(UserError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} failed: {reason}")
        self.reason = reason


def source_of(video: Any, fps: float | None) -> Path | Frames:
    if is_path(video):
        if fps is not None:
            raise UserError("`fps` is the rate of an array of frames. A file states its own, so leave it out.")
        if not (path := current_copy(user_place(video))).exists():
            raise UserError(f"There is no {path}. Check the path.")
        if path.is_dir() and not frames_in(path):
            raise UserError(f"{path} is a folder, and holds no images. Give one video, or use `reelmill run`.")
        return path.absolute()
    if isinstance(video, list | tuple) and len(set(map(np.shape, video))) > 1:
        raise UserError("The frames differ in size. Resize them to one.")
    pictures = np.asarray(video)
    if pictures.ndim != 4 or pictures.shape[3] != 3 or pictures.dtype != np.uint8 or not pictures.size:
        raise UserError(f"Frames should be (T, H, W, 3) uint8 RGB, and these are {pictures.shape} {pictures.dtype}.")
    if fps is None or not 0 < fps < np.inf:
        raise UserError("An array of frames needs its rate. Give it, as in fps=25.")
    return Frames(pictures, fps)


class Extractor:
    def __init__(self, config: Config, recipes: Recipes | None = None) -> None:
        """`recipes` may know the weights already."""
        self._folder = tempfile.TemporaryDirectory(prefix="reelmill-")
        self._config = config
        self._store = Store(Path(self._folder.name))
        self._recipes = recipes or self._fresh_recipes(config)
        self._stages: dict[str, ResolvedStage] = {}
        self._worker: Worker | None = None
        # Operators may keep state from row to row.
        self._lock = threading.Lock()

    def fits(self, config: Config) -> bool:
        """Whether it computes what this config says, with the weights as they are now."""
        if (config.stages, config.run, config.folder) != (self._config.stages, self._config.run, self._config.folder):
            return False
        recipes = self._fresh_recipes(config)
        return all(recipes.recipe(name).key == stage.key for name, stage in self._stages.items())

    def run(self, names: list[str], sources: Mapping[str, Path | Frames]) -> dict[str, Stream]:
        """The named streams, less those that the sample cannot have. `sources` are by source stage."""
        with self._lock:
            worker = self._ready_worker(names)
            streams: dict[str, Stream] = {}
            for source, given in sources.items():
                own = [name for name in names if chain_to(name, self._config.stages)[0].name == source]
                streams |= self._compute(worker, own, source, given) if own else {}
            return {name: streams[name] for name in names if name in streams}

    def _fresh_recipes(self, config: Config) -> Recipes:
        return Recipes(config, StageManifest(self._store, config.folder))

    def _ready_worker(self, names: list[str]) -> Worker:
        needed = needed_for(names, self._config.stages)
        for name in [name for name in needed if name not in self._stages]:
            recipe = self._recipes.recipe(name)
            weights = self._recipes.fetch(name)
            self._stages[name] = ResolvedStage(
                **vars(needed[name]), key=recipe.key, recipe=recipe.steps, weights=weights
            )
            self._recipes.remember()
        # What nobody asked for is not written, even to a temporary file.
        kept = {*names, *(side for stage in needed.values() for side in stage.side_inputs.values())}
        self._stages |= {name: replace(self._stages[name], is_stored=name in kept) for name in needed}
        if self._worker is None:
            device = allocate(self._config.run, 1, model_bytes(self._stages.values())).device
            self._worker = Worker(self._stages, self._store, device)
        return self._worker

    def _compute(self, worker: Worker, names: list[str], source: str, given: Path | Frames) -> dict[str, Stream]:
        content = secrets.token_hex(32)
        needed = list(needed_for(names, self._config.stages))
        reads = {}
        if isinstance(given, Frames):
            (path := Path(self._folder.name, NAMELESS)).touch()
            reads = {name: self._frame_reader(name, given) for name in needed if not self._stages[name].input}
        else:
            path = given
        if table := self._stages[source].weights.get(DURATIONS):
            seconds = read_durations(table, {path.stem: path.name}).get(path.stem)
            self._stages[source] = replace(self._stages[source], durations={content: seconds} if seconds else {})
        job = Job((path.stem,), Item(path.name, content, Stamp.of(path), path), tuple(needed))
        try:
            left = job.stored(self._stages)
            while ready := job.ready(left, self._stages):
                for failure in worker.run(job.only(ready, self._stages), reads=reads).failures.values():
                    raise SampleFailedError(path.name, failure.reason)
                left = [name for name in left if name not in ready]
            paths = {name: self._store.stream(self._stages[name].key, content) for name in names}
            return {name: held_copy(open_stream(path)) for name, path in paths.items() if path.exists()}
        finally:
            for name in job.stored(self._stages):
                self._store.stream(self._stages[name].key, content).unlink(missing_ok=True)
                self._store.absence(self._stages[name].key, content).unlink(missing_ok=True)

    def _frame_reader(self, source: str, frames: Frames) -> Read:
        operator = self._stages[source].operator
        if not isinstance(operator, ArraySource):
            raise UserError(f"The stage {source} reads files, and cannot take an array of frames. Give a path.")
        return lambda path, facts: operator.read_array(frames.pictures, frames.fps, facts)
