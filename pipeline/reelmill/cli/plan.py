from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from reelmill.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, Overrides, Plugins, StageNames
from reelmill.cli.output import print_json, print_table
from reelmill.errors import count
from reelmill.project import Project

if TYPE_CHECKING:
    from reelmill.extraction.estimate import Estimate
    from reelmill.extraction.summary import Summary


def plan(
    stages: StageNames = None,
    config: ConfigFile = DEFAULT_CONFIG,
    overrides: Overrides = None,
    plugins: Plugins = None,
    probe: Annotated[bool, typer.Option("--probe", help="Time a few videos, and estimate the rest.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what is cached, and what a run would compute."""
    summary = Project(config, overrides, plugins).plan(*stages or (), probe=probe)
    if as_json:
        print_json(counts_of(summary) | ({"estimate": asdict(summary.estimate)} if summary.estimate else {}))
        return
    print_counts(summary)
    if summary.estimate:
        _print_estimate(summary.estimate)


def counts_of(summary: "Summary") -> dict[str, object]:
    stages = {name: asdict(counts) for name, counts in summary.stages.items()}
    totals = {name: getattr(summary, name) for name in ("samples", "cached", "to_do", "failed", "outdated", "notes")}
    return totals | {"stages": stages}


def print_counts(summary: "Summary") -> None:
    rows = []
    for name, stage in summary.stages.items():
        counts = (stage.cached, stage.to_do, stage.failed) if stage.is_stored else ("not stored", stage.to_do, "")
        rows.append((name, stage.op, stage.key[:12], *counts))
    print_table(("stage", "op", "key", "cached", "to do", "failed"), rows, text_columns=3)
    for note in summary.notes:
        print(note)
    print(
        f"{count(summary.samples, 'sample')}: {summary.cached:,} cached, "
        f"{summary.to_do:,} to do, {summary.samples - summary.cached - summary.to_do:,} failed."
    )


def _print_estimate(estimate: "Estimate") -> None:
    print(
        f"\nAn estimate for {estimate.video_hours:,.2f} hours of video, "
        f"from {count(estimate.probed_samples, 'sample')}, for {estimate.allocation}:"
    )
    figures = [(name, hours, estimate.gigabytes[name]) for name, hours in estimate.hours.items()]
    figures.append(("total", sum(estimate.hours.values()), sum(estimate.gigabytes.values())))
    print_table(("stage", "hours", "GB"), [(name, f"{hours:,.3f}", f"{size:,.3f}") for name, hours, size in figures])
