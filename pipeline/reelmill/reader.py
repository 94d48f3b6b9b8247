"""What `reelmill.open` returns: stage name -> sample id -> stream."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from reelmill.alignment import Aligned, align
from reelmill.config import Config
from reelmill.config.stages import is_readable
from reelmill.errors import NotFoundError, UserError, suggestion
from reelmill.keys import Recipes
from reelmill.operators import WholeStream
from reelmill.samples import Collection, Collections
from reelmill.sources.catalog import Item
from reelmill.sources.lookup import SampleLookup
from reelmill.store import packs
from reelmill.store.failures import read_failure
from reelmill.store.layout import Store
from reelmill.store.manifests import StageManifest
from reelmill.store.rendered import Rendered
from reelmill.store.stream import Stream
from reelmill.store.stream_file import open_stream


@dataclass(eq=False, repr=False)
class StageStreams(Mapping[str, Stream]):
    """The samples that one stage has finished. Look-ups also take a path, a file name or a stem."""

    name: str
    key: str
    kind: str
    # All samples, finished or not.
    samples: dict[str, Item]
    _store: Store
    # For a stage that is computed on reading: its input, and how a stream is made from one of those.
    _input: "StageStreams | None" = None
    _render: Callable[[Stream], Rendered] | None = None

    def __getitem__(self, name: str) -> Stream:
        if self._input is not None and self._render:
            return Stream(self._render(self._input[name]))
        sample_id = name if name in self.samples else self._lookup.find(str(name))
        if sample_id is None:
            raise NotFoundError(f'There is no sample "{name}".')
        place = self.key, self.samples[sample_id].content
        if packs.exists(path := self._store.stream(*place)):
            return open_stream(path)
        if absence := self._store.read_absence(*place):
            raise NotFoundError(f'"{sample_id}" has no {self.name}: {absence["reason"]}.')
        if failure := read_failure(self._store, *place):
            raise NotFoundError(f'{self.name} failed for "{sample_id}": {failure.reason}')
        raise NotFoundError(f'{self.name} is not computed for "{sample_id}" with these settings. Run `reelmill run`.')

    @cached_property
    def absent(self) -> set[str]:
        """The samples that have no such stream, as a silent video has no sound."""
        if self._input is not None:
            return self._input.absent
        contents = self._store.contents(self.key).absent
        return {sample_id for sample_id, item in self.samples.items() if item.content in contents}

    def __iter__(self) -> Iterator[str]:
        return iter(self._finished)

    def __len__(self) -> int:
        return len(self._finished)

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self)} of {len(self.samples)} samples>"

    @cached_property
    def _finished(self) -> list[str]:
        if self._input is not None:
            return list(self._input)
        stored = self._store.contents(self.key).stored
        return [sample_id for sample_id, item in self.samples.items() if item.content in stored]

    @cached_property
    def _lookup(self) -> SampleLookup:
        return SampleLookup((sample_id, item.name) for sample_id, item in self.samples.items())


class Features(Mapping[str, StageStreams]):
    """The stored stages of a config, as the latest run left them."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._store = Store(config.store)
        self._recipes = Recipes(config, StageManifest(self._store, config.folder))
        self._collections = Collections(config)
        self._opened: dict[str, StageStreams] = {}

    def __getitem__(self, name: str) -> StageStreams:
        if name not in self._opened:
            self._opened[name] = self._open(name)
        return self._opened[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.config.stages if is_readable(name, self.config.stages))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return f"<features in {self._store.root}: {', '.join(self)}>"

    def aligned(self, sample: str, stages: Sequence[str], rate: float | None = None) -> Aligned:
        """One sample's streams on one timeline: the first stage's rows, or `rate` rows a second."""
        return align({name: self[name][sample] for name in ([stages] if isinstance(stages, str) else stages)}, rate)

    @cached_property
    def sources(self) -> list[dict[str, Item]]:
        """For each set of files that the config reads: id -> file."""
        return list(map(self._samples_of, self._joined_ids))

    def _samples_of(self, collection: Collection) -> dict[str, Item]:
        ids = self._joined_ids[collection]
        return dict(sorted((ids[own_id], item) for own_id, item in (collection.remembered or {}).items()))

    def _open(self, name: str) -> StageStreams:
        if name not in self.config.stages:
            raise NotFoundError(f'{self.config.path} has no stage "{name}". {suggestion(name, self)}')
        stage = self.config.stages[name]
        if not is_readable(name, self.config.stages):
            raise NotFoundError(f'The stage "{name}" is not stored. Remove its `store: false`, and run again.')
        collection = self._collections.of(name)
        if collection.remembered is None:
            raise UserError(
                f"The store {self._store.root} knows nothing of {', '.join(collection.entries)}. "
                "Run `reelmill run` first; it reuses whatever is stored."
            )
        if isinstance(stage.operator, WholeStream) and stage.input and not stage.is_stored:
            source, recipe = self[stage.input], self._recipes.recipe(name)
            render = partial(Rendered, name, stage.operator, recipe.steps)
            return StageStreams(name, recipe.key, stage.operator.gives, source.samples, self._store, source, render)
        samples = self._samples_of(collection)
        return StageStreams(name, self._recipes.stored_key(name), stage.operator.gives, samples, self._store)

    @cached_property
    def _joined_ids(self) -> dict[Collection, dict[str, str]]:
        return self._collections.joined(scanned=[])
