from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile
from reelmill.cli.output import print_costs, print_failures, print_json
from reelmill.cli.plan import print_counts, summarise
from reelmill.errors import count


def status(config: ConfigFile = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show the counts, each failure's reason, and where the last run's time went."""
    from reelmill.config import load_config
    from reelmill.coverage import coverage
    from reelmill.planning import make_plan
    from reelmill.store.run_log import latest_costs

    planned = make_plan(load_config(config), is_report=True)
    costs = latest_costs(planned.store)
    found = {name: coverage(planned.store, key, planned.cached_contents[name]) for name, key in planned.keys.items()}
    shares = {name: share for name, share in found.items() if share}
    if as_json:
        percents = {name: share.percent for name, share in shares.items()}
        print_json(summarise(planned) | {"coverage": percents, "last_run": vars(costs) if costs else None})
        return
    print_counts(planned)
    for name, (percent, samples) in shares.items():
        print(f"{name} found someone in {percent}% of the frames of {count(samples, 'sample')}.")
    for name, counts in planned.counts.items():
        if counts["absent"]:
            print(f"{name} is absent, with nothing to describe, in {count(counts['absent'], 'sample')}.")
    print_failures(planned.retrying | planned.failed)
    if costs and costs.seconds:
        print("\nThe last run that computed anything:")
        print_costs(costs)
