"""Commented configs for the field's recipes. A new one is a YAML file in this folder."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from reelmill.errors import UserError, suggestion

FOLDER = Path(__file__).parent
PRESETS = sorted(path.stem for path in FOLDER.glob("*.yaml"))
DEFAULT_PRESET = "two_stream"
SCHEMA_NAME = "stages.schema.json"


def preset_path(preset: str) -> Path:
    name = preset.lower().replace("-", "_")
    if name not in PRESETS:
        raise UserError(f'There is no preset "{preset}". {suggestion(name, PRESETS)}')
    return FOLDER / f"{name}.yaml"


def write_preset(path: Path, preset: str, videos: Path | None, overrides: Sequence[str]) -> None:
    """With the schema beside it, for editors. No file is ever replaced."""
    # Not at the top, because `--help` lists the presets and must be instant.
    from reelmill.config import load_config
    from reelmill.config.editing import with_overrides
    from reelmill.config.json_schema import json_schema

    origin = preset_path(preset)
    if videos:
        place = str(videos) if videos.is_absolute() else os.path.relpath(videos, path.parent)
        overrides = [f"videos={json.dumps(place, ensure_ascii=False)}", *overrides]
    load_config(origin, overrides)
    text = with_overrides(origin.read_text(encoding="utf-8"), overrides)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(f"# yaml-language-server: $schema={SCHEMA_NAME}\n{text}")
        if not path.with_name(SCHEMA_NAME).exists():
            path.with_name(SCHEMA_NAME).write_text(json.dumps(json_schema()))
    except OSError as error:
        raise UserError(f"{path} was not written: {error.strerror}. Edit it, or name another file with -c.") from None
