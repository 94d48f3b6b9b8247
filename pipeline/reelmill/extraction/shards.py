"""Sharing the samples out among the runs of a job array, which never talk to each other."""

import re
from typing import NamedTuple

import numpy as np

from reelmill.errors import UserError
from reelmill.sources.catalog import Catalog
from reelmill.utils.digests import leading_numbers


class Shard(NamedTuple):
    """`number` counts from 0."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or int(match[1]) >= int(match[2]):
            raise UserError(f'--shard should be I/N with I from 0 to N - 1, as in 0/4 to 3/4, not "{text}".')
        return cls(int(match[1]), int(match[2]))

    def of(self, catalog: Catalog) -> Catalog:
        """It depends on the files alone, never on what is stored, so shards agree whenever they start."""
        items = catalog.items
        owners = (leading_numbers(items.digests) >> np.uint64(16)) % np.uint64(self.total)
        # An archive may be readable only from its start, so each shard gets neighbours, in as few archives as possible.
        places = [(f.packed.archive.parts, f.packed.place, row) for row, f in enumerate(items.files or ()) if f.packed]
        if places:
            packed = {
                items.at(row).content: n * self.total // len(places) for n, (*_, row) in enumerate(sorted(places))
            }
            owners = np.array([packed.get(item.content, own) for item, own in zip(items.values(), owners, strict=True)])
        rows = np.flatnonzero(owners == self.number).tolist()
        return Catalog(items.only(rows), catalog.unreadable if self.number == 0 else {})
