"""Field-level differences, with paths that a person can find in the file."""

import re
from collections.abc import Mapping
from typing import Any

from reconciler.core.fingerprints import normalised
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


def without_secrets(value: Any) -> Any:
    """A parameter can come from `${VAR}`, and a plan is printed in logs and saved as an artifact."""
    if not isinstance(value, Mapping):
        return normalised(value)
    return {key: HIDDEN if _SECRET_NAME.search(key) else without_secrets(item) for key, item in value.items()}
