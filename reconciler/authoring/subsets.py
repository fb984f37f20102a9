"""Whether something that exists already is what was asked for."""

from typing import Any


def covers(found: Any, wanted: Any) -> bool:
    """`found` may have more keys and more items, at any depth."""
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(covers(found.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(found, list) and all(any(covers(item, each) for item in found) for each in wanted)
    return str(found) == str(wanted)
