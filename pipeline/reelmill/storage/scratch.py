"""A process's own local folder, for files on their way to and from a bucket."""

import atexit
import hashlib
import os
import platform
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from reelmill.errors import MachineError


def process_table() -> str:
    """The same only in processes that are sure to see each other. It hides the host's name: stores get published."""
    namespace = Path("/proc/self/ns/pid")
    boot = Path("/proc/sys/kernel/random/boot_id")
    on_linux = [namespace.stat().st_ino, boot.read_text()] if namespace.exists() and boot.exists() else []
    return hashlib.sha256(repr([platform.node(), os.getuid(), *on_linux]).encode()).hexdigest()[:16]


def own_scratch(parent: Path | None = None) -> Path:
    """Only its owner can read it. By default it lies in the system's temporary folder."""
    return _made(parent or Path(tempfile.gettempdir()), os.getpid())


@cache
def _made(parent: Path, process: int) -> Path:
    prefix = f"reelmill-{process_table()}-"
    try:
        remove_abandoned(parent)
        folder = Path(tempfile.mkdtemp(prefix=f"{prefix}{process}-", dir=parent))
    except OSError as error:
        raise MachineError(
            f"The scratch folder {parent} cannot be written: {error.strerror}. Set run.scratch."
        ) from None
    atexit.register(_remove, folder, process)
    return folder


def _remove(folder: Path, process: int) -> None:
    # A forked process inherits what is to be done at the exit.
    if os.getpid() == process:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(parent: Path) -> None:
    """Those of killed processes."""
    for folder in parent.glob(f"reelmill-{process_table()}-*-*"):
        with suppress(ValueError):
            if not psutil.pid_exists(int(folder.name.split("-")[2])):
                shutil.rmtree(folder, ignore_errors=True)
