"""Which samples must stay on one side of a split."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from reelmill.errors import listing
from reelmill.labels.entry import Entry
from reelmill.sources.items import Item

# Content that more samples share than both of these is a placeholder, such as zeros for no sound, and not a copy.
MAX_COPIES = 10
MAX_COPIED_SHARE = 0.1


def shared_files(entries: list[Entry], sources: Sequence[Mapping[str, Item]]) -> list[tuple[int, tuple[int, str]]]:
    """Each entry whose file has a copy: its index, with the source's number and the content."""
    shared = []
    for number, source in enumerate(sources):
        contents = {index: source[entry.video].content for index, entry in enumerate(entries) if entry.video in source}
        # A video's segments are no copies of each other.
        by_video = {entries[index].video: content for index, content in contents.items()}
        uses = Counter(by_video.values())
        most = max(MAX_COPIES, MAX_COPIED_SHARE * len(by_video))
        shared += [(index, (number, content)) for index, content in contents.items() if 1 < uses[content] <= most]
    return shared


def group_numbers(entries: list[Entry], sources: Sequence[Mapping[str, Item]] = ()) -> np.ndarray:
    """A number for each entry. Entries share it if they share a video, a group, or a file's content in any source."""
    # SciPy takes long to import, and most commands read no groups.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ties: list[tuple[int, object]] = []
    for index, entry in enumerate(entries):
        ties.append((index, ("video", entry.video)))
        ties += [(index, group.casefold()) for group in entry.groups]
    ties += shared_files(entries, sources)
    firsts: dict[object, int] = {}
    links = np.array([(index, firsts.setdefault(tie, index)) for index, tie in ties], int).reshape(-1, 2)
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(len(entries), len(entries)))
    return connected_components(graph, directed=False)[1]


def group_names(entries: list[Entry], groups: np.ndarray) -> list[str]:
    """By number: what the labels call the group, or else the video of its segments, or else ""."""
    names: list[set[str]] = [set() for _ in range(groups.max() + 1)]
    has_segments = any(entry.is_own_sample for entry in entries)
    for entry, group in zip(entries, groups, strict=True):
        own = [entry.group] if entry.group else entry.other_groups
        names[group].update(own or ([entry.video] if has_segments else []))
    return [listing(sorted(own), 3) for own in names]
