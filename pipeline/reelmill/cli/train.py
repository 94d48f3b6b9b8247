from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reelmill.cli.options import DEFAULT_CONFIG, Address, AsJson, ConfigFile, Inline, Overrides, Plugins
from reelmill.cli.output import print_json, print_table
from reelmill.errors import UserError
from reelmill.project import Project
from reelmill.utils.files import user_path

if TYPE_CHECKING:
    from reelmill.train.results import Result


def train(
    experiments: Annotated[list[str] | None, typer.Argument(help="Only these experiments.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    plugins: Plugins = None,
    inline: Inline = False,
    address: Address = None,
    csv: Annotated[Path | None, typer.Option("--csv", help="Also write the table to this file.")] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print the tables as LaTeX.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train and test the experiments, from the store alone."""
    from reelmill.train.tables.latex import as_latex
    from reelmill.train.tables.spreadsheets import write_results

    if latex and as_json:
        raise UserError("--latex and --json both say what to print. Give one of them.")
    csv = csv and user_path(csv)
    if csv and csv.exists() and not (csv.is_file() and csv.read_bytes().startswith(b"experiment,kind,method,")):
        raise UserError(f"{csv} exists, and is not a table of results. Name another file.")
    results = Project(config, overrides, plugins).train(*experiments or (), inline=inline, address=address)
    if csv:
        try:
            write_results(csv, results)
        except OSError as error:
            raise UserError(f"{csv} cannot be written: {error.strerror}. The trained models are kept.") from None
    if as_json:
        print_json(results)
    elif latex:
        print(as_latex(results))
    else:
        print_results(results)


def print_results(results: dict[str, "Result"]) -> None:
    from reelmill.train.tables.readable import tables_of
    from reelmill.train.tables.rows import rows_of

    for name, result in results.items():
        print(f"\n{name}: {result['verdict']}\n")
        for table in tables_of(result):
            print_table(table.titles, table.rows, table.text_columns)
            print(f"{table.caption}\n" if table.caption else "")
        for _, method, figures in rows_of(result):
            if "conflict" in figures:
                print(f"{method}: conflict {figures['conflict']:.1f}%, uncertainty {figures['uncertainty']:.1f}%")
        print(f"{name} predicts with {result.get('method') or result.get('model')}, and is saved in {result['folder']}")
        if result["report"]:
            print(f"Its report is {result['report']}")
