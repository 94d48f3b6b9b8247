"""How far two results are apart."""

import numpy as np


def relative_error(found, expected):
    return np.linalg.norm(np.asarray(found) - np.asarray(expected)) / np.linalg.norm(expected)


def stored_rows(features):
    """Everything that a reader can see, but for when and where it was computed."""
    return {
        (stage, name): (
            [getattr(stream, column).tobytes() for column in ("data", "start_seconds", "end_seconds", "padded")],
            stream.recipe,
            stream.provenance["source"],
        )
        for stage in features
        for name, stream in features[stage].items()
    }
