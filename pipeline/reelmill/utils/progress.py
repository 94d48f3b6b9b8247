"""Telling the user how things are going, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

SECONDS_BETWEEN_LINES = 30

# File and class names are text, never markup.
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    stderr.print(message)


@contextmanager
def progress_bar(sizes: list[int], things: str = "files") -> Iterator[Callable[[int], None]]:
    """Give a function to call with each finished job's size. Without a terminal, it prints a line now and then."""
    started = printed = time.monotonic()
    done = done_size = 0
    total_size = sum(sizes) + len(sizes)
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task(f"0/{len(sizes):,} {things}", total=len(sizes))

        def advance(size: int) -> None:
            nonlocal done, done_size, printed
            done += 1
            done_size += size + 1
            elapsed = time.monotonic() - started
            # Large files go first, so the count alone would overestimate, and bytes alone underestimate.
            share = (done / len(sizes) + done_size / total_size) / 2
            left = timedelta(seconds=round(elapsed * (1 - share) / share))
            text = f"{done:,}/{len(sizes):,} {things}, {60 * done / elapsed:,.1f} a minute, {left} left"
            bar.update(task, completed=done, description=text)
            if bar.disable and time.monotonic() - printed >= SECONDS_BETWEEN_LINES:
                printed = time.monotonic()
                say(text)

        yield advance
