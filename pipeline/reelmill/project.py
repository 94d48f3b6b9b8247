"""Everything that the command line does, as calls. Each imports what it needs, so that importing this is instant."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reelmill.errors import UserError
from reelmill.presets import DEFAULT_PRESET, write_preset
from reelmill.utils.arguments import Overrides, Plugins, as_names, as_paths, as_texts
from reelmill.utils.caller_state import as_a_guest
from reelmill.utils.files import AnyPath, user_path, user_place

if TYPE_CHECKING:
    from reelmill.config import Config
    from reelmill.evaluation.mean_ap import MapScores
    from reelmill.exports.comparing import Comparison
    from reelmill.exports.exporting import Exported
    from reelmill.extraction.recorder import RunResult
    from reelmill.extraction.summary import Summary
    from reelmill.maintenance.collecting import Collected
    from reelmill.maintenance.packing import Packed
    from reelmill.maintenance.verifying import Verified
    from reelmill.meaning.naming import NamedSample
    from reelmill.meaning.searching import Moment
    from reelmill.one_video.loaded import LoadedModel
    from reelmill.train.results import Predictions, Result
    from reelmill.workspace.reader import Features

DEFAULT_MOMENTS = 10


class Project:
    """A config file. Each call reads it again, so a notebook sees your edits."""

    def __init__(self, path: AnyPath = "stages.yaml", set: Overrides | None = None, plugins: Plugins = None) -> None:
        """`plugins` are Python files with your own operators."""
        self.path = Path(path)
        self._overrides = as_texts(set)
        self._plugins = as_paths(plugins)

    def __repr__(self) -> str:
        return f"Project({str(self.path)!r})"

    @classmethod
    def init(
        cls,
        videos: AnyPath | None = None,
        preset: str = DEFAULT_PRESET,
        path: AnyPath = "stages.yaml",
        set: Overrides | None = None,
    ) -> "Project":
        """Write a commented config, with `set` written into it."""
        write_preset(Path(path), preset, user_place(videos) if videos else None, as_texts(set))
        return cls(path)

    @classmethod
    def demo(cls, folder: AnyPath = "reelmill-demo") -> "Project":
        """Draw labelled clips, and write a config for them."""
        from reelmill.demo.project import prepare_demo

        return cls(prepare_demo(user_path(folder)))

    @property
    def config(self) -> "Config":
        from reelmill.config import load_config

        return load_config(self.path, self._overrides, self._plugins)

    def open(self) -> "Features":
        """What is stored. It needs no videos, weights, torch or Ray."""
        from reelmill.workspace.reader import Features

        return Features(self.config, opens_outdated=True)

    @as_a_guest()
    def plan(self, *stages: str, probe: bool = False) -> "Summary":
        """What is cached, and what a run would compute. `probe` times a few videos, and estimates the rest."""
        from reelmill.extraction.estimate import probe as estimate
        from reelmill.extraction.plan import make_plan
        from reelmill.extraction.summary import Summary

        plan = make_plan(self.config, as_names(stages))
        summary = Summary.of(plan)
        summary.add_outlook(plan)
        summary.estimate = estimate(plan) if probe and plan.jobs else None
        return summary

    def status(self) -> "Summary":
        """The counts, each failure's reason, and where the last run's time went."""
        from reelmill.extraction.plan import make_plan
        from reelmill.extraction.summary import Summary

        plan = make_plan(self.config, is_report=True)
        summary = Summary.of(plan)
        summary.add_history(plan)
        return summary

    @as_a_guest()
    def run(
        self,
        *stages: str,
        inline: bool = False,
        retry_failed: bool = False,
        address: str | None = None,
        shard: str | None = None,
        check_labels: bool = False,
    ) -> "RunResult":
        """Compute what the store lacks. Samples that fail are in the result, and raise nothing."""
        from reelmill.extraction.plan import make_plan
        from reelmill.extraction.run import run_plan
        from reelmill.extraction.shards import Shard
        from reelmill.extraction.summary import column_notes
        from reelmill.labels import checking
        from reelmill.store.layout import Store
        from reelmill.store.leases import check_new_bucket
        from reelmill.utils.progress import say

        config = self.config
        check_new_bucket(Store(config.store))
        plan = make_plan(config, as_names(stages), retry_failed, shard=Shard.parse(shard) if shard else None)
        for note in plan.notes():
            say(note)
        if check_labels:
            checking.check_labels(plan.config, plan.samples)
        result = run_plan(plan, inline, address)
        for note in column_notes(plan):
            say(note)
        return result

    @as_a_guest()
    def train(self, *experiments: str, inline: bool = False, address: str | None = None) -> dict[str, "Result"]:
        """Each experiment's result, as `train --json` prints it."""
        from reelmill.report.training import write_report
        from reelmill.train.experiments import train

        config = self.config
        results = train(config, as_names(experiments), inline, address)
        for result in results.values():
            result["report"] = write_report(config, user_place(result["folder"]))
        return results

    @as_a_guest()
    def predict(
        self,
        experiment: AnyPath,
        *videos: AnyPath,
        method: str | None = None,
        inline: bool = False,
        all_segments: bool = False,
        rows: bool = False,
        window_seconds: float | None = None,
        stride_seconds: float | None = None,
    ) -> "Predictions":
        """`experiment` is a name, or a trained experiment's folder, which needs no config.

        A localiser gives the segments above its threshold, or `all_segments`. `rows` adds its scores over time.
        With `window_seconds`, a classifier slides over each video.
        """
        from reelmill.train.experiments import predict
        from reelmill.train.results import Wanted

        folder, config = self._saved_folder(experiment)
        wanted = Wanted(method, all_segments, rows, window_seconds, stride_seconds)
        return predict(folder, as_names(videos), wanted, config.run if config else None, inline, self._plugins)

    def load(self, experiment: AnyPath) -> "LoadedModel":
        """Keep a trained experiment and its networks in memory. `experiment` is as for `predict`."""
        from reelmill.one_video.loaded import LoadedModel

        folder, config = self._saved_folder(experiment)
        return LoadedModel(folder, config.run if config else None, self._plugins)

    def _saved_folder(self, experiment: AnyPath) -> tuple[Path, "Config | None"]:
        from reelmill.train.saved.finding import latest_folder, only_model_called
        from reelmill.train.saved.folder import is_saved

        folder = only_model_called(user_place(experiment))
        is_folder = is_saved(folder) or (folder.is_dir() and not self.path.exists())
        config = self.config if self.path.exists() or not is_folder else None
        return latest_folder(config, str(experiment)) if config and not is_folder else folder, config

    @as_a_guest()
    def search(
        self, text: str, stage: str | None = None, top: int = DEFAULT_MOMENTS, page: AnyPath | None = None
    ) -> dict[str, list["Moment"]]:
        """The "results" that best match a text, in the rows of a stage whose model knows text."""
        from reelmill.meaning.searching import search
        from reelmill.meaning.stage_heads import text_encoder, text_stage
        from reelmill.report.pages import check_replaceable
        from reelmill.workspace.reader import Features

        if not text.strip() or top < 1:
            raise UserError("A search needs a text, and a --top of 1 or more.")
        if page:
            check_replaceable(user_path(page))
        config = self.config
        stage = text_stage(config, stage)
        moments = search(Features(config)[stage], text_encoder(config, stage)([text]), top)
        if page:
            from reelmill.report.moments import write_moments

            write_moments(config, stage, text, moments, user_path(page))
        return {"results": moments}

    @as_a_guest()
    def classes(
        self, *samples: str, stage: str | None = None, names: Sequence[str] = (), prompt: str = "{}"
    ) -> dict[str, dict[str, "NamedSample"]]:
        """The "results" of a stage's own classifier, or with `names`, of its text encoder. By default, of all."""
        from reelmill.meaning.naming import named_sample, stage_and_head
        from reelmill.workspace.reader import Features

        config = self.config
        stage, head = stage_and_head(config, stage, as_names([names]), prompt)
        streams = Features(config)[stage]
        chosen = as_names(samples) or streams
        return {"results": {streams.find(name) or name: named_sample(streams[name], head) for name in chosen}}

    @as_a_guest()
    def view(
        self, sample: str, page: AnyPath | None = None, start_seconds: float = 0, end_seconds: float | None = None
    ) -> Path:
        """Write one sample's self-contained page, by default into `views` beside the config."""
        from reelmill.report.view import write_view

        return write_view(self.config, sample, user_path(page) if page else None, start_seconds, end_seconds)

    def compare(self, stage: str, published: AnyPath) -> "Comparison":
        """Set a stage's features beside a folder or file of someone else's."""
        from reelmill.exports.comparing import compare

        return compare(self.config, stage, user_path(published))

    def export(self, format_name: str, folder: AnyPath, *stages: str, full_names: bool = False) -> "Exported":
        """Write what is stored as another project reads it."""
        from reelmill.exports.exporting import export

        return export(self.config, format_name, user_path(folder), as_names(stages), full_names)

    def verify(self) -> "Verified":
        """Read the whole store. Damaged files are set aside, and the next run makes them again."""
        from reelmill.maintenance.verifying import verify

        return verify(self.config)

    def pack(self) -> "Packed":
        """Merge the store's small files."""
        from reelmill.maintenance.packing import pack
        from reelmill.store.layout import Store

        return pack(Store(self.config.store))

    def gc(self, delete: bool = False, forget: Sequence[AnyPath] = (), models: bool = False) -> "Collected":
        """List what no config uses any more. `forget` names configs that no longer count. `models` adds old ones."""
        from reelmill.maintenance.collecting import collect

        return collect(self.config, delete, list(map(Path, forget)), models)


def evaluate(
    predictions: AnyPath,
    labels: AnyPath | Sequence[AnyPath],
    split: str | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    fps: float | None = None,
    **protocol: Any,
) -> "MapScores":
    """Score anyone's segments by mAP. `protocol` takes the options of `reelmill evaluate`, such as `tiou`."""
    from reelmill.evaluation.files import evaluate_file

    sources = [labels] if isinstance(labels, str | PathLike) else labels
    return evaluate_file(user_path(predictions), list(map(str, sources)), split, columns or {}, fps, protocol)


def fetch_weights(*names: str) -> dict[str, Path]:
    """Download named weights that are missing, and say where they are."""
    from reelmill.weights.named import checkpoints_called

    return {checkpoint.label: checkpoint.fetch() for checkpoint in checkpoints_called(names)}
