from typing import Annotated, Any

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Inline, Overrides
from reelmill.cli.output import print_failures, print_json, print_table
from reelmill.project import Project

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
    else:
        _print_segments(result["results"]) if "results" in result else _print_classes(result["predictions"])
        print_failures(result["failed"])
    if result["failed"]:
        raise typer.Exit(1)


def _print_classes(predictions: dict[str, Any]) -> None:
    rows = []
    for sample_id, each in predictions.items():
        scores = [f"{name} {score:.1f}%" for name, score in list(each["scores"].items())[:SHOWN_CLASSES]]
        rows.append((sample_id, each.get("label") or ", ".join(each["labels"]), ", ".join(scores)))
    print_table(("sample", "class", "scores"), rows, text_columns=3)


def _print_segments(results: dict[str, Any]) -> None:
    rows: list[tuple[str, ...]] = []
    for sample_id, segments in results.items():
        sure = sorted((each for each in segments if each["score"] >= SHOWN_SCORE), key=lambda each: each["segment"])
        rows += [(sample_id, each["label"], *(f"{n:.2f}" for n in (*each["segment"], each["score"]))) for each in sure]
        rows += [] if sure else [(sample_id, "(nothing)")]
    print_table(("sample", "class", "start", "end", "score"), rows, text_columns=2)
    print(f"Times are seconds. --json also gives the segments that score under {SHOWN_SCORE}.")
