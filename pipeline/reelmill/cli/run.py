from typing import Annotated

import typer

from reelmill.cli.options import DEFAULT_CONFIG, Address, AsJson, ConfigFile, Inline, Overrides, Plugins, StageNames
from reelmill.cli.output import print_costs, print_failures, print_json
from reelmill.cli.train import print_results
from reelmill.errors import UserError
from reelmill.project import Project

SHOWN_FAILURES = 20


def run(
    stages: StageNames = None,
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    plugins: Plugins = None,
    inline: Inline = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Also try files that failed before.")] = False,
    and_train: Annotated[bool, typer.Option("--train", help="Then train the experiments.")] = False,
    address: Address = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Only one share of N, counted from 0.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compute whatever the store still lacks."""
    from reelmill.utils.progress import say

    project = Project(config, overrides, plugins)
    if and_train:
        from reelmill.train.experiments import chosen_experiments

        if shard:
            raise UserError("--train needs every shard's samples. Run `reelmill train` when all shards are done.")
        # These faults should not wait for a long extraction.
        chosen_experiments(project.config)
    result = project.run(
        *stages or (), inline=inline, retry_failed=retry_failed, address=address, shard=shard, check_labels=and_train
    )
    if not as_json:
        print_costs(result.costs)
        print_failures(result.failed, SHOWN_FAILURES)
        print(f"{result.computed:,} computed, {result.cached:,} cached, {len(result.failed):,} failed.")
    trained = project.train(inline=inline, address=address) if and_train else {}
    if as_json:
        counts = {"computed": result.computed, "cached": result.cached, "failed": result.failed}
        print_json(counts | ({"train": trained} if and_train else {}))
    elif and_train:
        print_results(trained)
    if result.failed:
        if result.log:
            say(f"The log is {result.log}")
        raise typer.Exit(1)
