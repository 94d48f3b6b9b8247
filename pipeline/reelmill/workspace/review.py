"""Finding the stored streams that a correction to an operator has made outdated. Each is looked at once."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from reelmill.config import Config
from reelmill.config.stages import chain_to, input_type, needed_for
from reelmill.errors import UserError, count, listing
from reelmill.operators import Earlier
from reelmill.sources.fetching import drop_copy, fetched_or_refused
from reelmill.sources.items import Item
from reelmill.sources.unpacking import unpacked_items
from reelmill.store.layout import Store
from reelmill.store.revisions import RevisionNotes
from reelmill.store.stream_file import open_stream
from reelmill.streams import Facts
from reelmill.utils.progress import progress_bar, say
from reelmill.workspace.keys import Recipes

# Fewer files take no time worth telling of.
MANY_FILES = 200
UNFINISHED = "it was left unfinished"


class Review:
    def __init__(self, config: Config, recipes: Recipes) -> None:
        self._config = config
        self._recipes = recipes
        self._store = Store(config.store)
        self._notes: dict[str, RevisionNotes] = {}

    def notes(self, name: str) -> RevisionNotes:
        key = self._recipes.recipe(name).key
        if key not in self._notes:
            revision = sum(stage.operator.corrections for stage in needed_for([name], self._config.stages).values())
            self._notes[key] = RevisionNotes(self._store, key, revision)
        return self._notes[key]

    def check(self, names: Iterable[str], items: Iterable[Item]) -> None:
        """Look at what these stages hold of the files that are at hand."""
        unchecked = {name: self.notes(name).unchecked for name in names}
        pending = set().union(*unchecked.values())
        if not pending:
            return
        files = list({item.content: item for item in items if item.path and item.content in pending}.values())
        if len(files) > MANY_FILES:
            say(f"Checking, once, what an earlier reelmill stored for {count(len(files), 'file')}.")
        findings: dict[str, dict[str, str | None]] = defaultdict(dict)
        try:
            for content, path in self._readable(files):
                # By source stage, so that a file is opened once for all that was made of it.
                faults: dict[tuple[str, bool], str | None] = {}
                for name in (name for name, contents in unchecked.items() if content in contents):
                    # A file that cannot be read just now stays unchecked.
                    with suppress(OSError, UserError):
                        findings[name][content] = self._why_outdated(name, content, path, faults)
        finally:
            for name, reasons in findings.items():
                # In a store that is read-only, the findings last as long as this command.
                with suppress(OSError):
                    self.notes(name).record(reasons)

    def _readable(self, items: list[Item]) -> Iterator[tuple[str, Path]]:
        if not items:
            return
        packed = [item for item in items if item.packed]
        with (
            progress_bar([0] * len(items)) as advance,
            tempfile.TemporaryDirectory(dir=self._config.scratch) as scratch,
        ):
            for item in (fetched_or_refused(item, Path(scratch)) for item in items if not item.packed):
                if item.path:
                    yield item.content, item.path
                    drop_copy(item, Path(scratch))
                    advance(0)
            for _, item in unpacked_items(packed, Path(scratch)):
                if item.path and not item.packed:
                    yield item.content, item.path
                    item.path.unlink()
                    advance(0)

    def _why_outdated(
        self, name: str, content: str, path: Path, faults: dict[tuple[str, bool], str | None]
    ) -> str | None:
        recipe = self._recipes.recipe(name)
        facts: Facts = {}
        if self._store.has_stream(recipe.key, content):
            facts = open_stream(self._store.stream(recipe.key, content)).provenance["source"]
        elif self._store.segments_folder(recipe.key, content).exists():
            return UNFINISHED
        source, *consumers = chain_to(name, self._config.stages)
        question = source.name, bool(facts)
        if question not in faults:
            faults[question] = source.operator.why_outdated(Earlier(path, facts, source.type, lambda: None))
        if faults[question] or not facts:
            return faults[question]
        for stage in consumers:
            input_data = partial(self._stored_data, str(stage.input), content)
            earlier = Earlier(path, facts, input_type(stage, self._config.stages), input_data)
            if reason := stage.operator.why_outdated(earlier):
                return reason
        return None

    def _stored_data(self, name: str, content: str) -> np.ndarray | None:
        place = self._recipes.recipe(name).key, content
        return open_stream(self._store.stream(*place)).data if self._store.has_stream(*place) else None


def describe_outdated(reasons: Mapping[str, str]) -> list[str]:
    """From id -> reason, a line for each reason."""
    ids = defaultdict(list)
    for sample_id, reason in sorted(reasons.items()):
        ids[reason].append(sample_id)
    return [f"{listing(own, 20)}: {reason}" for reason, own in ids.items()]
