from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Overrides, Plugins
from reelmill.cli.output import print_json, print_table
from reelmill.errors import count
from reelmill.exports import EXPORTERS
from reelmill.project import Project

SHOWN_SAMPLES = 12


def export(
    format_name: Annotated[str, typer.Argument(metavar="FORMAT", help=f"One of: {', '.join(EXPORTERS)}.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    stages: Annotated[list[str] | None, typer.Option("--stage", help="Repeat it to join several, in order.")] = None,
    full_names: Annotated[bool, typer.Option("--full-names", help="Keep an id's folders in its flat name.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Write what is stored as another project reads it."""
    result = Project(config, overrides, plugins).export(format_name, folder, *stages or (), full_names=full_names)
    if as_json:
        print_json(asdict(result) | {"folder": str(result.folder)})
    else:
        print(
            *result.notes,
            f"Wrote {' and '.join(result.stages)} of {count(result.samples, 'sample')} to {folder}",
            sep="\n",
        )


def compare(
    stage: Annotated[str, typer.Argument(help="A stage of features.")],
    published: Annotated[Path, typer.Argument(help="A folder of array files, or one file keyed by id.")],
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Set a stage's features beside published ones, and say how they differ."""
    result = Project(config, overrides, plugins).compare(stage, published)
    if as_json:
        print_json(asdict(result))
        return
    worst = sorted(result.samples.items(), key=lambda pair: pair[1].cosine)[:SHOWN_SAMPLES]
    rows = []
    for name, m in worst:
        rows.append(
            (name, m.our_rows, m.their_rows, f"{m.shift_seconds:+.2f}", f"{m.unshifted_cosine:.4f}", f"{m.cosine:.4f}")
        )
    print_table(("least alike", "our rows", "their rows", "shift, s", "cosine", "after the shift"), rows)
    print(f"Median cosine {result.cosine:.4f}, over {len(result.samples)} of {count(result.shared, 'shared sample')}.")
    print(*result.findings, sep="\n")
