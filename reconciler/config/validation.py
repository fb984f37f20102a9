"""Checks located data against a model, in words for the person who wrote the file."""

import typing
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import AliasChoices, BaseModel, ValidationError
from pydantic_core import ErrorDetails

from azeval.reconciler.config.includes import REF
from azeval.reconciler.config.variables import has_variable
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import KeyPath, Location, Map, Seq
from azeval.reconciler.core.wording import closest, listed

M = TypeVar("M", bound=BaseModel)

_RULES = {
    "weight": "a whole number from 1 to 10",
    "pass_threshold": "a number from 0 to 1",
    "lookback_hours": "a whole number from 0 to 87600",
    "num_conversations": "a whole number from 1 to 5",
    "start_time": "a time with its zone, such as 2026-01-31T09:00:00Z",
    "end_time": "a time with its zone, such as 2026-01-31T09:00:00Z",
}
_PATTERNS = {
    "name": "up to 255 letters, digits, `_` and `-`",
    "version": "up to 50 letters, digits, `.`, `_` and `-`, starting with a letter or digit",
}
_TYPES = {
    "model_type": "a map of `key: value` pairs",
    "dict_type": "a map of `key: value` pairs",
    "list_type": "a list",
    "string_type": "text",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "int_from_float": "a whole number",
    "bool_parsing": "true or false",
    "too_short": "a list with at least one entry",
    "string_too_short": "some text",
}


@dataclass(frozen=True)
class Checked(Generic[M]):
    """`value` is what remains once invalid keys are set aside, so that the rest can still be checked."""

    value: M | None
    invalid: frozenset[str]  # the top-level fields under which something was set aside


_REMOVED = ("allow_missing_baseline", "baseline_runs", "confirm")


def check(model: type[M], data: Map, diagnostics: Diagnostics, other_keys: Collection[str] = ()) -> Checked[M]:
    """Reports each error once, and removes it from `data`. `other_keys` are checked elsewhere, and may be suggested."""
    invalid: set[str] = set()
    first_pass = True
    while True:
        try:
            return Checked(model.model_validate(data), frozenset(invalid))
        except ValidationError as failure:
            errors = failure.errors()
        if first_pass:
            for error in errors:
                _report(model, data, error, diagnostics, other_keys)
        first_pass = False
        invalid |= {_field_meant(model, str(error["loc"][0])) for error in errors if error["loc"]}
        culprits = {_existing(data, error["loc"]) for error in errors}
        if () in culprits:
            return Checked(None, frozenset(invalid))
        for keys in sorted(culprits, key=lambda keys: [(isinstance(key, str), key) for key in keys], reverse=True):
            parent = _at(data, keys[:-1])
            del parent[keys[-1]], parent.locations[keys[-1]]


def _at(data: Any, keys: KeyPath) -> Any:
    for key in keys:
        data = data[key]
    return data


def _existing(data: Any, keys: KeyPath) -> KeyPath:
    """The longest start of `keys` that is really in `data`."""
    for depth, key in enumerate(keys):
        if not ((isinstance(data, Map) and key in data) or (isinstance(data, Seq) and isinstance(key, int))):
            return keys[:depth]
        data = data[key]  # type: ignore[index]
    return keys


def _aliases(model: type[BaseModel] | None) -> dict[str, str]:
    """Each accepted key, with the field that it sets."""
    found: dict[str, str] = {}
    for name, field in model.model_fields.items() if model else ():
        alias = field.validation_alias
        found |= dict.fromkeys(map(str, alias.choices) if isinstance(alias, AliasChoices) else [name], name)
    return found


def _field_meant(model: type[BaseModel], key: str) -> str:
    aliases = _aliases(model)
    return aliases.get(closest(key, aliases) or "", key)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)


def _model_at(model: type[BaseModel], keys: KeyPath) -> type[BaseModel] | None:
    found: type[BaseModel] | None = model
    for key in keys:
        if found and (name := _aliases(found).get(str(key))):
            found = next(_models_in(found.model_fields[name].annotation), None)
    return found


def _report(
    model: type[BaseModel], data: Map, error: ErrorDetails, diagnostics: Diagnostics, other_keys: Collection[str]
) -> None:
    keys = _existing(data, error["loc"])
    holder = _at(data, keys if error["type"] == "missing" else keys[:-1])
    aliases = _aliases(_model_at(model, error["loc"][:-1]))
    if (isinstance(holder, Map) and REF in holder) or has_variable(error["input"]):
        return  # the failed include or the unset variable is the cause
    if error["type"] == "missing":
        missing = str(error["loc"][-1])
        typo = closest(missing, holder.keys() - aliases.keys())
        if typo is None or (_model_at(model, error["loc"][:-1]) or model).model_config.get("extra") != "forbid":
            fix = f"Rename `{typo}` to `{missing}`." if typo else f"Add `{missing}`."
            diagnostics.error(holder.location, f"`{missing}` is required{_within(holder, keys)}.", fix)
    elif error["type"] == "extra_forbidden":
        others = {key: key for key in other_keys if holder is data}
        _report_key(str(keys[-1]), holder, aliases | others, diagnostics)
    else:
        _report_value(error, keys, holder, aliases, diagnostics)


def _report_key(key: str, holder: Map, aliases: dict[str, str], diagnostics: Diagnostics) -> None:
    location = holder.locations[key]
    if key in aliases:
        twin = next(other for other in holder if other != key and aliases.get(other) == aliases[key])
        first, second = sorted((twin, key), key=lambda name: holder.locations[name].line or 0)
        message = f"`{first}` (line {holder.locations[first].line}) and `{second}` are one key in two formats."
        diagnostics.error(holder.locations[second], message, "Keep one.")
    elif key in _REMOVED and "fail_on" in aliases:
        diagnostics.error(location, f"`{key}` is no longer a setting.", "Delete the line: `regression` needs none.")
    elif match := closest(key, aliases):
        diagnostics.error(location, f"`{key}` is not a key here.", f"Did you mean `{match}`?")
    else:
        known = {field: alias for alias, field in reversed(aliases.items())}
        diagnostics.error(location, f"`{key}` is not a key here.", f"Use {listed(reversed(known.values()), 'or', 12)}.")


def _report_value(
    error: ErrorDetails, keys: KeyPath, holder: Any, aliases: dict[str, str], diagnostics: Diagnostics
) -> None:
    location: Location = holder.locations[keys[-1]] if keys else holder.location
    key = next((part for part in reversed(keys) if isinstance(part, str)), "")
    field, value = aliases.get(key, key), error["input"]
    if key == "evaluators" and isinstance(holder, Seq) and isinstance(value, str):
        diagnostics.error(location, "An evaluator is a map, not a bare name.", f"Write `- evaluator: {value}`.")
        return
    if error["type"] == "string_pattern_mismatch" and field in _PATTERNS:
        rule = _PATTERNS[field]
    else:
        fallback = error["msg"].removeprefix("Input should be ").removeprefix("Value error, ").replace("'", "`")
        rule = _RULES.get(field) or _TYPES.get(error["type"]) or fallback
    subject = f"Each entry of `{key}`" if isinstance(holder, Seq) else f"`{key}`{_within(holder, keys[:-1])}"
    if rule[:1].isupper():
        diagnostics.error(location, f"{subject} is not valid. {rule.rstrip('.')}.", "Correct the value.")
    else:
        diagnostics.error(location, f"{subject} must be {rule}, not {_shown(value)}.", f"Change it to {rule}.")


def _within(holder: Any, keys: KeyPath) -> str:
    name = isinstance(holder, Map) and keys[-2:-1] == ("dimensions",) and (holder.get("id") or holder.get("name"))
    return f" in dimension `{name}`" if name else ""


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "a map"
    if isinstance(value, list):
        return "a list" if value else "an empty list"
    return "empty" if value in (None, "") else f"`{str(value)[:60]}`"
