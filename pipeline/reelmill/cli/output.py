"""Printing results, on stdout."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reelmill.extraction.jobs import Costs

UNWRAPPED_COLUMNS = 1000
SHOWN_CLASSES = 3


def print_json(content: object) -> None:
    print(json.dumps(content))


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left, and the rest, which hold numbers, right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(titles):
        table.add_column(title, justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else UNWRAPPED_COLUMNS).print(
        table
    )


def best_classes(scores: Mapping[str, float]) -> str:
    """`scores` are percentages, the highest first."""
    return ", ".join(f"{name} {score:.1f}%" for name, score in list(scores.items())[:SHOWN_CLASSES])


def print_failures(failed: dict[str, str], limit: int | None = None) -> None:
    for sample_id, reason in sorted(failed.items())[:limit]:
        print(f"failed {sample_id}: {reason}")
    if limit and len(failed) > limit:
        print(f"... and {len(failed) - limit:,} more. `reelmill status` lists them all.")


def print_costs(costs: "Costs") -> None:
    total = sum(costs.seconds.values())
    rows = []
    for name, seconds in costs.seconds.items():
        speed = f"{costs.rows[name] / seconds:,.1f}" if costs.rows[name] else ""
        megabytes = f"{costs.stored_bytes[name] / 1e6:,.1f}" if costs.stored_bytes[name] else ""
        rows.append((name, f"{seconds:,.1f}", f"{seconds / total:.0%}", speed, megabytes))
    if rows:
        print_table(("stage", "worker seconds", "share", "rows a second", "MB stored"), rows)
