"""Previews as text."""

from collections.abc import Sequence

from azeval.reconciler.core.wording import count
from azeval.reconciler.views.terminal import Line, advice, table
from azeval.schemas.previews import Preview

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def preview_lines(previews: Sequence[Preview]) -> list[Line]:
    if not previews:
        return [advice("There are no previews. `azeval apply --preview NAME` makes one.")]
    rows = [[item.name, _age(item.age_seconds), str(item.objects), str(item.runs)] for item in previews]
    return table(["PREVIEW", "LAST USED", "OBJECTS", "RUNS"], rows)


def _age(seconds: int | None) -> str:
    if seconds is None:
        return "unknown"
    return next((f"{count(seconds // size, unit)} ago" for unit, size in _UNITS if seconds >= size), "just now")
