"""What an evaluator takes: its inputs and its settings."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

_TEXT_OR_MESSAGES = {"type": ["string", "array"]}
_RUBRIC_INPUTS = dict.fromkeys(("query", "response", "messages", "tool_definitions"), _TEXT_OR_MESSAGES)
_RUBRIC_SETTINGS = {"properties": {"model": {"type": "string"}}, "required": ["model"], "additionalProperties": True}
_USUAL_INPUTS = ("query", "response", "ground_truth", "context")
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


@dataclass(frozen=True)
class Contract:
    inputs: Mapping[str, Any]  # each input's JSON Schema
    requires: tuple[tuple[str, ...], ...]  # mapping any one of these sets is enough
    any_input: bool  # no input schema was published, so nothing is ruled out
    settings: Mapping[str, Any]
    required_settings: tuple[str, ...]
    any_setting: bool
    levels: Collection[str] | None
    type: str = ""
    code: str = ""
    prompt: str = ""
    columns: Mapping[str, bool] | None = None  # for one that takes the whole row as `item`: whether each is required
    lower_is_better: bool = False
    scale: tuple[float, float] | None = None  # the lowest and the highest score, where it has one metric

    def missing_from(self, mapped: Collection[str]) -> list[str]:
        """The inputs still needed by the required set that is closest to being met."""
        return min(([name for name in needed if name not in mapped] for needed in self.requires), key=len)

    def takes_messages(self, name: str) -> bool:
        return '"array"' in json.dumps(self.inputs.get(name))


def contract_of(definition: Mapping[str, Any], levels: Collection[str] | None) -> Contract:
    """For a definition from the files, this predicts what the service fills in."""
    data, settings = _declared(definition.get("data_schema")), _declared(definition.get("init_parameters"))
    columns = None
    if data and _is_envelope(data):
        row = _declared(_properties(data).get("item")) or {}
        columns = dict.fromkeys(_properties(row), False) | dict.fromkeys(_required(row), True)
        data = {"properties": {}}
    if definition.get("type") == "rubric":
        data = data or {"properties": _RUBRIC_INPUTS, "anyOf": [{"required": ["response"]}, {"required": ["messages"]}]}
        settings = {**_RUBRIC_SETTINGS, **(settings or {})}
    any_input = data is None or columns is not None
    if data is None:
        placeholders = _PLACEHOLDER.findall(str(definition.get("prompt_text") or ""))
        data = {"properties": {name: {} for name in placeholders or _USUAL_INPUTS}, "required": placeholders}
    any_setting = settings is None or settings.get("additionalProperties") is True
    settings = settings or {}

    branches = [branch for branch in _list(data.get("anyOf") or data.get("oneOf")) if isinstance(branch, dict)] or [{}]
    requires = tuple(tuple(dict.fromkeys(_required(data) + _required(branch))) for branch in branches)
    inputs = {name: schema for part in (*branches, data) for name, schema in _properties(part).items()}
    described = dict.fromkeys(_required(settings)) | _properties(settings)
    return Contract(
        inputs=inputs | {name: None for needed in requires for name in needed if name not in inputs},
        requires=requires,
        any_input=any_input,
        settings={name: schema if isinstance(schema, dict) else {} for name, schema in described.items()},
        required_settings=tuple(_required(settings)),
        any_setting=any_setting,
        levels=levels,
        type=str(definition.get("type") or ""),
        code=str(definition.get("code_text") or ""),
        prompt=str(definition.get("prompt_text") or ""),
        columns=columns,
        scale=score_range(definition),
        lower_is_better=any(metric.get("desirable_direction") == "decrease" for metric in _metrics(definition)),
    )


def score_range(definition: Mapping[str, Any]) -> tuple[float, float] | None:
    match _metrics(definition):
        case [{"type": "boolean"}]:
            return 0, 1
        case [{"min_value": int(low) | float(low), "max_value": int(high) | float(high)}]:
            return low, high
    return None


def _declared(schema: Any) -> dict[str, Any] | None:
    """The service fills in an empty schema where none was sent, so an empty one declares nothing."""
    keys = ("properties", "required", "anyOf", "oneOf")
    return schema if isinstance(schema, dict) and any(schema.get(key) for key in keys) else None


def _is_envelope(schema: Mapping[str, Any]) -> bool:
    """Microsoft's samples describe the arguments of `grade(sample, item)`, which no mapping provides."""
    item = _properties(schema).get("item")
    return (
        isinstance(item, dict) and item.get("type", "object") == "object" and {*_required(schema)} <= {"item", "sample"}
    )


def _metrics(definition: Mapping[str, Any]) -> list[dict[str, Any]]:
    metrics = definition.get("metrics")
    return [metric for metric in metrics.values() if isinstance(metric, dict)] if isinstance(metrics, dict) else []


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _required(schema: Mapping[str, Any]) -> list[str]:
    return [str(name) for name in _list(schema.get("required"))]


def _properties(schema: Mapping[str, Any]) -> dict[str, Any]:
    properties = schema.get("properties")
    return {name: item for name, item in properties.items() if item is not None} if isinstance(properties, dict) else {}
