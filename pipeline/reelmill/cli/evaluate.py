from pathlib import Path
from typing import Annotated, Literal

import typer

from reelmill import project
from reelmill.cli.options import AsJson
from reelmill.cli.output import print_json, print_table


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
    columns: Annotated[
        list[str] | None, typer.Option("--column", metavar="TITLE=ROLE", help="What a column of the labels holds.")
    ] = None,
    fps: Annotated[float | None, typer.Option(help="The rate of frame numbers and timecodes.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score anyone's predicted segments by mAP."""
    from reelmill.utils.progress import say

    protocol = {"matching": matching, "ambiguous": ambiguous, "exclude": exclude, "grid_seconds": grid_seconds}
    roles = dict(column.rpartition("=")[::2] for column in columns or ())
    result = project.evaluate(predictions, labels, split, columns=roles, fps=fps, tiou=tiou, **protocol)
    for note in result["notes"]:
        say(note)
    if as_json:
        print_json(result)
    else:
        scores = [f"{score:.1f}" for score in (*result["map"].values(), result["map_average"])]
        print_table(("mAP at tIoU", *result["map"], "average"), [(predictions.name, *scores)])
        print(f"Protocol: {result['protocol']}.")
