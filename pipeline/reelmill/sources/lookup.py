"""Finding a sample by the name that a label file or a person gives it."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator

from reelmill.errors import NotFoundError, listing
from reelmill.sources.discovery import VIDEO_SUFFIXES
from reelmill.sources.ids import normalised


def _tails(path: str) -> Iterator[str]:
    """a/b/c, b/c, c."""
    while path:
        yield path
        path = path.partition("/")[2]


class SampleLookup:
    """A name matches a sample if one path ends with the whole of the other. So `dog/1` never finds `cat/1`."""

    def __init__(self, samples: Iterable[tuple[str, str]]) -> None:
        """`samples` are pairs of an id and a file's name below its root."""
        self._ids: set[str] = set()
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._by_tail: dict[str, list[str]] = defaultdict(list)
        for sample_id, name in samples:
            self._ids.add(sample_id)
            for spelling in {sample_id.casefold(), normalised(name).casefold()}:
                self._whole[spelling].append(sample_id)
                for tail in _tails(spelling):
                    self._by_tail[tail].append(sample_id)

    def find(self, name: str) -> str | None:
        """The id, or None. An ambiguous name is an error that lists the candidates."""
        path = normalised(name).lstrip("/")
        stem, suffix = posixpath.splitext(path)
        if path in self._ids:
            return path
        # Labels often keep the extension that the videos had before they were converted.
        for spelling in (path, stem) if suffix.lower() in VIDEO_SUFFIXES else (path,):
            if candidates := self._candidates(spelling.casefold()):
                if len(candidates) == 1:
                    return candidates.pop()
                if stem in candidates:
                    return stem
                raise NotFoundError(f'"{name}" could be any of {listing(sorted(candidates))}. Give more of its path.')
        return None

    def _candidates(self, path: str) -> set[str]:
        longer = (self._whole.get(tail) for tail in _tails(path))
        return set(self._whole.get(path) or self._by_tail.get(path) or next(filter(None, longer), ()))
