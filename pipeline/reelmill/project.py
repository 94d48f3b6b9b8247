"""Everything that the command line does, as calls. Each imports what it needs, so that importing this is instant."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reelmill.config import Config
    from reelmill.ledger import RunResult
    from reelmill.reader import Features
    from reelmill.summary import Summary
    from reelmill.upkeep.collecting import Collected
    from reelmill.upkeep.packing import Packed
    from reelmill.upkeep.verifying import Verified

AnyPath = str | PathLike[str]
# Like {"stages.flow.preset": "fast"}, or the texts that `--set` takes.
Overrides = Mapping[str, Any] | Sequence[str]


def _as_texts(overrides: Overrides | None) -> list[str]:
    if isinstance(overrides, Mapping):
        return [f"{key}={json.dumps(value, default=str)}" for key, value in overrides.items()]
    return [overrides] if isinstance(overrides, str) else list(overrides or ())


class Project:
    """A config file. Each call reads it again, so a notebook sees your edits."""

    def __init__(self, path: AnyPath = "stages.yaml", set: Overrides | None = None) -> None:
        self.path, self._overrides = Path(path), _as_texts(set)

    def __repr__(self) -> str:
        return f"Project({str(self.path)!r})"

    @classmethod
    def demo(cls, folder: AnyPath = "reelmill-demo") -> "Project":
        """Draw labelled clips, and write a config for them."""
        from reelmill.demo.project import prepare_demo

        return cls(prepare_demo(Path(folder)))

    @property
    def config(self) -> "Config":
        from reelmill.config import load_config

        return load_config(self.path, self._overrides)

    def open(self) -> "Features":
        """What is stored. It needs no videos, weights, torch or Ray."""
        from reelmill.reader import Features

        return Features(self.config)

    def plan(self, *stages: str, probe: bool = False) -> "Summary":
        """What is cached, and what a run would compute. `probe` times a few videos, and estimates the rest."""
        from reelmill import probing
        from reelmill.planning import make_plan
        from reelmill.summary import Summary

        plan = make_plan(self.config, stages)
        summary = Summary.of(plan)
        summary.estimate = probing.probe(plan) if probe and plan.jobs else None
        return summary

    def status(self) -> "Summary":
        """The counts, each failure's reason, and where the last run's time went."""
        from reelmill.planning import make_plan
        from reelmill.summary import Summary

        plan = make_plan(self.config, is_report=True)
        summary = Summary.of(plan)
        summary.add_history(plan)
        return summary

    def run(
        self,
        *stages: str,
        inline: bool = False,
        retry_failed: bool = False,
        address: str | None = None,
        shard: str | None = None,
    ) -> "RunResult":
        """Compute what the store lacks. Samples that fail are in the result, and raise nothing."""
        from reelmill.planning import make_plan
        from reelmill.progress import say
        from reelmill.running import run_plan
        from reelmill.sharding import Shard

        plan = make_plan(self.config, stages, retry_failed, shard=Shard.parse(shard) if shard else None)
        for note in plan.notes():
            say(note)
        return run_plan(plan, inline, address)

    def train(self, *experiments: str, inline: bool = False) -> dict[str, dict[str, Any]]:
        """Each experiment's result, as `train --json` prints it."""
        from reelmill.train import training

        return training.train(self.config, experiments, inline)

    def predict(
        self, experiment: AnyPath, *videos: AnyPath, method: str | None = None, inline: bool = False
    ) -> dict[str, Any]:
        """`experiment` is a name, or a trained experiment's folder, which needs no config."""
        from reelmill.train import predicting
        from reelmill.train.saved import latest_folder
        from reelmill.train.saving import RECORD

        folder = Path(experiment)
        is_folder = (folder / RECORD).exists() or (folder.is_dir() and not self.path.exists())
        config = self.config if self.path.exists() or not is_folder else None
        folder = latest_folder(config, str(experiment)) if config and not is_folder else folder
        return predicting.predict(folder, list(map(str, videos)), method, config.run if config else None, inline)

    def verify(self) -> "Verified":
        """Read the whole store. Damaged files are set aside, and the next run makes them again."""
        from reelmill.upkeep.verifying import verify

        return verify(self.config)

    def pack(self) -> "Packed":
        """Merge the store's small files."""
        from reelmill.store.layout import Store
        from reelmill.upkeep.packing import pack

        return pack(Store(self.config.store))

    def gc(self, delete: bool = False, forget: Sequence[AnyPath] = ()) -> "Collected":
        """List what no config uses any more. `forget` names configs that no longer count."""
        from reelmill.upkeep.collecting import collect

        return collect(self.config, delete, list(map(Path, forget)))
