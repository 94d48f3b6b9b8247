"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

Address = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Use this running Ray cluster.")]
DEFAULT_CONFIG = Path("stages.yaml")

ConfigFile = Annotated[Path, typer.Option("--config", "-c", help="The config file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
StageNames = Annotated[list[str] | None, typer.Argument(help="Only these stages, and what they need.")]
Inline = Annotated[bool, typer.Option("--inline", help="Work in this process, without Ray.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, as in stages.flow.preset=fast."),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", envvar="REELMILL_PLUGINS", help="Add this file's operators."),
]
