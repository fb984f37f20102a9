"""Field-level differences, with paths that a person can find in the file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from azeval.reconciler.core.fingerprints import normalised
from azeval.schemas.plan import FieldChange

_SECRET_NAME = re.compile(r"(?i)(api[_-]?key|secret|password|connection[_-]?string|token)$")
HIDDEN = "(hidden)"


def diff_fields(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[FieldChange]:
    return sorted(_changes(before, after, ()), key=lambda change: change.path)


def _changes(before: Any, after: Any, keys: tuple[Any, ...]) -> Iterator[FieldChange]:
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if not (isinstance(before, Mapping) and isinstance(after, Mapping)):
        if before != after or (type(before) is not type(after) and not isinstance(before, str)):
            yield FieldChange(path=_path(keys), change="changed", before=before, after=after)
        return
    for key in {**before, **after}:
        if key not in before:
            yield FieldChange(path=_path((*keys, key)), change="added", after=after[key])
        elif key not in after:
            yield FieldChange(path=_path((*keys, key)), change="removed", before=before[key])
        else:
            yield from _changes(before[key], after[key], (*keys, key))


def _path(keys: tuple[Any, ...]) -> str:
    return ".".join(map(str, keys))


def reversed_diff(diff: Sequence[FieldChange]) -> list[FieldChange]:
    """A plan shows what apply would do to the project; a finding shows what was done to it."""
    opposite = {"added": "removed", "removed": "added", "changed": "changed"}
    return [
        item.model_copy(update={"change": opposite[item.change], "before": item.after, "after": item.before})
        for item in diff
    ]


def without_secrets(value: Any) -> Any:
    """A parameter can come from `${VAR}`, and plans and runs are printed in logs and saved as artifacts."""
    if isinstance(value, Mapping):
        return {key: HIDDEN if _SECRET_NAME.search(key) else without_secrets(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_secrets(item) for item in value]
    return normalised(value)
