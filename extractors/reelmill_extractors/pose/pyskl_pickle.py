"""Reading a pickle of NumPy arrays as plain data. Nothing that it names is imported or called, not even NumPy."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from reelmill.errors import SampleError, raise_disk_fault

MAX_GIGABYTES = 8


class _Recorded:
    """What the pickle would have built something from."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _latin1(text: str, encoding: str) -> bytes:
    return text.encode("latin-1")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # How the older protocols spell bytes.
        if (module, name) == ("_codecs", "encode"):
            return _latin1
        if (module, name) == ("__builtin__", "bytes"):
            return lambda: b""
        if module.partition(".")[0] == "numpy":
            return type(name, (_Recorded,), {})
        raise pickle.UnpicklingError(f"it would run {module}.{name}")


def read_pickle(path: Path) -> Any:
    """Its arrays and NumPy scalars are stand-ins, for `as_array`."""
    if path.stat().st_size > MAX_GIGABYTES * 1e9:
        raise SampleError(f"it is larger than the limit of {MAX_GIGABYTES} GB. Split it")
    with path.open("rb") as file:
        try:
            return _Unpickler(file, encoding="latin-1").load()
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise_disk_fault(error)
            raise SampleError(f"it is no pickle of plain data and arrays ({error})") from None


def as_array(value: Any) -> np.ndarray:
    """Raises `ValueError`, `TypeError` or the like for anything but real numbers."""
    if isinstance(value, list | tuple) and len(value) <= 3:
        return np.array([as_array(each).item() for each in value])
    if not isinstance(value, _Recorded):
        return np.array(float(value))
    if value.state:
        _, shape, dtype, is_fortran, raw = value.state
    elif type(value).__name__ == "scalar":
        dtype, raw = value.arguments
        shape = ()
        is_fortran = False
    else:
        raw, dtype, shape, order = value.arguments[:4]
        is_fortran = order == "F"
    if (kind := np.dtype(str(dtype.arguments[0]))).kind not in "iuf":
        raise TypeError(f"{kind} holds no real numbers")
    numbers = np.frombuffer(raw.encode("latin-1") if isinstance(raw, str) else raw, kind.newbyteorder(dtype.state[1]))
    return numbers.reshape(shape, order="F" if is_fortran else "C")
