from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from reelmill.cli.options import AsJson
from reelmill.cli.output import print_json, print_table
from reelmill.errors import UserError, listing


def evaluate(
    predictions: Annotated[Path, typer.Argument(help="ActivityNet result JSON, or a CSV file of scored segments.")],
    labels: Annotated[list[str], typer.Option("--labels", help="THUMOS14's folder, ActivityNet JSON, or a CSV file.")],
    split: Annotated[str | None, typer.Option(help="By default test, or validation where test is withheld.")] = None,
    tiou: Annotated[str | None, typer.Option(help="Thresholds, as 0.5,0.75 or 0.5:0.05:0.95.")] = None,
    matching: Annotated[Literal["activitynet", "thumos14"], typer.Option(help="Whose rules.")] = "activitynet",
    ambiguous: Annotated[
        Literal["count", "excuse", "drop"] | None, typer.Option(help="Predictions on Ambiguous.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Leave this video out. Repeat it for more.")] = None,
    grid_seconds: Annotated[float | None, typer.Option(help="Round the truth to this grid, such as 0.64.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score anyone's predicted segments by mAP."""
    from pydantic import ValidationError

    from reelmill.config.schema import Protocol
    from reelmill.labels import read_entries
    from reelmill.progress import say
    from reelmill.split_names import split_name
    from reelmill.train.localize import evaluation
    from reelmill.train.localize.segments import read_predictions

    options = {
        "tiou": tiou,
        "matching": matching,
        "ambiguous": ambiguous,
        "exclude": exclude,
        "grid_seconds": grid_seconds,
    }
    try:
        protocol = Protocol.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(
            f"--{str(fault['loc'][0]).replace('_', '-')} {fault['msg'][fault['msg'].find('should') :]}."
        ) from None
    entries = read_entries(labels, Path(), (), multi_label=True)
    splits = {entry.split for entry in entries}
    wanted = split_name(split) if split else "test" if "test" in splits else "validation"
    if wanted not in splits and splits != {None}:
        raise UserError(
            f'{listing(labels)} has no split "{wanted}". Give --split as one of: {listing(sorted(map(str, splits)))}.'
        )
    result = evaluation.evaluate(
        read_predictions(predictions), [e for e in entries if e.split in (wanted, None)], protocol
    )
    for note in result["notes"]:
        say(note)
    print_json(result) if as_json else print_maps({predictions.name: result})


def print_maps(results: dict[str, dict[str, Any]]) -> None:
    """One table for each protocol, with the protocol below it."""
    for protocol, *thresholds in dict.fromkeys((result["protocol"], *result["map"]) for result in results.values()):
        rows = [
            (
                name,
                *(f"{value:.1f}" for value in result["map"].values()),
                f"{result['map_average']:.1f}" + (f" ± {result['map_spread']:.1f}" if result.get("map_spread") else ""),
            )
            for name, result in results.items()
            if [result["protocol"], *result["map"]] == [protocol, *thresholds]
        ]
        print_table(("mAP at tIoU", *thresholds, "average"), rows)
        print(f"Protocol: {protocol}.")
