"""The `{{item.COLUMN}}` and `{{sample.FIELD}}` of a mapping."""

import re
from collections.abc import Collection
from typing import Any

SAMPLE_FIELDS = ("output_text", "output_items", "tool_calls", "tool_definitions")
_TEMPLATE = re.compile(r"\{\{\s*((?:item|sample)(?:\.[A-Za-z0-9_]+)+)\s*\}\}")


def tidy(template: str) -> str | None:
    """The template as the service wants it, or None if it is not one."""
    match = _TEMPLATE.fullmatch(template.strip())
    return f"{{{{{match[1]}}}}}" if match else None


def column_for(name: str, columns: Collection[str]) -> str:
    """The column that stands for `name`. Spreadsheets capitalise their headers, so `Query` serves as `query`."""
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
