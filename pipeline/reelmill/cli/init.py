import json
from pathlib import Path
from typing import Annotated

import typer

from reelmill.cli.options import DEFAULT_CONFIG, ConfigFile, Overrides
from reelmill.presets import DEFAULT_PRESET, PRESETS
from reelmill.project import Project


def init(
    videos: Annotated[Path | None, typer.Argument(help="Your videos: a folder, file, archive, glob or list.")] = None,
    preset: Annotated[str, typer.Option(help=f"One of: {', '.join(PRESETS)}.")] = DEFAULT_PRESET,
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
) -> None:
    """Write a commented stages.yaml."""
    from reelmill.sources.discovery import fixed_part
    from reelmill.utils.progress import say

    Project.init(videos, preset, config, overrides)
    if videos and not fixed_part(str(videos), Path()).exists():
        say(f"{videos} is not there yet.")
    option = "" if config == DEFAULT_CONFIG else f" -c {config}"
    print(f"Wrote {config}. Look it over, then try `reelmill plan{option}` and `reelmill run{option}`.")


def schema() -> None:
    """Print the JSON Schema of stages.yaml, with every installed operator."""
    from reelmill.config.json_schema import json_schema

    print(json.dumps(json_schema(), indent=1))
