from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, StageNames
from reelmill.cli.output import print_json, print_table
from reelmill.errors import count

if TYPE_CHECKING:
    from reelmill.planning import Plan
    from reelmill.probing import Estimate

STATES = ("cached", "to do", "failed")


def plan(
    stages: StageNames = None,
    config: ConfigFile = DEFAULT_CONFIG,
    probe: Annotated[bool, typer.Option("--probe", help="Time a few videos, and estimate the rest.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what is cached, and what a run would compute."""
    from reelmill import probing
    from reelmill.config import load_config
    from reelmill.planning import make_plan

    planned = make_plan(load_config(config), stages or ())
    estimate = probing.probe(planned) if probe and planned.jobs else None
    if as_json:
        print_json(summarise(planned) | ({"estimate": asdict(estimate)} if estimate else {}))
        return
    print_counts(planned)
    if estimate:
        _print_estimate(estimate)


def summarise(planned: "Plan") -> dict[str, Any]:
    stages = {
        name: {"key": key, **{state.replace(" ", "_"): planned.counts[name][state] for state in (*STATES, "absent")}}
        for name, key in planned.keys.items()
    }
    totals = {"samples": len(planned.sample_ids), "cached": len(planned.cached_ids), "to_do": len(planned.pending_ids)}
    return {**totals, "failed": planned.retrying | planned.failed, "stages": stages}


def print_counts(planned: "Plan") -> None:
    rows = []
    for name, key in planned.keys.items():
        stage, counts = planned.config.stages[name], planned.counts[name]
        figures = [counts[state] for state in STATES] if stage.is_stored else ["not stored", counts["to do"], ""]
        rows.append((name, stage.op, key[:12], *figures))
    print_table(("stage", "op", "key", *STATES), rows, text_columns=3)
    for note in planned.notes():
        print(note)
    print(
        f"{count(len(planned.sample_ids), 'sample')}: {len(planned.cached_ids):,} cached, "
        f"{len(planned.pending_ids):,} to do, {len(planned.failed):,} failed."
    )


def _print_estimate(estimate: "Estimate") -> None:
    print(
        f"\nAn estimate for {estimate.video_hours:,.2f} hours of video, "
        f"from {count(estimate.probed_samples, 'sample')}, for {estimate.allocation}:"
    )
    figures = [(name, hours, estimate.gigabytes[name]) for name, hours in estimate.hours.items()]
    figures.append(("total", sum(estimate.hours.values()), sum(estimate.gigabytes.values())))
    print_table(("stage", "hours", "GB"), [(name, f"{hours:,.3f}", f"{size:,.3f}") for name, hours, size in figures])
