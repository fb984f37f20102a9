"""Compares what was sent to the service with what it stored.

The service adds keys, nulls and empty defaults, reorders lists and reformats numbers. None of that is a change.
"""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from azeval.reconciler.core.fingerprints import canonical
from azeval.schemas.secrets import Secret

_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,20})?")


def is_empty(value: Any) -> bool:
    return value is None or value is False or value in ("", {}, [])


def comparable(value: Any) -> Any:
    """The same for every way in which the service may return one value."""
    if isinstance(value, Secret):
        value = value.value
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if not is_empty(kept := comparable(item))}
    if isinstance(value, list | tuple):
        return sorted(map(comparable, value), key=canonical)
    if isinstance(value, str):
        return comparable(float(value)) if _NUMBER.fullmatch(value) else value.replace("\r\n", "\n")
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(f"{value:.6g}")  # as much as a 32-bit float keeps
    return value


def changed_paths(sent: Any, stored: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Where `stored` lacks a value of `sent`, or has another. Whatever else it holds is ignored."""
    if isinstance(sent, Mapping) and (isinstance(stored, Mapping) or is_empty(stored)):
        for key, item in sent.items():
            yield from changed_paths(item, (stored or {}).get(key), (*path, key))
    elif isinstance(sent, list) and isinstance(stored, list) and len(sent) == len(stored):
        spare, unmatched = list(stored), []
        for index, item in enumerate(sent):
            match = next((at for at, other in enumerate(spare) if is_stored(item, other)), None)
            if match is None:
                unmatched.append(index)
            else:
                del spare[match]
        for index, other in zip(unmatched, spare, strict=True):
            yield from changed_paths(sent[index], other, (*path, str(index)))
    elif comparable(sent) != comparable(stored) and not (is_empty(sent) and is_empty(stored)):
        yield ".".join(path)


def is_stored(sent: Any, stored: Any) -> bool:
    return next(changed_paths(sent, stored), None) is None
