"""Field and row differences as lines, each starting with its sign."""

import difflib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from azeval.reconciler.views.terminal import Line, Style, Styled, shortened
from azeval.schemas.plan import FieldChange, RowDiff

_WIDTH = 110
_LINE_STYLES: dict[str, Style] = {"+": "good", "-": "bad"}
_LINES_OF_TEXT = 40
_SIGNS: dict[str, tuple[str, Style]] = {"added": ("+", "good"), "removed": ("-", "bad"), "changed": ("~", "warn")}


def value_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def field_lines(diff: Iterable[FieldChange], indent: str) -> Iterator[Line]:
    for item in diff:
        sign = Styled(*_SIGNS[item.change])
        value = item.before if item.change == "removed" else item.after
        if item.change == "changed":
            yield from _changed_lines(item, indent)
        elif isinstance(value, dict) and len(item.path) + len(value_text(value)) > _WIDTH - len(indent):
            yield [indent, sign, f" {item.path}:"]
            inner = [
                item.model_copy(update={"path": key, "before": part, "after": part}) for key, part in value.items()
            ]
            yield from field_lines(inner, indent + "    ")
        elif isinstance(value, str) and len(lines := value.rstrip("\n").split("\n")) > 1:
            yield [indent, sign, f" {item.path}:"]
            for line in lines[:_LINES_OF_TEXT]:
                yield [indent, "    ", sign, f" {shortened(line, 2 * _WIDTH)}".rstrip()]
            if len(lines) > _LINES_OF_TEXT:
                yield f"{indent}      and {len(lines) - _LINES_OF_TEXT} more lines"
        else:
            yield [indent, sign, f" {item.path}: {shortened(value_text(value), 2 * _WIDTH)}"]


def _changed_lines(item: FieldChange, indent: str) -> Iterator[Line]:
    sign, before, after = Styled("~", "warn"), value_text(item.before), value_text(item.after)
    if len(item.path) + len(before) + len(after) <= _WIDTH:
        yield [indent, sign, f" {item.path}: ", Styled(before, "bad"), " -> ", Styled(after, "good")]
        return
    yield [indent, sign, f" {item.path}:"]
    if isinstance(item.before, str) and isinstance(item.after, str) and "\n" in item.before and "\n" in item.after:
        lines = list(difflib.unified_diff(item.before.split("\n"), item.after.split("\n"), n=1, lineterm=""))[3:]
        for line in lines[:_LINES_OF_TEXT]:
            style = _LINE_STYLES.get(line[:1], "dim")
            yield [
                indent,
                "    ",
                Styled("  ..." if line[:1] == "@" else shortened(f"{line[0]} {line[1:]}", 2 * _WIDTH), style),
            ]
        if len(lines) > _LINES_OF_TEXT:
            yield f"{indent}      and {len(lines) - _LINES_OF_TEXT} more lines"
        return
    # Long values are cut around their first difference, so that the two lines never look the same.
    shared = next((index for index, (old, new) in enumerate(zip(before, after, strict=False)) if old != new), 0)
    start = max(shared - 40, 0) if max(len(before), len(after)) > 2 * _WIDTH else 0
    for text, (mark, style) in ((before, _SIGNS["removed"]), (after, _SIGNS["added"])):
        yield [indent, "    ", Styled(f"{mark} {'...' if start else ''}{shortened(text[start:], 2 * _WIDTH)}", style)]


def row_lines(rows: RowDiff, indent: str) -> Iterator[Line]:
    differing = rows.added + rows.removed + rows.changed
    if not differing:
        yield f"{indent}rows: the same {rows.unchanged:,}, in another order"
        return
    matched = f"`{rows.id_column}`" if rows.id_column else "content"
    counts = f"{rows.added:,} added, {rows.removed:,} removed, {rows.changed:,} changed, {rows.unchanged:,} unchanged"
    yield f"{indent}rows: {counts} (matched by {matched})"
    for row in rows.shown:
        preview = f": {shortened(row.preview, _WIDTH)}" if row.preview else ""
        yield [indent, Styled(*_SIGNS[row.change]), f" row {row.row}{preview}"]
        yield from field_lines(row.diff, indent + "    ")
    if differing > len(rows.shown):
        yield Styled(f"{indent}  and {differing - len(rows.shown):,} more", "dim")
