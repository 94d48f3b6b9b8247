"""NTU RGB+D's protocols. Names such as S001C002P003R002A013 hold the setup, camera, performer and action."""

import re
from collections.abc import Callable, Iterable, Iterator

from reelmill.labels.entry import Entry

NAME = re.compile(r"S(\d{3})C(\d{3})P(\d{3})R\d{3}A(\d{3})", re.IGNORECASE)
TRAINING_PERFORMERS = frozenset({
    1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38, 45, 46, 47, 49, 50, 52, 53, 54, 55, 56,
    57, 58, 59, 70, 74, 78, 80, 81, 82, 83, 84, 85, 86, 89, 91, 92, 93, 94, 95, 97, 98, 100, 103,
})  # fmt: skip

# Name -> its number of actions, and whether a setup, camera and performer train.
PROTOCOLS: dict[str, tuple[int, Callable[[int, int, int], bool]]] = {
    "ntu60_xsub": (60, lambda setup, camera, performer: performer in TRAINING_PERFORMERS),
    "ntu60_xview": (60, lambda setup, camera, performer: camera != 1),
    "ntu120_xsub": (120, lambda setup, camera, performer: performer in TRAINING_PERFORMERS),
    "ntu120_xset": (120, lambda setup, camera, performer: setup % 2 == 0),
}


def read(protocol: str, sample_ids: Iterable[str]) -> Iterator[Entry]:
    """A sample's group is what the protocol separates, so that validation is as hard as the test."""
    actions, trains = PROTOCOLS[protocol]
    for sample_id in sample_ids:
        if (match := NAME.search(sample_id.rpartition("/")[2])) and int(match[4]) <= actions:
            setup, camera, performer, action = map(int, match.groups())
            group = {"xsub": f"P{performer}", "xview": f"C{camera}", "xset": f"S{setup}"}[protocol.partition("_")[2]]
            yield Entry(
                sample_id, f"A{action:03d}", group, "train" if trains(setup, camera, performer) else "test", sample_id
            )
