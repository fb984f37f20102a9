"""The values by which a column sorts rows into slices. Gates, `--where` and `group_by` all use this one rule."""

import json
from collections.abc import Mapping
from typing import Any

from azeval.reconciler.rows.columns import value_at

NO_VALUE = ""


def values_of(columns: Mapping[str, Any], column: str) -> list[str]:
    """A list puts its row in a slice for each member. A blank or absent cell gives `NO_VALUE`."""
    cell = value_at(columns, column)
    members = cell if isinstance(cell, list) else [cell]
    values = dict.fromkeys(filter(None, map(_as_text, members)))
    return list(values) or [NO_VALUE]


def _as_text(value: Any) -> str:
    if value is None:
        return NO_VALUE
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float) and value.is_integer():  # a service may return `3` as `3.0`
        value = int(value)
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
