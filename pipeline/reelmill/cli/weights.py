from dataclasses import asdict
from typing import Annotated

import typer

from reelmill.cli.options import AsJson
from reelmill.cli.output import print_json
from reelmill.project import fetch_weights


def weights(
    names: Annotated[list[str] | None, typer.Argument(help="Download these.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Download all named weights.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the named weights, or download them for machines that are offline."""
    from reelmill.weights.named import named_checkpoints, weights_folder

    known = named_checkpoints()
    fetch_weights(*(known if everything else names or ()))
    shown = [known[name] for name in names or known]
    if as_json:
        print_json(
            {each.label: asdict(each) | {"path": str(each.path), "present": each.path.exists()} for each in shown}
        )
        return
    for each in shown:
        print(f"{each.label} ({'present' if each.path.exists() else 'not downloaded'})")
        print(f"  {each.description}; {each.licence}\n  {each.url}\n  {each.checksum}\n  save as {each.path.name}\n")
    print(f"They belong in {weights_folder()} (REELMILL_WEIGHTS). `reelmill weights NAME` downloads one.")
