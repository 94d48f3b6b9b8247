"""Sharing the samples out among the runs of a job array, which never talk to each other."""

import re
from typing import NamedTuple

from reelmill.errors import UserError
from reelmill.sources.catalog import Catalog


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
        owners = {item.content: int(item.content[:12], 16) % self.total for item in catalog.items.values()}
        # An archive may be readable only from its start, so each shard gets neighbours, in as few archives as possible.
        packed = sorted((i.packed.archive.parts, i.packed.place, i.content) for i in catalog.items.values() if i.packed)
        owners |= {content: index * self.total // len(packed) for index, (*_, content) in enumerate(packed)}
        items = {key: item for key, item in catalog.items.items() if owners[item.content] == self.number}
        return Catalog(items, catalog.unreadable if self.number == 0 else {})
