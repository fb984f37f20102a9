"""The new text of a file of rows, in the file's own format. Rows that stay keep their text, so the diff is small.

Nothing is written here, so that a caller can change several files or none. The text is read back before it is returned.
"""

import json
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.fingerprints import canonical
from azeval.reconciler.rows.columns import WRAPPER, with_headers
from azeval.reconciler.rows.csv_files import is_formula
from azeval.reconciler.rows.layouts import CannotWrite, Layout, TableLayout, layout_of
from azeval.reconciler.rows.reading import SEED_COLUMN, SEED_SETTINGS, TURNS, is_table, raise_error, rows_as_written
from azeval.reconciler.rows.summary import RowFile, scan_rows
from azeval.schemas.errors import AzevalError

Data = dict[str, Any]

FORMULA_WARNING = "Some cells start with =, +, - or @. Import the file as text, or a spreadsheet will run them."
_TABLE_HOLDS = "A table holds only text with no carriage return, in the same columns on every row."
_READS_DIFFERENTLY = "The result would not read back as the same rows."


def replace_rows(file: RowFile, published: RowFile) -> str:
    """The text of `file` with exactly the rows of `published`."""
    fix = "Save them as JSONL with `azeval dataset download`, and name that file in the config."
    if file.settings.model_dump(exclude_defaults=True):
        fix += " Then remove the dataset's settings from azeval.yaml."
    with _refusing(f"The published rows do not fit {file.path.name}.", fix, "cannot_pull"):
        layout = layout_of(file.path)
        rows = list(map(_to_file_form(file, layout), published.rows()))
        if isinstance(layout, TableLayout):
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
        layout = layout_of(file.path)
        to_file_form = _to_file_form(file, layout)
        added = [to_file_form(_in_case_of(row, file.summary.ordered_columns)) for row in rows]
        if isinstance(layout, TableLayout):
            columns = _columns_of([*layout.rows[:1], *added])
            layout.set_columns(columns)
            added = [{column: _as_cell(row.get(column)) for column in columns} for row in added]
        text = layout.joined([*layout.texts, *map(layout.render, added)])
        with _read_back(file, text) as result:
            if [data for _, data, _ in rows_as_written(result.path, raise_error)] != [*layout.rows, *added]:
                raise CannotWrite(_READS_DIFFERENTLY)
        return text


def has_formulas(rows: Iterable[Data]) -> bool:
    """Escaping such a cell would change the dataset, so the most that can be done is to warn."""
    return any(is_formula(str(cell)) for row in rows for cell in (*row, *row.values()))


def _to_file_form(file: RowFile, layout: Layout) -> Callable[[Data], Data]:
    """The reverse of what reading does to a row."""
    beside_wrapper = set(_columns_of(layout.rows)) - {WRAPPER}

    def convert(row: Data) -> Data:
        simulation = row.get(SEED_SETTINGS)
        if isinstance(layout, TableLayout) and SEED_COLUMN in row and TURNS not in row:
            if isinstance(simulation, dict) and simulation.keys() == {TURNS}:
                row = {key: value for key, value in row.items() if key != SEED_SETTINGS}
                row[TURNS] = str(simulation[TURNS])
            elif file.settings.columns.get(TURNS, TURNS) in layout.headers:
                row = {**row, TURNS: ""}
        written = with_headers(row, file.settings)
        if len(written) < len(row):
            raise CannotWrite("Under `columns` in azeval.yaml, two of their columns would have one header.")
        if not file.settings.unwrap:
            return written
        beside = {key: written.pop(key) for key in list(written) if key in beside_wrapper}
        return {WRAPPER: written, **beside}

    return convert


def _in_case_of(row: Data, columns: list[str]) -> Data:
    """A file's `Query` serves as `query`, so a new `query` must not become a second column."""
    by_folded = {column.lower(): column for column in columns if column not in row}
    return {key if key in columns else by_folded.pop(key.lower(), key): value for key, value in row.items()}


def _columns_of(rows: Iterable[Data]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def _as_cell(value: Any) -> str:
    if isinstance(value, dict | list):
        raise CannotWrite("A cell holds only text, and these rows have a list or an object.")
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
