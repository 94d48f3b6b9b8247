"""Plain NumPy files: STAGE/ID.npy, and times/STAGE/ID.npy with (T, 2) start and end seconds."""

from pathlib import Path

import numpy as np

from reelmill.exports.selection import Selection
from reelmill.exports.writing import below


def export(selection: Selection, folder: Path) -> None:
    for streams in selection.any_streams():
        ids = selection.complete_ids([streams])
        for sample_id, stream in selection.each(streams.items(), len(ids)):
            with below(folder, f"{streams.name}/{sample_id}.npy").open("xb") as file:
                header = np.lib.format.header_data_from_array_1_0(stream[:1].data) | {"shape": stream.shape}
                np.lib.format.write_array_header_1_0(file, header | {"fortran_order": False})
                file.writelines(rows.data.tobytes() for rows in stream.blocks())
            times = np.stack([stream.start_seconds, stream.end_seconds], axis=1)
            np.save(below(folder, f"times/{streams.name}/{sample_id}.npy"), times)
