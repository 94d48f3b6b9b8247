"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import typer

from reelmill.cli import demo, evaluate, export, init, maintenance, plan, predict, run, status, train, view, weights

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
    export.compare,
    export.export,
    weights.weights,
    maintenance.verify,
    maintenance.pack,
    maintenance.gc,
    init.schema,
):
    app.command()(command)
