from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile
from reelmill.cli.output import print_costs, print_failures, print_json
from reelmill.cli.plan import print_counts, summarise


def status(config: ConfigFile = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show the counts, each failure's reason, and where the last run's time went."""
    from reelmill.config import load_config
    from reelmill.planning import make_plan
    from reelmill.store.run_log import latest_costs

    planned = make_plan(load_config(config))
    costs = latest_costs(planned.store)
    if as_json:
        print_json(summarise(planned) | {"last_run": vars(costs) if costs else None})
        return
    print_counts(planned)
    print_failures(planned.retrying | planned.failed)
    if costs and costs.seconds:
        print("\nThe last run that computed anything:")
        print_costs(costs)
