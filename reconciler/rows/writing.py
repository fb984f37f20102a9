"""The new text of a file of rows, in the file's own format. Rows that stay keep their text, so the diff is small.

Nothing is written here, so that a caller can change several files or none. The text is read back before it is returned.
"""

import json
import re
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.fingerprints import canonical
from azeval.reconciler.core.locations import KeyPath
from azeval.reconciler.rows.columns import WRAPPER, headers_for, keys_to
from azeval.reconciler.rows.layouts import CannotWrite, Layout, TableLayout, layout_of, was_added
from azeval.reconciler.rows.reading import SEED_COLUMN, SEED_SETTINGS, TURNS, is_table, raise_error, rows_as_written
from azeval.reconciler.rows.summary import RowFile, scan_rows
from azeval.schemas.errors import AzevalError

Data = dict[str, Any]

_TABLE_HOLDS = "A table holds only text with no carriage return, or lists, in the same columns on every row."
_RUNS_IN_A_SPREADSHEET = re.compile(r"\s*(=|[+\-@][^\n]*?(\w\(|\|.*!))")  # a formula, a function or a link to a program
_READS_DIFFERENTLY = "The result would not read back as the same rows."


def replace_rows(file: RowFile, published: RowFile) -> str:
    """The text of `file` with exactly the rows of `published`."""
    fix = "Save them as JSONL with `azeval dataset download`, and name that file in the config."
    if file.settings.model_dump(exclude_defaults=True):
        fix += " Then remove the dataset's settings from azeval.yaml."
    with _refusing(f"The published rows do not fit {file.path.name}.", fix, "cannot_pull"):
        layout = layout_of(file.path, file.settings)
        rows = list(map(_FileForm(file, layout).of, published.rows()))
        if isinstance(layout, TableLayout):
            _refuse_new_formulas(rows, layout)
            layout.set_columns(_columns_of(rows))
        unused: dict[str, deque[int]] = defaultdict(deque)
        for index, row in enumerate(layout.rows):
            unused[canonical(row)].append(index)
        texts = []
        for row in rows:
            same = unused.get(canonical(row))
            texts.append(layout.texts[same.popleft()] if same else layout.render(row))
        layout.check_removal(sorted(index for indexes in unused.values() for index in indexes))
        text = layout.joined(texts)
        with _read_back(file, text) as result:
            if result.summary.fingerprint != published.summary.fingerprint:
                raise CannotWrite(_TABLE_HOLDS if is_table(file.path) else _READS_DIFFERENTLY)
        return text


def append_rows(file: RowFile, rows: Sequence[Data]) -> str:
    """The text of `file` with `rows` at its end. They use the dataset's column names, as `file.rows()` does."""
    fix = "Add them by hand, or keep the dataset as JSONL: `azeval dataset download` saves it so."
    with _refusing(f"Rows cannot be added to {file.path.name}.", fix, "cannot_write"):
        layout = layout_of(file.path, file.settings)
        form = _FileForm(file, layout)
        added = [form.of(_in_case_of(row, file.summary.ordered_columns)) for row in rows]
        if isinstance(layout, TableLayout):
            columns = _columns_of([*layout.rows[:1], *added])
            layout.set_columns(columns)
            added = [{column: _as_cell(row.get(column)) for column in columns} for row in added]
            _refuse_new_formulas(added, layout)
        text = layout.joined([*layout.texts, *map(layout.render, added)])
        with _read_back(file, text) as result:
            written = [data for _, data, _ in rows_as_written(result.path, raise_error, file.settings)]
            kept = (before.items() <= after.items() for before, after in zip(file.rows(), result.rows(), strict=False))
            if written != [*layout.rows, *added] or (is_table(file.path) and not all(kept)):
                raise CannotWrite(_READS_DIFFERENTLY)
        return text


def why_unwritable(row: Data, path: Path) -> str | None:
    """What keeps this one row out of such a file, if anything."""
    if len(json.dumps(row, ensure_ascii=False)) > limits.ROW_CHARACTERS:
        return f"it is longer than {limits.ROW_CHARACTERS // limits.MIB} MiB"
    if is_table(path) and any(re.search(r"[\x00\ud800-\udfff]", each) for each in row.values() if type(each) is str):
        return "it holds a NUL or half of a character, which a CSV file cannot"
    return None


def _refuse_new_formulas(rows: Iterable[Data], layout: TableLayout) -> None:
    """Only the cells of a row that `dataset add` wrote can be escaped and still read back unchanged."""
    present = {cell for row in layout.rows for cell in (*row, *row.values())}
    for row in rows:
        for cell in row if was_added(row) else (*row, *row.values()):
            if isinstance(cell, str) and cell not in present and _RUNS_IN_A_SPREADSHEET.match(cell):
                raise CannotWrite(f"A spreadsheet would run the cell `{cell[:40]}` as a formula.")


class _FileForm:
    """The reverse of what reading does to a row."""

    def __init__(self, file: RowFile, layout: Layout) -> None:
        self._file, self._layout = file, layout
        self._beside_wrapper = set(_columns_of(layout.rows)) - {WRAPPER}
        written = [row | row[WRAPPER] for row in layout.rows] if file.settings.unwrap else layout.rows
        columns = file.settings.columns
        headers = headers_for(columns, _columns_of(written), file.path)
        self._places: dict[str, KeyPath] = {}  # of each renamed column
        for column, name in columns.items():
            ways = (keys for row in written if (keys := keys_to(row, headers.get(column, name))))
            self._places[column] = keys = next(ways, (name,))
            if column == "messages" and any(keys_to(row, ".".join([*map(str, keys), column])) for row in written):
                self._places[column] = (*keys, column)
        # For each column that is not read as text, the cell from which each value came.
        self._cells: dict[str, dict[str, str]] = defaultdict(dict)
        self._bracketed: set[str] = set()  # the columns that hold each text as a list of one
        if isinstance(layout, TableLayout):
            for cells, row in zip(layout.rows, file.rows(), strict=True):
                for column, value in row.items():
                    if (cell := cells.get(headers.get(column, column), value)) != value:
                        self._cells[column][canonical(value)] = cell
                        if isinstance(value, str):
                            self._bracketed.add(column)

    def of(self, row: Data) -> Data:
        if isinstance(self._layout, TableLayout):
            row = {column: self._cell(column, value) for column, value in self._with_turns(row, self._layout).items()}
        written: Data = {}
        for column, value in row.items():
            _put(written, self._places.get(column, (column,)), value)
        if not self._file.settings.unwrap:
            return written
        beside = {key: written.pop(key) for key in list(written) if key in self._beside_wrapper}
        return {WRAPPER: written, **beside}

    def _cell(self, column: str, value: Any) -> Any:
        if column in self._cells and (cell := self._cells[column].get(canonical(value))):
            return cell
        if column in self._bracketed and isinstance(value, str) and value:
            return repr([value])
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value

    def _with_turns(self, row: Data, layout: TableLayout) -> Data:
        """A table of scenarios has the number of turns in a column of its own."""
        if SEED_COLUMN not in row or TURNS in row:
            return row
        if isinstance(simulation := row.get(SEED_SETTINGS), dict) and simulation.keys() == {TURNS}:
            return {key: value for key, value in row.items() if key != SEED_SETTINGS} | {TURNS: str(simulation[TURNS])}
        return {**row, TURNS: ""} if self._places.get(TURNS, (TURNS,))[0] in layout.headers else row


def _put(holder: Data, keys: KeyPath, value: Any) -> None:
    """Objects that meet are merged: what is left of `inputs`, and what `columns` took out of it."""
    for key in reversed(keys[1:]):
        value = {key: value}
    if not all(isinstance(key, str) for key in keys):
        raise CannotWrite("A name under `columns` in azeval.yaml reaches into a list.")
    if (key := str(keys[0])) not in holder:
        holder[key] = value
    elif isinstance(holder[key], dict) and isinstance(value, dict):
        holder[key] = dict(holder[key])
        for inner, item in value.items():
            _put(holder[key], (inner,), item)
    else:
        raise CannotWrite("Under `columns` in azeval.yaml, two of their columns would have one header.")


def _in_case_of(row: Data, columns: list[str]) -> Data:
    """A file's `Query` serves as `query`, so a new `query` must not become a second column."""
    by_folded = {column.lower(): column for column in columns if column not in row}
    return {key if key in columns else by_folded.pop(key.lower(), key): value for key, value in row.items()}


def _columns_of(rows: Iterable[Data]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def _as_cell(value: Any) -> str:
    if isinstance(value, dict):
        raise CannotWrite("A cell holds text or a list, and these rows have an object.")
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\r", "\n")
    return "" if value is None else json.dumps(value)


@contextmanager
def _read_back(file: RowFile, text: str) -> Iterator[RowFile]:
    with tempfile.TemporaryDirectory(prefix="azeval-") as folder:
        path = Path(folder) / file.path.name
        path.write_bytes(text.encode(errors="backslashreplace"))
        yield scan_rows(path, cached=False, settings=file.settings)


@contextmanager
def _refusing(message: str, fix: str, code: str) -> Iterator[None]:
    try:
        yield
    except (CannotWrite, FileError) as error:
        own_fix = error.fix if isinstance(error, CannotWrite) else None
        raise AzevalError(f"{message} {error} Nothing was changed.", own_fix or fix, code=code) from error
