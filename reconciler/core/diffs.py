"""Field-level differences, with paths that a person can find in the file."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from azeval.reconciler.core.fingerprints import normalised
from azeval.schemas.plan import FieldChange
from azeval.schemas.secrets import hidden_parameters, replace_secrets

_CHANGES: dict[str, Literal["added", "removed", "changed"]] = {"added": "added", "removed": "removed"}


def diff_fields(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[FieldChange]:
    """Lists are compared by position. Stamps hold digests of these changes, so their form must stay as it is."""
    before, after = _plain(before), _plain(after)
    if before == after and _shape(before) == _shape(after):
        return []
    from deepdiff import DeepDiff  # slow to import, and most plans have nothing to explain

    found = DeepDiff(
        before,
        after,
        view="tree",
        zip_ordered_iterables=True,
        threshold_to_diff_deeper=0,
        ignore_private_variables=False,
        ignore_type_in_groups=[(str,)],
    )
    changes = []
    for report, levels in found.items():
        change = _CHANGES.get(report.rpartition("_")[2], "changed")
        for level in levels:
            path = ".".join(map(str, level.path(output_format="list")))
            old, new = None if change == "added" else level.t1, None if change == "removed" else level.t2
            changes.append(FieldChange(path=path, change=change, before=old, after=new))
    return sorted(changes, key=lambda change: change.path)


def _plain(value: Any) -> Any:
    """A copy without the subclasses that remember lines, which would count as other types."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _shape(value: Any) -> Any:
    """Tells apart what `==` does not: 1, 1.0 and true."""
    if isinstance(value, dict):
        return {key: _shape(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shape(item) for item in value]
    return str if isinstance(value, str) else type(value)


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
