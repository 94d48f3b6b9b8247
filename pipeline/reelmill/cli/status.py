from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Overrides, Plugins
from reelmill.cli.output import print_costs, print_failures, print_json
from reelmill.cli.plan import counts_of, print_counts
from reelmill.errors import count
from reelmill.project import Project


def status(
    config: ConfigFile = DEFAULT_CONFIG, overrides: Overrides = None, plugins: Plugins = None, as_json: AsJson = False
) -> None:
    """Show the counts, each failure's reason, and where the last run's time went."""
    summary = Project(config, overrides, plugins).status()
    costs = summary.last_run
    if as_json:
        percents = {name: share.percent for name, share in summary.coverage.items()}
        print_json(counts_of(summary) | {"coverage": percents, "last_run": vars(costs) if costs else None})
        return
    print_counts(summary)
    for name, (percent, samples) in summary.coverage.items():
        print(f"{name} found someone in {percent}% of the frames of {count(samples, 'sample')}.")
    for name, counts in summary.stages.items():
        if counts.absent:
            print(f"{name} is absent, with nothing to describe, in {count(counts.absent, 'sample')}.")
    print_failures(summary.failed)
    if costs and costs.seconds:
        print("\nThe last run that computed anything:")
        print_costs(costs)
