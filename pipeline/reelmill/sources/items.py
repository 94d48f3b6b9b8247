"""Samples' files, in columns: a million of them must fit in a laptop's memory."""

from bisect import bisect_left
from collections.abc import ItemsView, Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reelmill.sources.archives.index import Packed
from reelmill.sources.discovery import FoundFile
from reelmill.utils.digests import as_content, as_digests
from reelmill.utils.files import Stamp


class Item(NamedTuple):
    """One sample's file. `path` is None when it is known only from a manifest."""

    name: str
    content: str
    stamp: Stamp
    path: Path | None = None
    # Its key, where the file holds many samples.
    member: str | None = None
    # Such a file must be copied out before it can be read.
    packed: Packed | None = None


@dataclass(eq=False, repr=False)
class Items(Mapping[str, Item]):
    """By id, in order."""

    ids: list[str]
    names: list[str]
    # (N, 32) uint8 and (N, 3) int64.
    digests: np.ndarray
    stamps: np.ndarray
    # None when they are known only from a manifest.
    files: list[FoundFile] | None = None

    @classmethod
    def of(cls, items: Mapping[str, Item]) -> "Items":
        """Without their paths."""
        ids = sorted(items)
        names, contents, stamps = ([items[key][column] for key in ids] for column in range(3))
        return cls(ids, names, as_digests(contents), np.array(stamps, np.int64).reshape(-1, 3))  # type: ignore[arg-type]

    def at(self, row: int) -> Item:
        known = self.names[row], as_content(self.digests[row]), Stamp(*self.stamps[row].tolist())
        if self.files is None:
            return Item(*known)
        file = self.files[row]
        return Item(*known, file.path, file.member, file.packed)

    def only(self, rows: Sequence[int]) -> "Items":
        files = None if self.files is None else [self.files[row] for row in rows]
        ids = [self.ids[row] for row in rows]
        return Items(ids, [self.names[row] for row in rows], self.digests[rows], self.stamps[rows], files)

    def ids_where(self, is_chosen: np.ndarray) -> list[str]:
        return self.ids if is_chosen.all() else [self.ids[row] for row in np.flatnonzero(is_chosen).tolist()]

    def renamed(self, new_ids: Mapping[str, str]) -> "Items":
        """The others keep their ids."""
        if not new_ids:
            return self
        ids = [new_ids.get(each, each) for each in self.ids]
        unsorted = Items(ids, self.names, self.digests, self.stamps, self.files)
        return unsorted.only(sorted(range(len(ids)), key=ids.__getitem__))

    def rows_of(self, ids: list[str]) -> np.ndarray:
        """-1 for an id that it lacks."""
        if ids == self.ids:
            return np.arange(len(ids))
        rows = dict(zip(self.ids, range(len(self.ids)), strict=True))
        return np.array([rows.get(each, -1) for each in ids], int)

    def has_the_files_of(self, other: "Items") -> bool:
        are_alike = self.ids == other.ids and self.names == other.names
        return are_alike and np.array_equal(self.digests, other.digests) and np.array_equal(self.stamps, other.stamps)

    def row_of(self, sample_id: object) -> int | None:
        row = bisect_left(self.ids, sample_id) if isinstance(sample_id, str) else len(self.ids)
        return row if row < len(self.ids) and self.ids[row] == sample_id else None

    def __getitem__(self, sample_id: str) -> Item:
        if (row := self.row_of(sample_id)) is None:
            raise KeyError(sample_id)
        return self.at(row)

    def __contains__(self, sample_id: object) -> bool:
        return self.row_of(sample_id) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def values(self) -> ValuesView[Item]:
        return _Values(self)

    def items(self) -> ItemsView[str, Item]:
        return _Pairs(self)


class _Values(ValuesView[Item]):
    """These two spare the search for each id."""

    _mapping: Items

    def __iter__(self) -> Iterator[Item]:
        return map(self._mapping.at, range(len(self._mapping)))


class _Pairs(ItemsView[str, Item]):
    _mapping: Items

    def __iter__(self) -> Iterator[tuple[str, Item]]:
        return zip(self._mapping.ids, self._mapping.values(), strict=True)
