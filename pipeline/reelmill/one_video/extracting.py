"""`reelmill.extract`: from a preset or some stages to an extractor, which is kept for the next call."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reelmill.config import Config, config_of
from reelmill.config.stages import is_readable
from reelmill.config.yaml_file import YamlFile
from reelmill.errors import UserError, suggestion
from reelmill.one_video.extractor import Extractor, source_of
from reelmill.presets import DEFAULT_PRESET, preset_path
from reelmill.store.stream import Stream
from reelmill.utils.arguments import plain

# Only the latest, since its networks may take gigabytes.
_extractor: Extractor | None = None


def extract_one(
    video: Any,
    fps: float | None,
    preset: str | None,
    stages: Mapping[str, Mapping[str, Any]] | None,
    only: list[str],
    overrides: list[str],
    plugins: list[Path],
) -> dict[str, Stream]:
    global _extractor
    config = _config(preset, stages, overrides, plugins)
    if unknown := [name for name in only if name not in config.stages]:
        raise UserError(f'reelmill.extract has no stage "{unknown[0]}". {suggestion(unknown[0], config.stages)}')
    names = only or [name for name in config.stages if is_readable(name, config.stages)]
    if not names:
        raise UserError("Every stage has `store: false`, so there is nothing to return. Remove it from those you want.")
    sources = {name: source_of(video, fps) for name, stage in config.stages.items() if not stage.input}
    if _extractor is None or not _extractor.fits(config):
        _extractor = None
        _extractor = Extractor(config)
    return _extractor.run(names, sources)


def _config(
    preset: str | None, stages: Mapping[str, Mapping[str, Any]] | None, overrides: list[str], plugins: list[Path]
) -> Config:
    if preset and stages is not None:
        raise UserError("reelmill.extract takes a preset or stages, and not both. To change a preset, use `set`.")
    if stages is None:
        stages = YamlFile(preset_path(preset or DEFAULT_PRESET)).content["stages"]
    text = json.dumps({"stages": stages}, default=plain, ensure_ascii=False)
    # Relative paths start at the current folder.
    return config_of(YamlFile(Path("reelmill.extract"), text), overrides, plugins)
