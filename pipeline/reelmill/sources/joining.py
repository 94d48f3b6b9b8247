"""Recognising one sample in several sources."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from reelmill.errors import NotFoundError
from reelmill.sources.lookup import SampleLookup


def joined_ids(sources: Iterable[Iterable[str]]) -> list[dict[str, str]]:
    """For each source, those of its own ids that change -> the samples' ids.

    A sample keeps the id that the first source gives it.
    Ids join as names do in a look-up, and only one to one: `a1_skeleton` joins `train/a1_color`.
    """
    known: set[str] = set()
    results = []
    for source in sources:
        own = set(source)
        matches = {}
        if (strangers := own - known) and (free := known - own):
            lookup = SampleLookup((sample_id, sample_id) for sample_id in free)
            for own_id in strangers:
                with suppress(NotFoundError):
                    matches[own_id] = lookup.find(own_id)
        uses = Counter(matches.values())
        results.append({each: match for each, match in matches.items() if match and uses[match] == 1})
        known |= own - results[-1].keys()
    return results
