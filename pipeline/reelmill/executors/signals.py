"""Looking after the program's signals while Ray starts or stops."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def guarding_signals() -> Iterator[None]:
    """A first Ctrl-C waits for the block's end: a Ray that is cut short aborts the process at its next start.

    Ray also replaces the handler of SIGTERM. Where there was none, Ray's is better than dying at once.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    handlers = {number: handler for number, handler in handlers.items() if callable(handler)}
    held: list[int] = []

    def hold(number: int, _: object) -> None:
        held.append(number)
        signal.signal(number, handlers[signal.SIGINT])

    if signal.SIGINT in handlers:
        signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(signal.SIGINT)
