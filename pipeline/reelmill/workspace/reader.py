"""What `reelmill.open` returns: stage name -> sample id -> stream."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from reelmill.config import Config
from reelmill.config.stages import is_readable
from reelmill.errors import NotFoundError, UserError, suggestion
from reelmill.operators import WholeStream
from reelmill.sources.items import Item, Items
from reelmill.sources.lookup import SampleLookup
from reelmill.storage.remote import is_remote
from reelmill.store import packs
from reelmill.store.failures import read_failure
from reelmill.store.layout import Store
from reelmill.store.manifests import StageManifest
from reelmill.store.reading_ahead import ReadAhead
from reelmill.store.rendered import Rendered
from reelmill.store.stream import Stream
from reelmill.store.stream_file import open_stream
from reelmill.streams import Kind, StreamType
from reelmill.utils.digests import ContentSet, as_digests
from reelmill.workspace.alignment import Aligned, align
from reelmill.workspace.keys import Recipes
from reelmill.workspace.review import Review, describe_outdated
from reelmill.workspace.samples import Collection, Collections


@dataclass(eq=False, repr=False)
class StageStreams(Mapping[str, Stream]):
    """The samples that one stage has finished. Look-ups also take a path, a file name or a stem."""

    name: str
    key: str
    type: StreamType
    # All samples, finished or not.
    samples: Items
    _store: Store
    # For a stage that is computed on reading: its input, and how a stream is made from one of those.
    _input: "StageStreams | None" = None
    _render: Callable[[Stream], Rendered] | None = None
    # Id -> what is wrong with the rows that an earlier reelmill stored, and that `run` would compute again.
    outdated: dict[str, str] = field(default_factory=dict)
    # The contents for which `run` has done so.
    replaced: set[str] = field(default_factory=set)

    @property
    def kind(self) -> Kind:
        return self.type.kind

    def __getitem__(self, name: str) -> Stream:
        if self._input is not None and self._render:
            return Stream(self._render(self._input[name]))
        sample_id = self.find(name)
        if sample_id is None:
            raise NotFoundError(f'There is no sample "{name}".')
        place = self.key, self.samples[sample_id].content
        if is_remote(self._store.root):
            self._ahead.note(self.samples.row_of(sample_id) or 0)
        if packs.exists(path := self._store.stream(*place)):
            return open_stream(path)
        if absence := self._store.read_absence(*place):
            raise NotFoundError(f'"{sample_id}" has no {self.name}: {absence["reason"]}.')
        if failure := read_failure(self._store, *place):
            raise NotFoundError(f'{self.name} failed for "{sample_id}": {failure.reason}')
        raise NotFoundError(f'{self.name} is not computed for "{sample_id}" with these settings. Run `reelmill run`.')

    def find(self, name: str) -> str | None:
        """The id of the sample with this path, file name or stem."""
        return name if name in self.samples else self._lookup.find(str(name))

    def duration_seconds(self, sample_id: str) -> float | None:
        """Of the sample's file. None if it has no such stream, or no length."""
        stream = self.get(sample_id) if sample_id in self.samples else None
        return None if stream is None else stream.provenance["source"].get("duration_seconds")

    @cached_property
    def absent(self) -> set[str]:
        """The samples that have no such stream, as a silent video has no sound."""
        if self._input is not None:
            return self._input.absent
        return set(self.samples.ids_where(self._store.contents(self.key).absent.holds(self.samples.digests)))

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
        return self.samples.ids_where(self._store.contents(self.key).stored.holds(self.samples.digests))

    @cached_property
    def _ahead(self) -> ReadAhead:
        return ReadAhead(self._store, self.key, self.samples.digests)

    @cached_property
    def _lookup(self) -> SampleLookup:
        return SampleLookup(zip(self.samples.ids, self.samples.names, strict=True))


class Features(Mapping[str, StageStreams]):
    """The stored stages of a config, as the latest run left them."""

    def __init__(self, config: Config, opens_outdated: bool = False) -> None:
        """What is stored always opens for a user who asks for it. No model or export is made of outdated rows."""
        self.config = config
        self._opens_outdated = opens_outdated
        self._store = Store(config.store)
        self._recipes = Recipes(config, StageManifest(self._store, config.folder))
        self._review = Review(config, self._recipes)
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
    def sources(self) -> list[Items]:
        """For each set of files that the config reads: id -> file."""
        return list(map(self._samples_of, self._joined_ids))

    def _samples_of(self, collection: Collection) -> Items:
        return (collection.remembered or Items.of({})).renamed(self._joined_ids[collection])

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
            source = self[stage.input]
            recipe = self._recipes.recipe(name)
            render = partial(Rendered, name, stage.operator, source.type, recipe.steps)
            return replace(source, name=name, key=recipe.key, type=stage.type, _input=source, _render=render)
        samples = self._samples_of(collection)
        streams = StageStreams(name, self._recipes.stored_key(name), stage.type, samples, self._store)
        self._review_streams(streams, collection)
        return streams

    def _review_streams(self, streams: StageStreams, collection: Collection) -> None:
        notes = self._review.notes(streams.name)
        streams.replaced = notes.replaced
        doubtful = notes.unchecked | notes.outdated.keys()
        if not ContentSet(as_digests(doubtful)).holds(streams.samples.digests).any() or not collection.is_here:
            return
        items: list[Item] = []
        # The store is of use without the files.
        with suppress(UserError):
            items = list(collection.catalog.items.values())
        self._review.check([streams.name], items)
        reasons = notes.outdated
        fixable = reasons.keys() & {item.content for item in items} & set(self._store.contents(streams.key).stored)
        streams.outdated = {
            key: reasons[item.content] for key, item in streams.samples.items() if item.content in fixable
        }
        if streams.outdated:
            lines = "; ".join(describe_outdated(streams.outdated))
            message = f"{streams.name} has outdated rows ({lines}). `reelmill run` computes just those again."
            if not self._opens_outdated:
                raise UserError(message)
            warnings.warn(message, stacklevel=4)

    @cached_property
    def _joined_ids(self) -> dict[Collection, dict[str, str]]:
        return self._collections.joined(scanned=[])
