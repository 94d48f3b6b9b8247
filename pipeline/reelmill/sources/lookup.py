"""Finding a sample by the name that a label file or a person gives it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from reelmill.errors import NotFoundError, listing
from reelmill.sources.ids import normalised
from reelmill.utils.file_kinds import VIDEO_SUFFIXES

# NTU RGB+D and UTD-MHAD end a file's name with its modality.
MODALITY = re.compile(r"_(rgb|colou?r|depth|ir|skeleton|inertial)$")


def _tails(path: str) -> Iterator[str]:
    """a/b/c, b/c, c."""
    while path:
        yield path
        path = path.partition("/")[2]


def _bare(path: str) -> str:
    stem, suffix = posixpath.splitext(path.casefold())
    return MODALITY.sub("", stem if suffix in VIDEO_SUFFIXES else stem + suffix)


class _Index:
    def __init__(self, spellings: Iterable[tuple[str, str]]) -> None:
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._by_tail: dict[str, list[str]] = defaultdict(list)
        for sample_id, spelling in spellings:
            self._whole[spelling].append(sample_id)
            for tail in _tails(spelling):
                self._by_tail[tail].append(sample_id)

    def find(self, path: str) -> set[str]:
        longer = (self._whole.get(tail) for tail in _tails(path))
        return set(self._whole.get(path) or self._by_tail.get(path) or next(filter(None, longer), ()))


class SampleLookup:
    """A name matches a sample if one path ends with the whole of the other. So `dog/1` never finds `cat/1`."""

    def __init__(self, samples: Iterable[tuple[str, str]]) -> None:
        """`samples` are pairs of an id and a file's name below its root."""
        self._samples = list(samples)
        self._ids = {sample_id for sample_id, _ in self._samples}

    def find(self, name: str) -> str | None:
        """The id, or None. An ambiguous name is an error that lists the candidates."""
        path = normalised(name).lstrip("/")
        if path in self._ids:
            return path
        # The second try forgives a video's conversion to another format, and the name of another modality.
        candidates = self._exact.find(path.casefold()) or self._loose.find(_bare(path))
        if len(candidates) > 1 and (stem := posixpath.splitext(path)[0]) in candidates:
            return stem
        if len(candidates) > 1:
            raise NotFoundError(f'"{name}" could be any of {listing(sorted(candidates))}. Give more of its path.')
        return next(iter(candidates), None)

    @cached_property
    def _exact(self) -> _Index:
        return _Index(
            (each, spelling)
            for each, name in self._samples
            for spelling in (each.casefold(), normalised(name).casefold())
        )

    @cached_property
    def _loose(self) -> _Index:
        return _Index((sample_id, _bare(sample_id)) for sample_id in self._ids)
