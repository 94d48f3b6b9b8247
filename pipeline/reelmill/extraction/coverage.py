"""How much of the video a stage found something in, such as a person or a face."""

from typing import NamedTuple

from reelmill.store.layout import Store
from reelmill.store.stream_file import open_stream


class Coverage(NamedTuple):
    percent: float
    samples: int


def coverage(store: Store, key: str, contents: list[str]) -> Coverage | None:
    """None for a stage whose rows all count."""
    valid = seen = samples = 0
    for content in contents:
        absence = None if store.has_stream(key, content) else store.read_absence(key, content)
        if tally := (absence or open_stream(store.stream(key, content)).provenance).get("coverage"):
            valid += tally[0]
            seen += tally[1]
            samples += 1
        elif not absence:
            return None
    return Coverage(round(100 * valid / seen, 1), samples) if seen else None
