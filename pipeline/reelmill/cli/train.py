from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reelmill.cli.evaluate import MapRow, print_maps
from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Inline, Overrides
from reelmill.cli.output import print_json, print_table
from reelmill.errors import UserError
from reelmill.project import Project
from reelmill.utils.files import user_path

if TYPE_CHECKING:
    from reelmill.train.results import ClassificationResult, LocalizationResult, Result

# A figure's name -> its title, and how to print it. A column that no row fills is left out.
COLUMNS = {
    "mean_class_accuracy": ("mean class", ".1f"),
    "mean_average_precision": ("mAP", ".1f"),
    "validation": ("validation", ".1f"),
    "parameters": ("parameters", ","),
    "seconds": ("seconds", ",.0f"),
}


def train(
    experiments: Annotated[list[str] | None, typer.Argument(help="Only these experiments.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    inline: Inline = False,
    csv: Annotated[Path | None, typer.Option("--csv", help="Also write the table to this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train and test the experiments, from the store alone."""
    from reelmill.train.results import write_csv

    csv = csv and user_path(csv)
    if csv and csv.exists() and not (csv.is_file() and csv.read_bytes().startswith(b"experiment,kind,method,")):
        raise UserError(f"{csv} exists, and is not a table of results. Name another file.")
    results = Project(config, overrides).train(*experiments or (), inline=inline)
    if csv:
        try:
            write_csv(csv, results)
        except OSError as error:
            raise UserError(f"{csv} cannot be written: {error.strerror}. The trained models are kept.") from None
    if as_json:
        print_json(results)
    else:
        print_results(results)


def print_results(results: dict[str, "Result"]) -> None:
    from reelmill.train.results import by_task

    classifiers, localizers = by_task(results)
    if classifiers:
        _print_accuracies(classifiers)
    rows = []
    for name, scores in localizers.items():
        if scores["map_average"] is not None:
            rows.append(MapRow(name, scores["protocol"], scores["map"], scores["map_average"], scores["map_spread"]))
    print_maps(rows)
    _print_frame_scores(localizers)
    for name, result in results.items():
        method = classifiers[name]["method"] if name in classifiers else localizers[name]["model"]
        print(f"{name} predicts with {method}, and is saved in {result['folder']}")
        if result["report"]:
            print(f"Its report is {result['report']}")


def _print_frame_scores(results: dict[str, "LocalizationResult"]) -> None:
    from reelmill.train.results import frame_figures

    figures = {name: own for name, result in results.items() if (own := frame_figures(result))}
    titles = list(dict.fromkeys(title for own in figures.values() for title in own))
    lines = [
        (name, *(f"{own[title]:.1f}" if title in own else "" for title in titles)) for name, own in figures.items()
    ]
    if lines:
        print_table(("over time", *titles), lines)


def _print_accuracies(results: dict[str, "ClassificationResult"]) -> None:
    from reelmill.train.results import method_rows

    rows = [(experiment, row) for experiment, result in results.items() for row in method_rows(result)]
    has_spread = any(row.figures["accuracy_spread"] for _, row in rows)
    filled = {name for _, row in rows for name in row.figures}
    columns = {name: column for name, column in COLUMNS.items() if name in filled}
    lines = []
    for experiment, (kind, method, figures) in rows:
        accuracy = f"{figures['accuracy']:.1f}"
        if has_spread:
            accuracy += f" ± {figures['accuracy_spread']:.1f}"
        cells = [experiment, method if kind == "fusion" else f"{method} alone", accuracy]
        for name, (_, form) in columns.items():
            cells.append(format(figures.get(name), form) if name in figures else "")
        lines.append(tuple(cells))
    titles = [title for title, _ in columns.values()]
    print_table(("experiment", "method", "accuracy", *titles), lines, text_columns=2)
    for experiment, (_, method, figures) in rows:
        if "conflict" in figures:
            evidence = f"conflict {figures['conflict']:.1f}%, uncertainty {figures['uncertainty']:.1f}%"
            print(f"{experiment}, {method}: {evidence}")
