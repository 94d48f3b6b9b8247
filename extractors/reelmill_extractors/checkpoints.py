"""Reading checkpoints strictly, without running code from them."""

from collections.abc import Mapping
from pathlib import Path

import torch

from reelmill.errors import UserError, listing

StateDict = dict[str, torch.Tensor]


def read_state_dict(path: Path) -> StateDict:
    """Read tensors without running any code from the file, and undo the usual training wrappers."""
    try:
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            content = load_file(path)
        else:
            content = torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # A damaged file can raise nearly anything.
        raise UserError(
            f"{path} is damaged, or holds more than tensors ({type(error).__name__}). "
            "Download it again, or save the model's state_dict() alone."
        ) from None
    for wrapper in ("state_dict", "model"):
        if isinstance(content, Mapping) and isinstance(content.get(wrapper), Mapping):
            content = content[wrapper]
    if not isinstance(content, Mapping) or not all(isinstance(value, torch.Tensor) for value in content.values()):
        raise UserError(f"{path} is not a state dict. Save the model's state_dict() alone.")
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
