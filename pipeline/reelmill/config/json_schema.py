"""The JSON Schema of `stages.yaml`, for editors. It covers the installed operators, a third party's too."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from reelmill.config.experiments import SHORTHANDS, TASKS
from reelmill.config.methods import ENCODERS, FUSIONS, LOCALIZERS
from reelmill.config.schema import SEARCHED_SETTINGS, FileSettings, RunSettings
from reelmill.operators import Consumer, installed_operators

Schema = dict[str, Any]


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> Schema:
    operators = {name: entry.load() for name, entry in installed_operators().items()}
    models: list[type[BaseModel]] = [FileSettings, RunSettings, *TASKS.values(), *operators.values()]
    references, shared = models_json_schema([(m, "validation") for m in models], schema_generator=_WithoutTitles)

    def definition(model: type[BaseModel]) -> Schema:
        return shared["$defs"].pop(references[model, "validation"]["$ref"].rpartition("/")[2])

    stages, tasks = ({name: definition(model) for name, model in each.items()} for each in (operators, TASKS))
    for name, stage in stages.items():
        stage["properties"] |= {"op": {"const": name}, "store": {"type": "boolean", "default": True}}
        if issubclass(operators[name], Consumer):
            stage["properties"]["input"] = {"type": "string", "description": " or ".join(operators[name].takes)}
            stage["required"] = ["input", *stage.get("required", ())]
    fusion = {"enum": [*SHORTHANDS, *FUSIONS]}
    encoder = {"enum": list(ENCODERS)}
    tasks["classify"]["properties"] |= {
        "fusion": {"anyOf": [fusion, {"type": "array", "items": fusion}]},
        "encoder": {"anyOf": [encoder, {"type": "object", "additionalProperties": encoder}]},
    }
    classify = tasks["classify"]["properties"]
    searched = {name: {"type": "array", "items": classify[name]} for name in SEARCHED_SETTINGS}
    classify["search"] = {"type": "object", "properties": searched, "additionalProperties": False}
    tasks["localize"]["properties"]["model"]["enum"] = list(LOCALIZERS)
    whole = definition(FileSettings)
    section = {"type": ["object", "null"]}
    whole["properties"] |= {
        "stages": {"type": "object", "additionalProperties": _chosen_by("op", stages) | {"required": ["op"]}},
        "experiments": section | {"additionalProperties": _chosen_by("task", tasks, default="classify")},
        "run": definition(RunSettings) | section,
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **whole, "title": "stages.yaml", **shared}


def _chosen_by(key: str, choices: dict[str, Schema], default: str | None = None) -> Schema:
    cases = []
    for name, schema in choices.items():
        cases.append(
            {"if": {"properties": {key: {"const": name}}, "required": [] if name == default else [key]}, "then": schema}
        )
    return {"type": "object", "properties": {key: {"enum": list(choices)}}, "allOf": cases}
