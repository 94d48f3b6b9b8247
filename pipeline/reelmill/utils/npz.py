"""Arrays in one file, under names that users chose."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from reelmill.utils.files import atomically


def write_npz(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """`np.savez` would take a sample called "file" for its own argument."""
    with atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
