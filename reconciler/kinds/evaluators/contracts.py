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

    def missing_from(self, mapped: Collection[str]) -> list[str]:
        """The inputs still needed by the required set that is closest to being met."""
        return min(([name for name in needed if name not in mapped] for needed in self.requires), key=len)

    def takes_messages(self, name: str) -> bool:
        return '"array"' in json.dumps(self.inputs.get(name))


def contract_of(definition: Mapping[str, Any], levels: Collection[str] | None) -> Contract:
    """For a definition from the files, this predicts what the service fills in."""
    data, settings = definition.get("data_schema"), definition.get("init_parameters")
    if definition.get("type") == "rubric":
        data = data or {"properties": _RUBRIC_INPUTS, "anyOf": [{"required": ["response"]}, {"required": ["messages"]}]}
        settings = {**_RUBRIC_SETTINGS, **(settings or {})}
    any_input = not isinstance(data, dict)
    if not isinstance(data, dict):
        placeholders = _PLACEHOLDER.findall(str(definition.get("prompt_text") or ""))
        data = {"properties": dict.fromkeys(placeholders or _USUAL_INPUTS), "required": placeholders}
    any_setting = not isinstance(settings, dict) or settings.get("additionalProperties") is True
    settings = settings if isinstance(settings, dict) else {}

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
    )


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _required(schema: Mapping[str, Any]) -> list[str]:
    return [str(name) for name in _list(schema.get("required"))]


def _properties(schema: Mapping[str, Any]) -> dict[str, Any]:
    return dict(properties) if isinstance(properties := schema.get("properties"), dict) else {}
