"""Checkpoints from before torch 1.6, as most published ones are. torch 2.16 reads them only by running their code.

A file is five pickles and then the storages: a magic number, a version, facts about the machine, the content, and
the storages' keys. Each storage is its length as 8 bytes, and its values.
"""

import pickle
import struct
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import torch

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}
# The tensors may lie within two wrappers, such as "state_dict".
MAX_DEPTH = 3


class _Storage(NamedTuple):
    key: str
    offset: int


class _View(NamedTuple):
    """A tensor whose values have not been read yet."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    """It imports nothing that the file names."""

    def __init__(self, file: BinaryIO, stand_in: Callable[[str], type]) -> None:
        # Python 2 wrote some of these files.
        super().__init__(file, encoding="latin1")
        self._stand_in = stand_in
        self.dtypes: dict[str, torch.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module in ("torch", "torch.cuda") and name in DTYPES:
            return DTYPES[name]
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *arguments: _View(*arguments[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        return self._stand_in(f"{module}.{name}")

    def persistent_load(self, saved_id: Any) -> _Storage:
        _, dtype, key, _, _, part = saved_id
        self.dtypes[key] = dtype
        return _Storage(key, part[1] if part else 0)


def load_early_checkpoint(path: Path, stand_in: Callable[[str], type]) -> Any:
    """`stand_in` gives an inert class for any other name in the file."""
    with path.open("rb") as file:
        if _Unpickler(file, stand_in).load() != MAGIC_NUMBER:
            raise pickle.UnpicklingError("not a checkpoint")
        _Unpickler(file, stand_in).load()
        if not _Unpickler(file, stand_in).load()["little_endian"]:
            raise pickle.UnpicklingError("big-endian")
        unpickler = _Unpickler(file, stand_in)
        content = unpickler.load()
        storages = {}
        for key in _Unpickler(file, stand_in).load():
            dtype = unpickler.dtypes[key]
            (length,) = struct.unpack("<Q", file.read(8))
            size_bytes = length * dtype.itemsize
            if file.tell() + size_bytes > path.stat().st_size:
                raise EOFError
            values = bytearray(file.read(size_bytes))
            storages[key] = torch.frombuffer(values, dtype=dtype) if values else torch.zeros(0, dtype=dtype)
    return _with_tensors(content, storages, MAX_DEPTH)


def _with_tensors(content: Any, storages: dict[str, torch.Tensor], depth: int) -> Any:
    if isinstance(content, _View):
        offset = content.storage.offset + content.offset
        return storages[content.storage.key].as_strided(content.shape, content.strides, offset)
    if isinstance(content, dict) and depth:
        return {name: _with_tensors(value, storages, depth - 1) for name, value in dict.items(content)}
    return content
