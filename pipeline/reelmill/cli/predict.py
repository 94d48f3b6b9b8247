from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Inline, Overrides, Plugins
from reelmill.cli.output import best_classes, print_failures, print_json, print_table
from reelmill.errors import UserError
from reelmill.project import Project
from reelmill.utils.files import user_path

if TYPE_CHECKING:
    from reelmill.train.results import PredictedClasses, PredictedSegments, PredictedWindows, Prediction


def predict(
    experiment: Annotated[str, typer.Argument(help="A trained experiment's name, or its folder.")],
    videos: Annotated[list[str], typer.Argument(help="Files, folders or globs. STAGE=PATH feeds one source stage.")],
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    plugins: Plugins = None,
    method: Annotated[str | None, typer.Option("--method", help="Another row of the experiment's table.")] = None,
    all_segments: Annotated[
        bool, typer.Option("--all", help="Also a localiser's segments below its threshold.")
    ] = False,
    rows: Annotated[
        Path | None, typer.Option("--rows", help="Write a localiser's scores over time to this .npz file.")
    ] = None,
    window_seconds: Annotated[
        float | None, typer.Option(help="Slide a classifier over each video, in windows of this length.")
    ] = None,
    stride_seconds: Annotated[
        float | None, typer.Option(help="How far a window moves. By default, half of it.")
    ] = None,
    inline: Inline = False,
    as_json: AsJson = False,
) -> None:
    """Extract what a trained experiment needs from new videos, and classify them or find their actions."""
    rows = rows and _checked_for_rows(user_path(rows))
    result = Project(config, overrides, plugins).predict(
        experiment,
        *videos,
        method=method,
        inline=inline,
        all_segments=all_segments,
        rows=rows is not None,
        window_seconds=window_seconds,
        stride_seconds=stride_seconds,
    )
    if rows:
        _write_rows(rows, cast("PredictedSegments", result))
    if as_json:
        print_json(result)
    elif "results" in result:
        _print_segments(cast("PredictedSegments", result), all_segments)
    elif "windows" in result:
        _print_windows(cast("PredictedWindows", result))
    else:
        _print_classes(cast("PredictedClasses", result))
    if result["failed"]:
        raise typer.Exit(1)


def _checked_for_rows(path: Path) -> Path:
    if path.suffix != ".npz":
        raise UserError(f"--rows writes an .npz file, and {path} is none. Name one, such as rows.npz.")
    # Features come in such files too.
    if path.exists():
        raise UserError(f"{path} exists already. Delete it, or name another file.")
    return path


def _write_rows(path: Path, result: "PredictedSegments") -> None:
    from reelmill.utils.npz import write_npz

    try:
        write_npz(path, result.pop("rows"))
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}. Name another file.") from None


def _print_classes(result: "PredictedClasses") -> None:
    rows = [(sample_id, *_class_cells(each)) for sample_id, each in result["predictions"].items()]
    print_table(("sample", "class", "scores"), rows, text_columns=3)
    print_failures(result["failed"])


def _print_windows(result: "PredictedWindows") -> None:
    rows = []
    for sample_id, windows in result["windows"].items():
        for each in windows:
            rows.append((sample_id, *_class_cells(each), f"{each['start_seconds']:.2f}", f"{each['end_seconds']:.2f}"))
    print_table(("sample", "class", "scores", "start", "end"), rows, text_columns=3)
    print("Times are seconds.")
    print_failures(result["failed"])


def _class_cells(prediction: "Prediction") -> tuple[str, str]:
    return prediction.get("label") or ", ".join(prediction["labels"]), best_classes(prediction["scores"])


def _print_segments(result: "PredictedSegments", all_segments: bool) -> None:
    from reelmill.train.localize.threshold import USUAL_THRESHOLD

    threshold = 0 if all_segments else result["threshold"] or USUAL_THRESHOLD
    rows: list[tuple[str, ...]] = []
    for sample_id, segments in result["results"].items():
        sure = sorted((each for each in segments if each["score"] >= threshold), key=lambda each: each["segment"])
        rows += [(sample_id, each["label"], *(f"{n:.2f}" for n in (*each["segment"], each["score"]))) for each in sure]
        rows += [] if sure else [(sample_id, "(nothing)")]
    print_table(("sample", "class", "start", "end", "score"), rows, text_columns=2)
    hidden = f" --all also gives the segments that score under {threshold}." if threshold else ""
    print(f"Times are seconds.{hidden}")
    if "classes" in result:
        print(f"The columns of the rows are {', '.join(result['classes'])}, and any action.")
    print_failures(result["failed"])
