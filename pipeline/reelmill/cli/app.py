"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

from typing import Annotated

import typer

from reelmill.cli import (
    demo,
    evaluate,
    export,
    init,
    maintenance,
    meaning,
    plan,
    predict,
    run,
    status,
    train,
    view,
    weights,
)

app = typer.Typer(
    help="Turn raw video into cached features, and train classifiers on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"reelmill {version('reelmill')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


for command in (
    demo.demo,
    init.init,
    plan.plan,
    run.run,
    status.status,
    train.train,
    evaluate.evaluate,
    predict.predict,
    meaning.search,
    meaning.classes,
    view.view,
    export.compare,
    export.export,
    weights.weights,
    maintenance.verify,
    maintenance.pack,
    maintenance.gc,
    init.schema,
):
    app.command()(command)
