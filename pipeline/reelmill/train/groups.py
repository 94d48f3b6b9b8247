"""Which samples must stay on one side of a split."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reelmill.labels.entry import Entry
from reelmill.sources.catalog import Item

# Content that more samples share than both of these is a placeholder, such as zeros for no sound, and not a copy.
MAX_COPIES, MAX_COPIED_SHARE = 10, 0.1


def groups_of(entries: list[Entry], sources: Sequence[Mapping[str, Item]]) -> np.ndarray:
    """A number for each entry. Samples share it if they share a named group, or a file's content in any source."""
    ties: list[tuple[int, object]] = [(index, e.group.casefold()) for index, e in enumerate(entries) if e.group]
    for number, source in enumerate(sources):
        contents = {index: source[e.video].content for index, e in enumerate(entries) if e.video in source}
        uses, most = Counter(contents.values()), max(MAX_COPIES, MAX_COPIED_SHARE * len(contents))
        ties += [(index, (number, content)) for index, content in contents.items() if 1 < uses[content] <= most]
    firsts: dict[object, int] = {}
    links = np.array([(index, firsts.setdefault(tie, index)) for index, tie in ties], int).reshape(-1, 2)
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(len(entries), len(entries)))
    return connected_components(graph, directed=False)[1]
