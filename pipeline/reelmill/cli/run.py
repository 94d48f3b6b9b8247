from typing import Annotated

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Inline, StageNames
from reelmill.cli.output import print_costs, print_failures, print_json
from reelmill.cli.train import print_results

SHOWN_FAILURES = 20


def run(
    stages: StageNames = None,
    config: ConfigFile = DEFAULT_CONFIG,
    inline: Inline = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Also try files that failed before.")] = False,
    and_train: Annotated[bool, typer.Option("--train", help="Then train the experiments.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compute whatever the store still lacks."""
    from reelmill.config import load_config
    from reelmill.planning import make_plan
    from reelmill.progress import say
    from reelmill.running import run_plan

    loaded = load_config(config)
    if and_train:
        from reelmill.train import training

        training.chosen_experiments(loaded)
    plan = make_plan(loaded, stages or (), retry_failed)
    for note in plan.notes():
        say(note)
    result = run_plan(plan, inline)
    if not as_json:
        print_costs(result.costs)
        print_failures(result.failed, SHOWN_FAILURES)
        print(f"{result.computed:,} computed, {result.cached:,} cached, {len(result.failed):,} failed.")
    trained = training.train(loaded, inline=inline) if and_train else {}
    if as_json:
        counts = {"computed": result.computed, "cached": result.cached, "failed": result.failed}
        print_json(counts | ({"train": trained} if and_train else {}))
    elif and_train:
        print_results(trained)
    if result.failed:
        if result.log:
            say(f"The log is {result.log}")
        raise typer.Exit(1)
