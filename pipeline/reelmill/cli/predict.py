from pathlib import Path
from typing import Annotated, Any

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Inline
from reelmill.cli.output import print_failures, print_json, print_table

SHOWN_CLASSES = 3
SHOWN_SCORE = 0.25


def predict(
    experiment: Annotated[str, typer.Argument(help="A trained experiment's name, or its folder.")],
    videos: Annotated[list[str], typer.Argument(help="Files, folders or globs. STAGE=PATH feeds one source stage.")],
    config: ConfigFile = DEFAULT_CONFIG,
    method: Annotated[str | None, typer.Option("--method", help="Another row of the experiment's table.")] = None,
    inline: Inline = False,
    as_json: AsJson = False,
) -> None:
    """Extract what a trained experiment needs from new videos, and classify them or find their actions."""
    from reelmill.config import load_config
    from reelmill.train import predicting
    from reelmill.train.saved import latest_folder
    from reelmill.train.saving import RECORD

    is_folder = Path(experiment, RECORD).exists() or (Path(experiment).is_dir() and not config.exists())
    loaded = load_config(config) if config.exists() or not is_folder else None
    folder = latest_folder(loaded, experiment) if loaded and not is_folder else Path(experiment)
    result = predicting.predict(folder, videos, method, loaded.run if loaded else None, inline)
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
