"""JSON Schemas for editors and for programs that read a plan."""

import json
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from azeval.schemas.config import Config, Entry, EvaluatorEntry
from azeval.schemas.evaluator import Dimension, Rubric
from azeval.schemas.monitors import MonitorEntry
from azeval.schemas.plan import Plan
from azeval.schemas.settings import Settings


class _SettingsFile(Settings):
    """Optional settings and monitors, kept beside azure.eval.yaml."""

    model_config = ConfigDict(title="Settings")

    monitors: dict[str, MonitorEntry] = Field({}, description="Evals that Foundry runs by itself, by name.")


MODELS: dict[str, type[BaseModel]] = {"config": Config, "rubric": Rubric, "settings": _SettingsFile, "plan": Plan}

_VARIABLE = {"type": "string", "pattern": r"\$\{"}


class _AsWritten(GenerateJsonSchema):
    """Describes files as people write them: either format, `$ref`, variables and unquoted versions."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        model = schema["cls"]
        if issubclass(model, Entry | Dimension):
            _add_aliases(model, described["properties"])
        if issubclass(model, Dimension):
            described["required"].remove("id")
            described["anyOf"] = [{"required": ["id"]}, {"required": ["name"]}]
        return described


def _add_aliases(model: type[BaseModel], properties: dict[str, Any]) -> None:
    for name, field in model.model_fields.items():
        if isinstance(field.validation_alias, AliasChoices):
            first, *others = map(str, field.validation_alias.choices)
            if name.endswith("version"):
                properties[first]["anyOf"].append({"type": "number"})
            properties.update(dict.fromkeys(others, properties[first]))


def _allow_variables(described: dict[str, Any]) -> None:
    for name, original in described["properties"].items():
        about = {key: original[key] for key in ("description", "default") if key in original}
        choices = original.get("anyOf") or [{key: original[key] for key in original.keys() - about.keys()}]
        described["properties"][name] = {**about, "anyOf": [*choices, _VARIABLE]}


def _allow_includes(described: dict[str, Any]) -> None:
    described["properties"]["$ref"] = {"type": "string", "description": "A YAML or JSON file to take keys from."}
    if required := described.pop("required", None):
        described["anyOf"] = [{"required": required}, {"required": ["$ref"]}]
    if described["title"] == EvaluatorEntry.__name__:
        # Beside a spliced rubric, its own keys may be overridden.
        del described["additionalProperties"]
        described["if"] = {"not": {"required": ["$ref"]}}
        described["then"] = {"propertyNames": {"enum": sorted(described["properties"])}}


def json_schema(name: str) -> str:
    schema = MODELS[name].model_json_schema(schema_generator=_AsWritten)
    if name == "config":
        for described in (schema, *schema["$defs"].values()):
            _allow_variables(described)
            _allow_includes(described)
    if name == "settings":
        _allow_variables(schema["$defs"][MonitorEntry.__name__])
    return json.dumps({"$schema": GenerateJsonSchema.schema_dialect, **schema}, indent=2, sort_keys=True) + "\n"
