from pathlib import Path
from typing import Annotated, Any

import typer

from reelmill.cli.evaluate import print_maps
from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Inline, Overrides
from reelmill.cli.output import print_json, print_table
from reelmill.errors import UserError
from reelmill.project import Project
from reelmill.utils.files import user_path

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
    from reelmill.train.saved import folder as saving

    csv = csv and user_path(csv)
    if csv and csv.exists() and not (csv.is_file() and csv.read_bytes().startswith(b"experiment,kind,method,")):
        raise UserError(f"{csv} exists, and is not a table of results. Name another file.")
    results = Project(config, overrides).train(*experiments or (), inline=inline)
    if csv:
        try:
            saving.write_csv(csv, results)
        except OSError as error:
            raise UserError(f"{csv} cannot be written: {error.strerror}. The trained models are kept.") from None
    print_json(results) if as_json else print_results(results)


def print_results(results: dict[str, dict[str, Any]]) -> None:
    if classifiers := {name: result for name, result in results.items() if "accuracy" in result}:
        _print_accuracies(classifiers)
    print_maps({name: result for name, result in results.items() if result.get("map")})
    for name, result in results.items():
        print(f"{name} predicts with {result.get('method') or result['model']}, and is saved in {result['folder']}")
        if result["report"]:
            print(f"Its report is {result['report']}")


def _print_accuracies(results: dict[str, dict[str, Any]]) -> None:
    from reelmill.train.saved.folder import table_rows

    rows = list(table_rows(results))
    columns = {name: column for name, column in COLUMNS.items() if any(name in figures for *_, figures in rows)}
    cells = []
    for experiment, kind, name, figures in rows:
        spread = f" ± {figures['accuracy_spread']:.1f}" if any(row[3]["accuracy_spread"] for row in rows) else ""
        others = [format(figures[key], form) if key in figures else "" for key, (_, form) in columns.items()]
        cells.append(
            (experiment, name if kind == "fusion" else f"{name} alone", f"{figures['accuracy']:.1f}{spread}", *others)
        )
    print_table(("experiment", "method", "accuracy", *(title for title, _ in columns.values())), cells, text_columns=2)
    for experiment, _, name, figures in rows:
        if "conflict" in figures:
            print(
                f"{experiment}, {name}: conflict {figures['conflict']:.1f}%, uncertainty {figures['uncertainty']:.1f}%"
            )
