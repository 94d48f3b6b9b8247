"""A model must get new samples' features as it got them in training, also where the defaults have changed since."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from reelmill.train.data.inputs import Input

if TYPE_CHECKING:
    from torch import Tensor


def settings_as_trained(stage: Mapping[str, object], model_input: Input | None) -> dict[str, object]:
    """The changes to a stage of a saved experiment. reelmill 0.1 saved none of the settings that were added later."""
    if stage["op"] == "tvl1" and "follow_size" not in stage:
        return {"follow_size": False}
    if stage["op"] == "arrays" and "third" not in stage and model_input:
        if model_input.columns:
            return {"columns": stage["columns"] or model_input.columns.split(", ")}
        return {"columns": "all"}
    return {}


def state_as_trained(state: dict[str, "Tensor"]) -> dict[str, "Tensor"]:
    """The linear classifiers of reelmill 0.1 never scaled their rows."""
    if "model.linear.bias" not in state:
        return state
    return {"model.has_unit_rows": state["model.linear.bias"].new_tensor(False).bool()} | state
