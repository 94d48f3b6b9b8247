from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Overrides, Plugins
from reelmill.cli.output import print_json, print_table
from reelmill.errors import count, listing
from reelmill.project import Project


def verify(
    config: ConfigFile = DEFAULT_CONFIG, overrides: Overrides = None, plugins: Plugins = None, as_json: AsJson = False
) -> None:
    """Read the whole store, and set damaged files aside for the next run to repair."""
    result = Project(config, overrides, plugins).verify()
    if as_json:
        print_json(asdict(result))
    else:
        for name, reason in result.damaged.items():
            print(f"damaged {name}: {reason}")
        cure = " `reelmill run` makes them again." if result.damaged else ""
        print(f"{count(result.checked, 'file')} checked, {len(result.damaged):,} damaged.{cure}")
    if result.damaged:
        raise typer.Exit(1)


def pack(
    config: ConfigFile = DEFAULT_CONFIG, overrides: Overrides = None, plugins: Plugins = None, as_json: AsJson = False
) -> None:
    """Merge the store's small files into a few, for inode quotas."""
    result = Project(config, overrides, plugins).pack()
    if as_json:
        print_json(asdict(result))
    else:
        print(f"Merged {count(result.files, 'file')} into {count(result.packs, 'pack')}.")


def gc(
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    plugins: Plugins = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False,
    forget: Annotated[list[Path] | None, typer.Option(metavar="CONFIG", help="Stop sparing its stages.")] = None,
    models: Annotated[bool, typer.Option("--models", help="Also earlier models, and all cached fits.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the stages that no config uses any more, and temporary files."""
    result = Project(config, overrides, plugins).gc(delete, forget or (), models)
    if as_json:
        print_json(asdict(result))
        return
    for stage, users in result.kept.items():
        print(f"Keeping {stage} for {listing(users, 3)}.")
    if not result.stale:
        print("Nothing is stale.")
        return
    print_table(("stale", "files", "MB"), [(e.what, e.files, f"{e.size_bytes / 1e6:,.1f}") for e in result.stale])
    print("These are deleted." if delete else "Nothing was deleted. To do so, add --delete.")
