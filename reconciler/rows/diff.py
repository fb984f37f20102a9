"""Which rows were added, removed and changed. It holds hashes, never the rows, so any size fits in memory."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from azeval.reconciler.core.diffs import diff_fields
from azeval.reconciler.core.fingerprints import canonical
from azeval.reconciler.rows.json_files import as_line, jsonl_lines
from azeval.reconciler.rows.reading import is_jsonl, raise_error, read_rows
from azeval.reconciler.rows.summary import RowFile, id_candidates
from azeval.schemas.plan import FieldChange, RowChange, RowDiff

_SHOWN_OF_EACH = 3
_PREVIEW = 400

Lines = Callable[[], Iterable[str]]


class _Row(NamedTuple):
    position: int
    content: int
    filled: int  # the content without its empty cells
    id: str | None


def id_column_of(rows: RowFile, setting: str | None) -> str | None:
    candidates = id_candidates(setting)
    return next((column for column in candidates if rows.summary.lacking(column)[0] == 0), None)


def published_lines(path: Path) -> Iterator[str]:
    if is_jsonl(path):
        return (text for _, text in jsonl_lines(path))
    return (as_line(data) for _, data, _ in read_rows(path, raise_error))


def diff_rows(before: Lines, after: Lines, id_column: str | None) -> RowDiff:
    """Raises ValueError or `FileError` if a side is not JSONL."""
    # Lines are published as written, so most match as text and are never parsed.
    old_hashes, new_hashes = [hash(line) for line in before()], [hash(line) for line in after()]
    old = _parsed(before, _unmatched(old_hashes, new_hashes), id_column)
    new = _parsed(after, _unmatched(new_hashes, old_hashes), id_column)
    old_contents, new_contents = [row.content for row in old], [row.content for row in new]
    removed = [old[index] for index in sorted(_unmatched(old_contents, new_contents))]
    added = [new[index] for index in sorted(_unmatched(new_contents, old_contents))]

    changed, removed, added = _paired(removed, added, lambda row: row.id)
    # A table's new column gives every row an empty cell, and rows without an id would all look replaced.
    widened, removed, added = _paired(removed, added, lambda row: row.filled)
    changed += widened

    few_removed, few_added, few_changed = removed[:_SHOWN_OF_EACH], added[:_SHOWN_OF_EACH], changed[:_SHOWN_OF_EACH]
    old_rows = _rows_at(before, [row.position for row in few_removed + [pair[0] for pair in few_changed]])
    new_rows = _rows_at(after, [row.position for row in few_added + [pair[1] for pair in few_changed]])
    shown = [
        *(RowChange(change="added", row=_label(row), preview=_preview(new_rows[row.position])) for row in few_added),
        *(
            RowChange(change="removed", row=_label(row), preview=_preview(old_rows[row.position]))
            for row in few_removed
        ),
        *(
            RowChange(change="changed", row=_label(now), diff=_cells(old_rows[was.position], new_rows[now.position]))
            for was, now in few_changed
        ),
    ]
    unchanged = len(new_hashes) - len(added) - len(changed)
    return RowDiff(
        added=len(added),
        removed=len(removed),
        changed=len(changed),
        unchanged=unchanged,
        id_column=id_column,
        shown=shown,
    )


def _unmatched(these: list[int], those: list[int]) -> set[int]:
    """The positions in `these` that nothing in `those` accounts for."""
    available, positions = Counter(those), set()
    for position, value in enumerate(these):
        if available[value]:
            available[value] -= 1
        else:
            positions.add(position)
    return positions


def _objects(lines: Lines, positions: Collection[int]) -> Iterator[tuple[int, dict[str, Any]]]:
    remaining = len(positions)
    for position, line in enumerate(lines() if remaining else ()):
        if position in positions:
            if not isinstance(row := json.loads(line), dict):
                raise ValueError(f"row {position + 1} is not an object")
            yield position, row
            if not (remaining := remaining - 1):
                return


def _parsed(lines: Lines, positions: set[int], id_column: str | None) -> list[_Row]:
    rows = []
    for position, row in _objects(lines, positions):
        content, key = hash(canonical(row)), row.get(id_column or "")
        filled = {column: value for column, value in row.items() if value != ""}
        without_empty = content if len(filled) == len(row) else hash(canonical(filled))
        rows.append(_Row(position, content, without_empty, None if key in (None, "") else str(key)))
    return rows


def _rows_at(lines: Lines, positions: list[int]) -> dict[int, dict[str, Any]]:
    return dict(_objects(lines, positions))


def _paired(
    removed: list[_Row], added: list[_Row], key: Callable[[_Row], Hashable]
) -> tuple[list[tuple[_Row, _Row]], list[_Row], list[_Row]]:
    """The pairs of rows that alone have one key on each side, and what is left of each side."""
    old, new = _by_unique(key, removed), _by_unique(key, added)
    shared = old.keys() & new.keys()
    pairs = [(old[value], row) for value, row in new.items() if value in shared]
    return pairs, [row for row in removed if key(row) not in shared], [row for row in added if key(row) not in shared]


def _by_unique(key: Callable[[_Row], Hashable], rows: list[_Row]) -> dict[Hashable, _Row]:
    uses = Counter(map(key, rows))
    return {value: row for row in rows if (value := key(row)) is not None and uses[value] == 1}


def _label(row: _Row) -> str:
    return row.id[:_PREVIEW] if row.id is not None else f"#{row.position + 1}"


def _preview(row: dict[str, Any]) -> str:
    text = as_line(row)
    return text if len(text) <= _PREVIEW else text[:_PREVIEW] + "..."


def _cells(before: dict[str, Any], after: dict[str, Any]) -> list[FieldChange]:
    return diff_fields(before, after)[:10]
