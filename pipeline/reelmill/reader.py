"""What `reelmill.open` returns: stage name -> sample id -> stream."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from reelmill.config import Config
from reelmill.errors import NotFoundError, UserError, suggestion
from reelmill.keys import Recipes
from reelmill.samples import Collections
from reelmill.sources.catalog import Item
from reelmill.sources.lookup import SampleLookup
from reelmill.store.failures import read_failure
from reelmill.store.layout import Store
from reelmill.store.manifests import StageManifest
from reelmill.store.stream import Stream


class StageStreams(Mapping[str, Stream]):
    """The samples that one stage has finished. Look-ups also take a path, a file name or a stem."""

    def __init__(self, name: str, key: str, store: Store, samples: dict[str, Item]) -> None:
        self.name, self.key = name, key
        # All samples, finished or not.
        self.samples = samples
        self._store = store

    def __getitem__(self, name: str) -> Stream:
        sample_id = name if name in self.samples else self._lookup.find(str(name))
        if sample_id is None:
            raise NotFoundError(f'There is no sample "{name}".')
        content = self.samples[sample_id].content
        path = self._store.stream(self.key, content)
        if path.exists():
            return Stream(path)
        if self._store.failure(self.key, content).exists():
            raise NotFoundError(
                f'{self.name} failed for "{sample_id}": {read_failure(self._store, self.key, content).reason}'
            )
        raise NotFoundError(f'{self.name} is not computed for "{sample_id}" with these settings. Run `reelmill run`.')

    def __iter__(self) -> Iterator[str]:
        return iter(self._finished)

    def __len__(self) -> int:
        return len(self._finished)

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self)} of {len(self.samples)} samples>"

    @cached_property
    def _finished(self) -> list[str]:
        stored = self._store.stored_contents(self.key)
        return [sample_id for sample_id, item in self.samples.items() if item.content in stored]

    @cached_property
    def _lookup(self) -> SampleLookup:
        return SampleLookup((sample_id, item.name) for sample_id, item in self.samples.items())


class Features(Mapping[str, StageStreams]):
    """The stored stages of a config, as the latest run left them."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._store = Store(config.store)
        self._recipes = Recipes(config, StageManifest(self._store, config.folder))
        self._collections = Collections(config)
        self._opened: dict[str, StageStreams] = {}

    def __getitem__(self, name: str) -> StageStreams:
        if name not in self._opened:
            self._opened[name] = self._open(name)
        return self._opened[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name, stage in self._config.stages.items() if stage.is_stored)

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return f"<features in {self._store.root}: {', '.join(self)}>"

    def _open(self, name: str) -> StageStreams:
        if name not in self._config.stages:
            raise NotFoundError(f'{self._config.path} has no stage "{name}". {suggestion(name, self)}')
        if not self._config.stages[name].is_stored:
            raise NotFoundError(f'The stage "{name}" is not stored. Remove its `store: false`, and run again.')
        collection = self._collections.of(name)
        if collection.remembered is None:
            raise UserError(
                f"The store {self._store.root} knows nothing of {', '.join(collection.entries)}. "
                "Run `reelmill run` first; it reuses whatever is stored."
            )
        return StageStreams(name, self._recipes.stored_key(name), self._store, collection.remembered)
