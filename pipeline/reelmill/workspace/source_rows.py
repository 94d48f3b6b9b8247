"""A stage's rows for showing or exporting: from the store, or decoded again if it is a source that is not stored."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from reelmill.config import Config
from reelmill.errors import AbsentError, SampleError, UserError
from reelmill.operators import Source
from reelmill.sources.fetching import drop_copy, fetched_or_refused
from reelmill.sources.items import Item
from reelmill.sources.unpacking import unpacked_items
from reelmill.streams import Facts, Rows
from reelmill.workspace.reader import Features
from reelmill.workspace.samples import Collections


def source_rows(config: Config, name: str, items: dict[str, Item]) -> Iterator[tuple[str, Iterator[Rows]]]:
    """Each id with its blocks, as frames where they convert. Archives decide the order: use each before the next."""
    stage = config.stages[name]
    if stage.is_stored:
        streams = Features(config)[name]
        for sample_id in items:
            stream = streams[sample_id]
            yield sample_id, _converted(config, name, stream.blocks(), stream.provenance["source"])
        return
    if not isinstance(stage.operator, Source):
        raise UserError(f"{name} is not stored. Remove its `store: false`, and run again.")
    for sample_id, path in _files(config, name, items):
        facts: Facts = {}
        yield sample_id, _converted(config, name, stage.operator.read(path, facts), facts)


def _converted(config: Config, name: str, blocks: Iterator[Rows], facts: Facts) -> Iterator[Rows]:
    convert = config.stages[name].operator.convert
    try:
        for rows in blocks:
            yield Rows(convert(rows.data, facts), rows.start_seconds, rows.end_seconds, rows.padded)
    except (SampleError, AbsentError) as error:
        raise UserError(f"{name} cannot be decoded: {error}.") from None


def _files(config: Config, name: str, items: dict[str, Item]) -> Iterator[tuple[str, Path]]:
    """Only the very files that the store was made from will do."""
    at_hand = {item.content: item for item in Collections(config).of(name).catalog.items.values() if item.path}
    if gone := [sample_id for sample_id, item in items.items() if item.content not in at_hand]:
        raise UserError(f'{name} is not stored, and the file of "{gone[0]}" is gone or has changed.')
    packed = {}
    with tempfile.TemporaryDirectory(dir=config.scratch) as scratch:
        for sample_id, item in items.items():
            file = fetched_or_refused(at_hand[item.content], Path(scratch))
            if file.packed:
                packed[sample_id] = file
            elif file.path:
                yield sample_id, file.path
                drop_copy(file, Path(scratch))
        packed_ids = list(packed)
        for index, copy in unpacked_items(list(packed.values()), Path(scratch)):
            if copy.packed or not copy.path:
                raise UserError(f"{copy.path} changed while it was being read. Try again.")
            yield packed_ids[index], copy.path
            copy.path.unlink()
