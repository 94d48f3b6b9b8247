"""Extracting from new files exactly what a saved experiment was trained on."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from reelmill.config.schema import RunSettings
from reelmill.errors import listing
from reelmill.store.stream import Stream
from reelmill.train.data.inputs import Input
from reelmill.train.saved.folder import SavedExperiment
from reelmill.train.saved.stages import SavedStages
from reelmill.workspace.reader import Features

# For fewer samples, starting Ray takes longer than it saves.
MIN_SAMPLES_FOR_RAY = 4


@dataclass(frozen=True)
class NewFiles:
    # Files, folders or globs, or `STAGE=PATH` for one source stage.
    paths: Sequence[str]
    run: RunSettings
    inline: bool
    plugins: Sequence[Path] = ()


class NewSamples(NamedTuple):
    # By stage and id, of the stages that files were given for.
    streams: Mapping[str, Mapping[str, Stream]]
    # The samples that have any of them.
    ids: list[str]
    # The other samples, and why.
    failed: dict[str, str]


@contextmanager
def extracted(saved: SavedExperiment, files: NewFiles, inputs: Sequence[Input]) -> Iterator[NewSamples]:
    """The streams lie in a temporary store."""
    from reelmill.extraction.plan import make_plan
    from reelmill.extraction.run import run_plan

    with tempfile.TemporaryDirectory() as scratch:
        stages = SavedStages(saved, Path(scratch), files.run, files.plugins)
        paths = stages.paths_by_source(files.paths, inputs)
        names = stages.made_from(list(paths), inputs)
        config, _ = stages.as_trained(names, inputs, paths)
        plan = make_plan(config, names)
        failed = run_plan(plan, inline=files.inline or len(plan.samples) < MIN_SAMPLES_FOR_RAY).failed
        features = Features(config)
        streams = {name: features[name] for name in names}
        ids = sorted(set().union(*streams.values()) - failed.keys())
        lacking = dict.fromkeys(plan.samples.keys() - set(ids), f"it has none of the streams {listing(names)}")
        yield NewSamples(streams, ids, lacking | failed)
