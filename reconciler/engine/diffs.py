"""Field-level differences, with paths that a person can find in the file."""

import re
from collections.abc import Mapping
from typing import Any

from reconciler.fingerprints import normalised
from schemas.plan import FieldChange

_SECRET_NAME = re.compile(r"(?i)(api[_-]?key|secret|password|connection[_-]?string|token)$")
HIDDEN = "(hidden)"


def diff_fields(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[FieldChange]:
    if before == after:
        return []
    from deepdiff import DeepDiff

    tree = DeepDiff(before, after, view="tree", threshold_to_diff_deeper=0, zip_ordered_iterables=True)
    changes = []
    for category, levels in tree.items():
        for level in levels:
            path = ".".join(map(str, level.path(output_format="list")))
            if category.endswith("_added"):
                changes.append(FieldChange(path=path, change="added", after=level.t2))
            elif category.endswith("_removed"):
                changes.append(FieldChange(path=path, change="removed", before=level.t1))
            else:
                changes.append(FieldChange(path=path, change="changed", before=level.t1, after=level.t2))
    return sorted(changes, key=lambda change: change.path)


def diff_definitions(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[FieldChange]:
    """Dimensions are matched by id, so that inserting one does not show as a change to all that follow."""
    old, new = _dimensions_by_id(before), _dimensions_by_id(after)
    changes = diff_fields(old, new)
    orders = [list(side["dimensions"]) if side.get("type") == "rubric" else [] for side in (old, new)]
    if orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]):
        changes.append(FieldChange(path="dimensions (order)", change="changed", before=orders[0], after=orders[1]))
    return changes


def new_definition(content: Mapping[str, Any]) -> list[FieldChange]:
    """Every field, as added. A first plan has nothing to compare, so it need not wait for deepdiff to load."""
    fields = _dimensions_by_id(content)
    if content.get("type") == "rubric":
        del fields["type"]
        fields |= {f"dimensions.{name}": item for name, item in fields.pop("dimensions").items()}
    return [FieldChange(path=path, change="added", after=fields[path]) for path in sorted(fields)]


def without_secrets(value: Any) -> Any:
    """A parameter can come from `${VAR}`, and a plan is printed in logs and saved as an artifact."""
    if not isinstance(value, Mapping):
        return normalised(value)
    return {key: HIDDEN if _SECRET_NAME.search(key) else without_secrets(item) for key, item in value.items()}


def _dimensions_by_id(content: Mapping[str, Any]) -> dict[str, Any]:
    if content.get("type") != "rubric":
        return without_secrets(content)  # type: ignore[no-any-return]
    by_id = {str(item.get("id")): {key: item[key] for key in item if key != "id"} for item in content["dimensions"]}
    return {**content, "dimensions": by_id}
