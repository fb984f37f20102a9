"""The `{{item.COLUMN}}` and `{{sample.FIELD}}` of a mapping or a parameter."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from azeval.reconciler.core.locations import Location, Map, Seq
from azeval.reconciler.kinds.evals.desired import DesiredCriterion

SAMPLE_FIELDS = ("output_text", "output_items", "tool_calls", "tool_definitions")
_TEMPLATE = re.compile(r"\{\{\s*((?:item|sample)(?:\.[A-Za-z0-9_]+)+)\s*\}\}")
_LIKE_A_TEMPLATE = re.compile(r"\{\{\s*(?:item|sample)[.\[][^{}]*\}\}")
_OPENAI_GRADERS = ("builtin.label_model", "builtin.score_model", "builtin.string_check", "builtin.text_similarity")


@dataclass(frozen=True)
class ParameterTemplate:
    text: str
    location: Location
    is_filled: bool  # whether the service is known to fill it, so that a mistake makes the row error


def in_parameters(criterion: DesiredCriterion) -> Iterator[ParameterTemplate]:
    """Every template in a criterion's parameters, at any depth."""
    written = criterion.parameters_at
    for name in [name for name in criterion.parameters if name in written]:
        is_filled = criterion.evaluator in _OPENAI_GRADERS and name in ("input", "reference")
        for text, location in _strings(written[name], written.at(name)):
            yield from (ParameterTemplate(found, location, is_filled) for found in _LIKE_A_TEMPLATE.findall(text))


def _strings(value: Any, location: Location) -> Iterator[tuple[str, Location]]:
    if isinstance(value, str):
        yield value, location
    elif isinstance(value, Map):
        for key, inner in value.items():
            yield from _strings(inner, value.at(key))
    elif isinstance(value, Seq):
        for inner, inner_location in zip(value, value.locations, strict=True):
            yield from _strings(inner, inner_location)


def tidy(template: str) -> str | None:
    """The template as the service wants it, or None if it is not one."""
    match = _TEMPLATE.fullmatch(template.strip())
    return f"{{{{{match[1]}}}}}" if match else None


def column_for(name: str, columns: Collection[str]) -> str:
    """The column that stands for `name`. Spreadsheets capitalise their headers, so `Query` is used as `query`."""
    alike = [] if name in columns else [column for column in columns if column.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else name


def item(column: str) -> str:
    return f"{{{{item.{column}}}}}"


def sample(field: str) -> str:
    return f"{{{{sample.{field}}}}}"


def column_of(template: Any) -> str | None:
    return _first_key(template, "item")


def sample_field_of(template: Any) -> str | None:
    return _first_key(template, "sample")


def _first_key(template: Any, root: str) -> str | None:
    match = _TEMPLATE.fullmatch(str(template).strip())
    keys = match[1].split(".") if match else [""]
    return keys[1] if keys[0] == root else None
