"""A model must get new samples' features as it got them in training, also where the defaults have changed since."""

from typing import Any


def settings_as_trained(record: dict[str, Any], name: str) -> dict[str, Any]:
    """The changes to a stage of a saved experiment. reelmill 0.1 saved none of the settings that were added later."""
    stage = record["stages"][name]
    if stage["op"] == "tvl1" and "follow_size" not in stage:
        return {"follow_size": False}
    if stage["op"] == "arrays" and "third" not in stage:
        models = record.get("models") or [record["design"]]
        titles = [spec["columns"] for model in models for spec in model["inputs"] if spec["name"] == name]
        if titles and titles[0]:
            return {"columns": stage["columns"] or titles[0].split(", ")}
        if titles:
            return {"columns": "all"}
    return {}
