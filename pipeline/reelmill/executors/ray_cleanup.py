"""A process that waits for the driver to end, however it ends, and then clears away its private Ray.

After a SIGKILL, Ray's agents would linger for a minute, and its folder for ever.
"""

import os
import shutil
import sys
from contextlib import suppress

import psutil


def belongs_to(process: psutil.Process, folder: str) -> bool:
    """No other run has this folder. A process that renames itself loses its arguments, but still logs there."""
    if process.name().startswith("ray::"):
        return any(file.path.startswith(f"{os.path.realpath(folder)}/") for file in process.open_files())
    return any(f"={folder}/ray" in argument for argument in process.cmdline())


if __name__ == "__main__":
    sys.stdin.read()
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            if belongs_to(each, sys.argv[1]):
                each.kill()
    shutil.rmtree(sys.argv[1], ignore_errors=True)
