"""Watching, ending and confining real processes."""

import shlex
import shutil
import subprocess
import time
from contextlib import suppress

import psutil
import pytest


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def living(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(lives, processes))


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


def with_mount(*arguments):
    """A command's prefix under which, for that command alone, `mount ARGUMENTS` has been run."""
    prefix = ["unshare", "-rm", "sh", "-c", f'mount {shlex.join(map(str, arguments))} && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no private mounts")
    return prefix
