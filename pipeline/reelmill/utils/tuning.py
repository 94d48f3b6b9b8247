"""Settings of the process that make networks faster: when memory is tidied up, and how idle threads wait."""

import atexit
import gc
import os
from functools import cache

# Just under the most that glibc learns from.
LARGEST_BLOCK_BYTES = 2**25 - 2**16
# Of the middle generation, before a full one. Python's own is 10.
COLLECTIONS_BEFORE_A_FULL_ONE = 300
# About a tenth of a millisecond.
OPENMP_SPINS = 10_000


@cache
def keep_freed_memory() -> None:
    """glibc keeps twice the largest block that was ever freed. Fresh pages would be a seventh of a network's time."""
    bytes(LARGEST_BLOCK_BYTES)


def tune_own_process() -> None:
    """For a command or a Ray worker, before it imports torch."""
    keep_freed_memory()
    # torch's idle threads would keep the cores from our own for milliseconds.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(OPENMP_SPINS))
    # Python would search all of torch for garbage many times as it loads, and again at the end: over a second.
    gc.set_threshold(*gc.get_threshold()[:2], COLLECTIONS_BEFORE_A_FULL_ONE)
    atexit.register(gc.freeze)
