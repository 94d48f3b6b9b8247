from pathlib import Path
from typing import Annotated

import typer

from reelmill.cli.options import Inline
from reelmill.cli.run import run
from reelmill.project import Project


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to put the clips, the config and the store.")] = Path(
        "reelmill-demo"
    ),
    inline: Inline = False,
) -> None:
    """Draw some labelled clips, extract their features and train on them."""
    config = Project.demo(folder).path
    run(config=config, inline=inline, and_train=True)
    print(f"\nThe demo's config is {config}. Next, with one folder for each class of your own videos:")
    print("  reelmill init path/to/videos && reelmill run rgb_i3d flow_i3d --train")
