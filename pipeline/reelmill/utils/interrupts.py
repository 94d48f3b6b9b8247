"""Making sure that Ctrl-C stops the work.

Python raises the interrupt wherever it happens to be. In a destructor or a callback from native code it is lost, and
while native code waits it is not raised at all.
"""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

REPEAT_SECONDS = 0.1
# After this the process ends, cleaned up or not. The store is made to survive that.
CLEAN_UP_SECONDS = 3.0
SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def repeating_lost_interrupts() -> Iterator[None]:
    earlier_hook = sys.unraisablehook

    def hook(lost: Any) -> None:
        if isinstance(lost.exc_value, KeyboardInterrupt):
            # From here it would be lost again.
            threading.Timer(REPEAT_SECONDS, _thread.interrupt_main).start()
        else:
            earlier_hook(lost)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = earlier_hook


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """For a command: Ctrl-C, or a scheduler's SIGTERM, ends the process soon and quietly, with the usual status."""
    received: list[int] = []
    numbers = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]

    def interrupt(number: int, _: object) -> None:
        if not received:
            received.append(number)
        _silence()
        if not _is_cleaning_up():
            raise KeyboardInterrupt

    def watch(pipe: int) -> None:
        """Python writes a signal's number into the pipe at once, whatever the main thread is doing."""
        while (number := os.read(pipe, 1)[0]) not in numbers:
            pass
        if not received:
            received.append(number)
        deadline = time.monotonic() + CLEAN_UP_SECONDS
        while time.monotonic() < deadline:
            time.sleep(REPEAT_SECONDS)
            # While Ray starts, another handler holds the interrupt back.
            if signal.getsignal(signal.Signals(number)) is interrupt:
                _thread.interrupt_main(signal.Signals(number))
        _leave(received[0])

    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    threading.Thread(target=watch, args=(reading,), daemon=True).start()
    try:
        for number in numbers:
            signal.signal(number, interrupt)
        yield
    finally:
        if received:
            _leave(received[0])
        # The work is done, and an interrupt would only upset Python's own exit.
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)


def _is_cleaning_up() -> bool:
    """Libraries may have wrapped the interrupt in errors of their own."""
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def _silence() -> None:
    """What libraries say of an interrupt that they could not pass on is of no use."""
    if getattr(sys.stderr, "name", None) != os.devnull:
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    sys.unraisablehook = lambda _: None


def _leave(number: int) -> NoReturn:
    """Without Python's own exit, in which Ray's and torch's threads can crash."""
    with suppress(OSError, KeyboardInterrupt):
        if os.isatty(2):
            os.write(2, SHOW_CURSOR)
    os._exit(128 + number)
