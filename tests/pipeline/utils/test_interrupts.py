import signal
import subprocess
import sys

import pytest

SCRIPT = """
import ctypes, signal, sys, time, weakref
from reelmill.utils.interrupts import repeating_lost_interrupts, stopping_on_signals

signal.signal(signal.SIGINT, signal.default_int_handler)

class Thing:
    pass

def in_a_callback():
    thing = Thing()
    watcher = weakref.ref(thing, lambda _: signal.raise_signal(signal.SIGINT))
    del thing

def swallowed():
    try:
        signal.raise_signal(signal.SIGINT)
    except BaseException:
        pass

def as_another_error():
    try:
        signal.raise_signal(signal.SIGINT)
    except BaseException as error:
        raise ImportError from error

def before_a_hang():
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        while True:
            ctypes.CDLL(None).sleep(60)

with globals()[sys.argv[1]]():
    try:
        globals()[sys.argv[2]]()
        for _ in range(6000):
            time.sleep(0.01)
    finally:
        time.sleep(0.3)
        print("cleaned up", flush=True)
"""


def run(*arguments):
    return subprocess.run([sys.executable, "-c", SCRIPT, *arguments], capture_output=True, text=True, timeout=50)


@pytest.mark.parametrize("mishap", ["in_a_callback", "swallowed", "as_another_error"])
def test_a_command_cleans_up_and_stops_wherever_the_interrupt_lands(mishap):
    result = run("stopping_on_signals", mishap)
    assert (result.returncode, result.stdout, result.stderr) == (130, "cleaned up\n", "")


def test_a_command_stops_though_its_clean_up_hangs():
    assert run("stopping_on_signals", "before_a_hang").returncode == 130


def test_a_call_raises_an_interrupt_that_was_lost_in_a_callback():
    assert run("repeating_lost_interrupts", "in_a_callback").returncode == -signal.SIGINT
