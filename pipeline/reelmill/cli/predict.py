from typing import TYPE_CHECKING, Annotated, cast

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Inline, Overrides
from reelmill.cli.output import print_failures, print_json, print_table
from reelmill.project import Project

if TYPE_CHECKING:
    from reelmill.train.results import PredictedClasses, PredictedSegments

SHOWN_CLASSES = 3
SHOWN_SCORE = 0.25


def predict(
    experiment: Annotated[str, typer.Argument(help="A trained experiment's name, or its folder.")],
    videos: Annotated[list[str], typer.Argument(help="Files, folders or globs. STAGE=PATH feeds one source stage.")],
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    method: Annotated[str | None, typer.Option("--method", help="Another row of the experiment's table.")] = None,
    inline: Inline = False,
    as_json: AsJson = False,
) -> None:
    """Extract what a trained experiment needs from new videos, and classify them or find their actions."""
    result = Project(config, overrides).predict(experiment, *videos, method=method, inline=inline)
    if as_json:
        print_json(result)
    elif "results" in result:
        _print_segments(cast("PredictedSegments", result))
    else:
        _print_classes(cast("PredictedClasses", result))
    if result["failed"]:
        raise typer.Exit(1)


def _print_classes(result: "PredictedClasses") -> None:
    rows = []
    for sample_id, each in result["predictions"].items():
        scores = [f"{name} {score:.1f}%" for name, score in list(each["scores"].items())[:SHOWN_CLASSES]]
        rows.append((sample_id, each.get("label") or ", ".join(each["labels"]), ", ".join(scores)))
    print_table(("sample", "class", "scores"), rows, text_columns=3)
    print_failures(result["failed"])


def _print_segments(result: "PredictedSegments") -> None:
    rows: list[tuple[str, ...]] = []
    for sample_id, segments in result["results"].items():
        sure = sorted((each for each in segments if each["score"] >= SHOWN_SCORE), key=lambda each: each["segment"])
        rows += [(sample_id, each["label"], *(f"{n:.2f}" for n in (*each["segment"], each["score"]))) for each in sure]
        rows += [] if sure else [(sample_id, "(nothing)")]
    print_table(("sample", "class", "start", "end", "score"), rows, text_columns=2)
    print(f"Times are seconds. --json also gives the segments that score under {SHOWN_SCORE}.")
    print_failures(result["failed"])
