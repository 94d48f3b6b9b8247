"""A config's samples: found on disk where the files are at hand, and otherwise remembered from the last run."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from reelmill.config import Config
from reelmill.config.stages import chain_to
from reelmill.errors import UserError
from reelmill.operators import Source
from reelmill.sources.catalog import Catalog, Item, scan
from reelmill.sources.discovery import Discovery, fixed_part
from reelmill.store.layout import Store
from reelmill.store.manifests import SampleManifest

# Hashing more than this is worth remembering, even for a command that computes nothing.
WORTH_REMEMBERING_BYTES = 10**9


@dataclass
class Collection:
    """The files that one or more source stages read."""

    config: Config
    entries: list[str]
    source: Source

    @cached_property
    def is_here(self) -> bool:
        return any(fixed_part(entry, self.config.folder).exists() for entry in self.entries)

    @cached_property
    def remembered(self) -> dict[str, Item] | None:
        return self._manifest("samples").read(self.is_here)

    @cached_property
    def catalog(self) -> Catalog:
        if not self.is_here and self.remembered:
            return Catalog(self.remembered)
        for entry in self.entries:
            if not (path := fixed_part(entry, self.config.folder)).exists():
                raise UserError(
                    f"{self.config.path}: {path} does not exist. Relative paths start at the config's folder."
                )
        earlier = [*(self.remembered or {}).items(), *(self._manifest("hashes").read(True) or {}).items()]
        known = {(sample_id, item.stamp): item.content for sample_id, item in earlier}
        discovery = Discovery(self.source.suffixes, skip=self.config.store)
        catalog = scan(self.entries, self.config.folder, discovery, known)
        if catalog.hashed_bytes > WORTH_REMEMBERING_BYTES:
            with suppress(OSError):
                self._manifest("hashes").write(catalog.items)
        return catalog

    def remember(self) -> None:
        if {key: item._replace(path=None) for key, item in self.catalog.items.items()} != self.remembered:
            self._manifest("samples").write(self.catalog.items)

    def _manifest(self, purpose: str) -> SampleManifest:
        return SampleManifest(Store(self.config.store), self.config.folder, self.entries, self.source.reads, purpose)


class Collections:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.in_use: dict[tuple[str, ...], Collection] = {}

    def of(self, stage: str) -> Collection:
        """The files at the start of this stage's chain."""
        root = chain_to(stage, self._config.stages)[0]
        assert isinstance(root.operator, Source)
        entries = self._config.videos
        if not entries:
            raise UserError(f"{self._config.path}: videos is missing, and stages.{root.name} needs it. Name a folder.")
        return self.in_use.setdefault((root.operator.reads, *entries), Collection(self._config, entries, root.operator))
