"""Reading checkpoints strictly, without running code from them."""

import pickle
import re
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch

from reelmill.errors import UserError, listing
from reelmill_extractors.early_checkpoints import load_early_checkpoint

StateDict = dict[str, torch.Tensor]
Module = TypeVar("Module", bound=torch.nn.Module)

MAX_STAND_INS = 50


class _Ignored:
    """Stands in for a NumPy array or dtype in a checkpoint's metadata."""

    def __init__(self, *arguments: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


class _Mapping:
    """Stands in for any other class or function, such as a training config."""

    def __new__(cls, *arguments: Any) -> Any:
        return OrderedDict()


def _stand_in(name: str) -> type:
    return _Ignored if name.startswith("numpy") else _Mapping


def _load_tensors(path: Path) -> Any:
    """torch's own safe loader, with an inert stand-in for each thing that it refuses to import."""
    stand_ins: list[Any] = []
    while True:
        try:
            with torch.serialization.safe_globals(stand_ins):
                return torch.load(path, "cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            refused = re.search(r"Unsupported global: GLOBAL (\S+) was not", str(error))
            if not refused or len(stand_ins) == MAX_STAND_INS:
                raise
            name = refused[1] if "." in refused[1] else f"builtins.{refused[1]}"
            stand_ins.append((_stand_in(name), name))


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def read_state_dict(path: Path) -> StateDict:
    """The model's tensors, without the wrappers and metadata of training."""
    content: Any
    try:
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            content = load_file(path)
        elif _is_zip(path):
            content = _load_tensors(path)
        else:
            content = load_early_checkpoint(path, _stand_in)
    except Exception as error:  # A damaged file can raise nearly anything.
        raise UserError(
            f"{path} is damaged, or cannot be read without running code ({type(error).__name__}). "
            "Download it again, or save the model's state_dict() alone."
        ) from None
    for wrapper in ("state_dict", "model"):
        if isinstance(content, Mapping) and isinstance(content.get(wrapper), Mapping):
            content = content[wrapper]
    if not isinstance(content, Mapping) or not all(map(torch.is_tensor, content.values())):
        raise UserError(f"{path} holds more than tensors. Save the model's state_dict() alone.")
    return {str(name).removeprefix("module."): tensor for name, tensor in content.items()}


def check_shapes(path: Path, network: str, found: StateDict, expected: Mapping[str, tuple[int, ...]]) -> None:
    """Refuse a checkpoint unless it has exactly the expected tensors. BatchNorm's step counters may come and go."""
    have, want = ({name for name in names if not name.endswith("num_batches_tracked")} for names in (found, expected))
    faults = {
        "missing": want - have,
        "unexpected": have - want,
        "wrong shape": {name for name in have & want if tuple(found[name].shape) != tuple(expected[name])},
    }
    if any(faults.values()):
        details = "; ".join(f"{fault}: {listing(sorted(names), 3)}" for fault, names in faults.items() if names)
        raise UserError(f"{path} is not a checkpoint of {network} ({details}). Check `weights`.")


def load_strictly(module: Module, state: StateDict, path: Path, network: str) -> Module:
    """Fill `module` for inference. `path` and `network` are for the message."""
    check_shapes(path, network, state, {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()})
    module.load_state_dict(state, strict=False)
    return module.eval().requires_grad_(False)
