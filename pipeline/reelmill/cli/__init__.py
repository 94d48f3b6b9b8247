"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import signal
import sys

import typer

from reelmill.cli import demo, evaluate, exchange, init, plan, predict, run, status, train, upkeep, view, weights
from reelmill.errors import MachineError, UserError

app = typer.Typer(
    help="Turn raw video into cached features, and train classifiers on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    init.init,
    plan.plan,
    run.run,
    status.status,
    train.train,
    evaluate.evaluate,
    predict.predict,
    view.view,
    exchange.compare,
    exchange.export,
    weights.weights,
    upkeep.verify,
    upkeep.pack,
    upkeep.gc,
    init.schema,
):
    app.command()(command)


def main() -> None:
    terminations = []

    def terminate(number: int, frame: object) -> None:
        """A scheduler's SIGTERM should clean up as Ctrl-C does."""
        terminations.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, terminate)
    # A file's name may be anything.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(1 if isinstance(error, MachineError) else 2)
    finally:
        if terminations:
            sys.exit(128 + signal.SIGTERM)
