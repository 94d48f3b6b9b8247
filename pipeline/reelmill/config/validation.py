"""Checking a part of the config against its model, with messages that say where and what to do."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from reelmill.config.yaml_file import Place, YamlFile
from reelmill.errors import UserError, suggestion

Model = TypeVar("Model", bound=BaseModel)


def validate(
    file: YamlFile, place: Place, model: type[Model], content: Any, owner: str, other_keys: tuple[str, ...] = ()
) -> Model:
    """`owner` is what the settings belong to, and `other_keys` are valid here but checked elsewhere."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A misspelt key explains a missing one, so it comes first.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        complaints = [
            file.complaint((*place, *fault["loc"]), _problem(fault, owner, _keys_beside(model, fault, other_keys)))
            for fault in faults
        ]
        raise UserError("\n".join(complaints)) from None


def _keys_beside(model: Any, fault: ErrorDetails, other_keys: tuple[str, ...]) -> list[str]:
    """The valid keys of the section in which the fault lies."""
    for name in fault["loc"][:-1]:
        field = getattr(model, "model_fields", {}).get(name)
        model = field and field.annotation
        other_keys = ()
    return [*(field.alias or name for name, field in getattr(model, "model_fields", {}).items()), *other_keys]


def _problem(fault: ErrorDetails, owner: str, keys: list[str]) -> str:
    match fault["type"]:
        case "extra_forbidden":
            return f"is not a setting of {owner}. {suggestion(fault['loc'][-1], keys)}"
        case "missing":
            return f"is missing, and {owner} needs it."
        case "value_error":
            problem = str(fault["ctx"]["error"])
            return problem if problem.endswith((".", "?")) else f"{problem}."
        case "model_type" | "dict_type":
            return f"should hold `key: value` settings, not {fault['input']!r:.60}."
        case _:
            return f"{fault['msg'][fault['msg'].find('should') :]}, not {fault['input']!r:.60}."
