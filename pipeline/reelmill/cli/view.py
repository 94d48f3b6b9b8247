from pathlib import Path
from typing import Annotated

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Overrides, Plugins
from reelmill.cli.output import print_json
from reelmill.project import Project


def view(
    sample: Annotated[str, typer.Argument(help="Its id, or its file's name.")],
    page: Annotated[Path | None, typer.Option("--output", "-o", help="By default views/ID.html.")] = None,
    start: Annotated[float, typer.Option(help="From this second.", min=0)] = 0,
    end: Annotated[float | None, typer.Option(help="Up to this second.", min=0)] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Write one page with a sample's video, flow, pose, features and actions on one timeline."""
    path = Project(config, overrides, plugins).view(sample, page, start, end)
    if as_json:
        print_json({"page": str(path)})
    else:
        print(f"Wrote {path}. Open it in a browser.")
