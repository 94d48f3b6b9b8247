"""NTU RGB+D's protocols. Names such as S001C002P003R002A013 hold the setup, camera, performer and action."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from reelmill.labels.entry import Entry
from reelmill.utils.split_names import UNUSED
from reelmill.utils.tables import numbered_words

NAME = re.compile(r"S(\d{3})C(\d{3})P(\d{3})R\d{3}A(\d{3})", re.IGNORECASE)
MAX_HEADING_LINES = 3
NO_LIST_NOTE = (
    "Papers leave out the NTU samples that its authors list as having no skeleton (302 of NTU 60, and 535 of NTU 120), "
    "and these labels do not. To match them, add that list: "
    "`labels: [{}, NTU_RGBD{}_samples_with_missing_skeletons.txt]`."
)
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


def read(protocol: str, sample_ids: Iterable[str], missing: Collection[str] = ()) -> Iterator[Entry]:
    """A sample's group is what the protocol separates, so that validation is as hard as the test."""
    actions, trains = PROTOCOLS[protocol]
    for sample_id in sample_ids:
        if (match := NAME.search(sample_id.rpartition("/")[2])) and int(match[4]) <= actions:
            setup, camera, performer, action = map(int, match.groups())
            group = {"xsub": f"P{performer}", "xview": f"C{camera}", "xset": f"S{setup}"}[protocol.partition("_")[2]]
            split = "train" if trains(setup, camera, performer) else "test"
            yield Entry(sample_id, f"A{action:03d}", group, UNUSED if match[0].upper() in missing else split, sample_id)


def missing_names(path: Path) -> set[str]:
    """From the authors' list of the samples without a skeleton. Empty for any other file."""
    lines = [" ".join(words) for _, words in numbered_words(path)]
    names = [line.upper() for line in lines if NAME.fullmatch(line)]
    return set(names) if len(lines) - len(names) <= MAX_HEADING_LINES else set()
