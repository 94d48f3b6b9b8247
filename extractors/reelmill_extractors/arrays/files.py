"""Reading one array from a file of any common kind. Nothing is ever unpickled."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import h5py
import numpy as np

from reelmill.errors import SampleError, listing, raise_disk_fault
from reelmill.streams import Facts
from reelmill.utils.files import Stamp
from reelmill_extractors.arrays.text import ColumnChoice, read_numbers

KEYED_SUFFIXES = (".npz", ".h5", ".hdf5")
TEXT_SUFFIXES = (".csv", ".tsv")
SUFFIXES = frozenset({".npy", ".mat", *KEYED_SUFFIXES, *TEXT_SUFFIXES})
MAX_VALUES = 2**32


@lru_cache(maxsize=2)
def _variables(path: Path, stamp: Stamp) -> Mapping[str, Any]:
    """Kept open, because listing a file again for each of its samples would take quadratic time."""
    if path.suffix.lower() == ".npz":
        return np.load(path, allow_pickle=False)
    if h5py.is_hdf5(path):
        datasets: dict[str, Any] = {}
        # Visiting follows no links to other files.
        h5py.File(path, "r", locking=False).visititems(
            lambda name, item: datasets.update({name: item}) if isinstance(item, h5py.Dataset) else None
        )
        return datasets
    from scipy.io import loadmat

    return {name: value for name, value in loadmat(path).items() if not name.startswith("__")}


def _unreadable(error: Exception) -> SampleError:
    raise_disk_fault(error)
    return SampleError(f"it cannot be read as an array of numbers ({str(error).split('. ')[0]}). Check the file")


def keys_of(path: Path) -> list[str] | None:
    try:
        return list(_variables(path, Stamp.of(path))) if path.suffix.lower() in KEYED_SUFFIXES else None
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise _unreadable(error) from None


def load_array(path: Path, key: str | None, columns: ColumnChoice, facts: Facts) -> Any:
    """An array, which may still be on disk. `key` picks one of a file's variables, and `columns` a table's."""
    from scipy.io.matlab import MatReadError

    suffix = path.suffix.lower()
    if isinstance(columns, list) and suffix not in TEXT_SUFFIXES:
        raise SampleError(
            f"`columns` picks by title, and a {suffix} file has none. Remove it, or save just those columns"
        )
    try:
        if suffix in TEXT_SUFFIXES:
            array = read_numbers(path, columns, facts)
        elif suffix == ".npy":
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        else:
            array = _variable(_variables(path, Stamp.of(path)), key)
    except (ValueError, EOFError, TypeError, IndexError, BadZipFile, ZlibError, MatReadError) as error:
        raise _unreadable(error) from None
    if isinstance(array, h5py.Dataset) and (array.external or array.is_virtual):
        raise SampleError("its data lies in other files. Save it into the file itself")
    if getattr(array, "dtype", np.dtype(object)).kind not in "biuf" or not 0 < array.size <= MAX_VALUES:
        raise SampleError(f"it is not an array of 1 to {MAX_VALUES:,} real numbers")
    # MATLAB's newer files are HDF5 with the axes reversed.
    is_reversed = suffix == ".mat" and isinstance(array, h5py.Dataset)
    if is_reversed:
        return np.transpose(array)
    return array if array.ndim else np.reshape(array, 1)


def _variable(variables: Mapping[str, Any], key: str | None) -> Any:
    if key is None and len(variables) == 1:
        key = next(iter(variables))
    if key is None or key not in variables:
        raise SampleError(f"it holds {listing(variables) or 'nothing'}. Set `key` to the one to read")
    return variables[key]
