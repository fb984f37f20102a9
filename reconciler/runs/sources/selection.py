"""Which rows `--where` and `--row` choose."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.lenient_json import as_text
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.rows.summary import id_candidates
from azeval.reconciler.runs.results.slices import NO_VALUE, values_of
from azeval.schemas.errors import AzevalError

_RECORDED_LENGTH = 100  # it shares one metadata value with other pins


@dataclass(frozen=True)
class Selection:
    """A row must have one of the values of each column, and one of the ids if there are any."""

    where: Mapping[str, Sequence[str]]
    ids: Sequence[str] = ()

    @property
    def text(self) -> str:
        """The same for the same selection, in whatever order it was given."""
        parts = [f"{column}={'|'.join(sorted(set(values)))}" for column, values in sorted(self.where.items())]
        if self.ids:
            parts.append(f"rows {', '.join(sorted(set(self.ids)))}")
        whole = shown = ", ".join(parts)
        while len(json.dumps(shown)) > _RECORDED_LENGTH:
            shown = shown[: len(shown) * 2 // 3]
        return whole if shown == whole else f"{shown}... ({digest(whole)})"

    def pick(self, rows: Iterable[dict[str, Any]], id_column: str | None) -> Iterator[dict[str, Any]]:
        """Raises at the end if a value or an id is in no row: a typing mistake must not shrink the run unseen."""
        id_columns = id_candidates(id_column)
        values: dict[str, set[str]] = {column: set() for column in self.where}
        columns: set[str] = set()
        ids, picked = set(), 0
        for number, row in enumerate(rows, 1):
            columns.update(row)
            ids.add(key := next(filter(None, (as_text(row.get(name)) for name in id_columns)), str(number)))
            cells = {column: set(values_of(row, column)) for column in self.where}
            for column, held in cells.items():
                values[column] |= held
                if held != {NO_VALUE}:  # it may be a dotted name
                    columns.add(column)
            if (not self.ids or key in self.ids) and all(cells[name] & set(self.where[name]) for name in cells):
                picked += 1
                yield row
        for column, wanted in self.where.items():
            _check(f"No row has a column `{column}`.", column, columns)
            for value in wanted:
                _check(f"No row has `{value}` in `{column}`.", value, values[column] - {""})
        for key in self.ids:
            _check(f"No row has the id `{key}`.", key, ids)
        if not picked:
            raise AzevalError(f"No row matches all of {self.text}.", "Ask for less.", code="no_rows")


def _check(message: str, wanted: str, present: set[str]) -> None:
    if wanted not in present:
        choices = sorted(present, key=lambda value: (len(value) if value.isdigit() else 0, value))
        raise AzevalError(message, did_you_mean(wanted, present, f"Use {listed(choices, 'or')}."), code="no_rows")
