"""A config's samples: found on disk where the files are at hand, and otherwise remembered from the last run."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from reelmill.config import Config
from reelmill.config.stages import chain_to
from reelmill.errors import UserError
from reelmill.operators import KeyedSource, Source
from reelmill.sources.archives.index import index_of
from reelmill.sources.catalog import Catalog, Scanner
from reelmill.sources.discovery import Discovery, fixed_part
from reelmill.sources.items import Items
from reelmill.sources.joining import joined_ids
from reelmill.storage.remote import is_remote
from reelmill.store.layout import Store
from reelmill.store.manifests import SampleManifest

# Hashing more than this is worth remembering, even for a command that computes nothing.
WORTH_REMEMBERING_BYTES = 10**9


@dataclass(eq=False)
class Collection:
    """The files that one or more source stages read."""

    config: Config
    entries: list[str]
    sources: list[Source]
    retry_failed: bool

    @cached_property
    def is_here(self) -> bool:
        return len(self._missing_paths) < len(self.entries)

    @cached_property
    def _missing_paths(self) -> list[Path]:
        paths = [fixed_part(entry, self.config.folder) for entry in self.entries]
        return [path for path in paths if not (path.is_dir() or path.exists())]

    @cached_property
    def remembered(self) -> Items | None:
        return self._manifest("samples").read(lambda: self.is_here)

    @cached_property
    def catalog(self) -> Catalog:
        if not self.is_here and self.remembered:
            return Catalog(self.remembered)
        for path in self._missing_paths:
            cure = "Check the path." if is_remote(path) else "Relative paths start at the config's folder."
            raise UserError(f"{self.config.path}: {path} does not exist. {cure}")
        source = self.sources[0]
        discovery = Discovery(
            source.file_kind()[1], self.config.store, any(s.reads_image_folders for s in self.sources)
        )
        memory = Store(self.config.store).manifests / "archives"
        index = partial(
            index_of,
            suffixes=discovery.suffixes,
            memory=memory,
            scratch=self.config.scratch,
            retry_damaged=self.retry_failed,
        )
        scanner = Scanner(discovery, index, self._earlier, source if isinstance(source, KeyedSource) else None)
        catalog = scanner.scan(self.entries, self.config.folder)
        was_downloaded = catalog.hashed_bytes and any(is_remote(file.place) for file in discovery.files)
        if was_downloaded or catalog.hashed_bytes > WORTH_REMEMBERING_BYTES:
            with suppress(OSError):
                self._manifest("hashes").write(catalog.items)
        return catalog

    def remember(self) -> None:
        """A file that cannot be read just now, as on an unmounted disk, keeps its features."""
        items = self.catalog.items
        earlier = self.remembered
        if earlier and (kept := {key: earlier[key] for key in self.catalog.unreadable if key in earlier}):
            items = Items.of(dict(items.items()) | kept)
        if earlier is None or not items.has_the_files_of(earlier):
            self._manifest("samples").write(items)

    def _earlier(self) -> Iterator[Items | None]:
        yield self.remembered
        yield self._manifest("hashes").read()

    def _manifest(self, purpose: str) -> SampleManifest:
        return SampleManifest(
            Store(self.config.store), self.config.folder, self.entries, self.sources[0].file_kind()[0], purpose
        )


class Collections:
    def __init__(self, config: Config, retry_failed: bool = False) -> None:
        self._config = config
        self._by_source: dict[str, Collection] = {}
        shared: dict[tuple[str, ...], Collection] = {}
        sources = [
            (name, stage.operator) for name, stage in config.stages.items() if isinstance(stage.operator, Source)
        ]
        # `videos` comes first, so that its ids are the samples'.
        for name, source in sorted(sources, key=lambda pair: bool(pair[1].path)):
            entries = source.path or config.videos
            self._by_source[name] = shared.setdefault(
                (source.file_kind()[0], *entries), Collection(config, entries, [], retry_failed)
            )
            self._by_source[name].sources.append(source)
        self._all = list(shared.values())

    def of(self, stage: str) -> Collection:
        """The files at the start of this stage's chain."""
        root = chain_to(stage, self._config.stages)[0].name
        if not self._by_source[root].entries:
            raise UserError(
                f"{self._config.path}: videos is missing, and stages.{root} needs it, or a `path` of its own."
            )
        return self._by_source[root]

    def joined(self, scanned: list[Collection]) -> dict[Collection, dict[str, str]]:
        """Each collection's ids that change -> the samples' ids. Any not `scanned` count as the last run left them."""
        if len(self._all) == 1:
            return {self._all[0]: {}}
        ids = [[*c.catalog.items, *c.catalog.unreadable] if c in scanned else c.remembered or () for c in self._all]
        return dict(zip(self._all, joined_ids(ids), strict=True))
