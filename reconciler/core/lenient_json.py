"""Reading the service's results, where any field may be null, absent or quoted."""

import json
import math
from typing import Any

Json = dict[str, Any]


def as_map(value: Any) -> dict[str, Any]:
    """Inline rows have come back as JSON text."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def as_maps(value: Any) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_count(value: Any) -> int | None:
    number = as_number(value)
    return int(number) if number is not None and number >= 0 else None


def as_text(value: Any) -> str | None:
    if value is None or value == "":
        return None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def error_text(error: Any) -> str | None:
    """On success, `error` can be an object of nulls."""
    return as_text(error.get("message") or error.get("code") if isinstance(error, dict) else error or None)


def last_said(messages: Any, role: str) -> str | None:
    """The text of the last message in this role. Text that is not a list of messages is itself."""
    if not isinstance(messages, list):
        return as_text(messages)
    for message in reversed(as_maps(messages)):
        if message.get("role") == role:
            content = message.get("content")
            parts = [str(part["text"]) for part in as_maps(content) if part.get("text")]
            if text := "\n".join(parts) if isinstance(content, list) else as_text(content):
                return text
    return None
