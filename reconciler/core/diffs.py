"""Field-level differences, with paths that a person can find in the file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from azeval.reconciler.core.fingerprints import normalised
from azeval.schemas.plan import FieldChange
from azeval.schemas.secrets import hidden_parameters, replace_secrets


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


def without_secrets(parameters: Any) -> Any:
    """With plain placeholders, for plans and runs, which are saved and compared with what was saved."""
    return replace_secrets(hidden_parameters(normalised(parameters)), str)
