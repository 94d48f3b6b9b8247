"""One self-contained file, features.h5: a group /STAGE/ID for each stream, with its times and its origin."""

import json
from pathlib import Path

import h5py

from reelmill.errors import UserError
from reelmill.exports.selection import Selection
from reelmill.store.stream import Stream
from reelmill.streams import PICTURE_KINDS


def export(selection: Selection, folder: Path) -> None:
    with h5py.File(folder / "features.h5", "x", locking=False) as file:
        for streams in selection.any_streams():
            ids = selection.complete_ids([streams])
            for sample_id, stream in selection.each(streams.items(), len(ids)):
                try:
                    _add(file.create_group(f"{streams.name}/{sample_id}"), stream, streams.kind in PICTURE_KINDS)
                except ValueError as error:
                    raise UserError(f'"{sample_id}" cannot be a name in HDF5 ({error}). Rename it.') from None
            file[streams.name].attrs["recipe"] = json.dumps(stream.recipe)


def _add(group: h5py.Group, stream: Stream, is_picture: bool) -> None:
    options = {"compression": "gzip", "chunks": (1, *stream.shape[1:])} if is_picture else {}
    data = group.create_dataset("data", stream.shape, stream[:1].data.dtype, **options)
    row = 0
    for rows in stream.blocks():
        data[row : row + len(rows)] = rows.data
        row += len(rows)
    for column in ("start_seconds", "end_seconds", "padded", "valid"):
        group[column] = getattr(stream, column)
    group.attrs["provenance"] = json.dumps(stream.provenance)
