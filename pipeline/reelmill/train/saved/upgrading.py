"""A model must get new samples' features as it got them in training, also where the defaults have changed since."""

from collections.abc import Mapping

from reelmill.train.data.inputs import Input


def settings_as_trained(stage: Mapping[str, object], model_input: Input | None) -> dict[str, object]:
    """The changes to a stage of a saved experiment. reelmill 0.1 saved none of the settings that were added later."""
    if stage["op"] == "tvl1" and "follow_size" not in stage:
        return {"follow_size": False}
    if stage["op"] == "arrays" and "third" not in stage and model_input:
        if model_input.columns:
            return {"columns": stage["columns"] or model_input.columns.split(", ")}
        return {"columns": "all"}
    return {}
