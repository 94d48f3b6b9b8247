"""Keeping the C library from handing memory back between one batch and the next."""

import numpy as np

# Just under the most that glibc learns from.
LARGEST_BLOCK_BYTES = 2**25 - 2**16


def keep_freed_memory() -> None:
    """glibc keeps twice the largest block that was ever freed. Fresh pages would be a seventh of a network's time."""
    np.empty(LARGEST_BLOCK_BYTES, np.uint8)
