"""YAML scalars that stay as typed until a field says what they should be."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[-+]?([0-9]{1,99}\.[0-9]*|\.[0-9]+|[0-9](?=[eE]))([eE][-+]?[0-9]{1,2})?")
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}


class Unquoted(str):
    """A scalar written without quotes: `1.10` is text as a version, and a number as a threshold."""

    __slots__ = ()


def typed(value: Any) -> Any:
    """Plain data in which unquoted numbers and booleans have their YAML 1.2 meaning. Dates and `no` stay text."""
    if isinstance(value, dict):
        return {str(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    if _INTEGER.fullmatch(value):
        return int(value)
    if _DECIMAL.fullmatch(value):
        return float(value)
    return _BOOLEANS.get(value, str(value))


def _refuse_boolean(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


FreeMap = Annotated[dict[str, Any], BeforeValidator(typed)]
Whole = Annotated[int, BeforeValidator(_refuse_boolean)]
