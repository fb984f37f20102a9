"""Remote rows, in the format of the file that they replace."""

import codecs
import csv
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from reconciler.core.diagnostics import FileError
from reconciler.core.files import atomic_writer
from reconciler.rows.csv_files import delimiter_of, is_formula
from reconciler.rows.reading import is_jsonl
from reconciler.rows.summary import RowFile, scan_rows
from schemas.errors import AzevalError

_TABLE_HOLDS = "only text with no carriage return, in the same columns on every row"


def stage_rows(rows: RowFile, like: Path, staged: Path) -> None:
    """Writes `staged` with the format, line ends and byte-order mark of `like`, and checks that it reads back."""
    with like.open("rb") as existing:
        start = existing.read(65536)
    ending = "\r\n" if b"\r\n" in start else "\n"
    with atomic_writer(staged) as file:
        file.write("\ufeff" if start.startswith(codecs.BOM_UTF8) else "")
        if is_table(like):
            _write_table(rows, file, delimiter_of(like), ending)
        else:
            file.writelines(line + ending for line in (rows.lines() if is_jsonl(like) else _array_lines(rows)))
    try:
        same = scan_rows(staged, cached=False).summary.fingerprint == rows.summary.fingerprint
    except FileError:
        same = False
    if not same:
        holds = _TABLE_HOLDS if is_table(like) else "only so many rows"
        message = f"The published rows do not fit {like.name}: a {like.suffix} file holds {holds}. Nothing was changed."
        fix = "Save them as JSONL with `azeval dataset download`, and name that file in the config."
        raise AzevalError(message, fix, code="cannot_pull")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def has_formulas(rows: RowFile) -> bool:
    """Escaping such a cell would change the dataset, so the most that can be done is to say so."""
    return any(is_formula(str(cell)) for row in rows.rows() for cell in (*row, *row.values()))


def _array_lines(rows: RowFile) -> Iterator[str]:
    yield "["
    for number, line in enumerate(rows.lines(), 1):
        yield f"  {line}" + ("," if number < rows.summary.count else "")
    yield "]"


def _write_table(rows: RowFile, file: IO[str], delimiter: str, ending: str) -> None:
    columns = list(dict.fromkeys(column for shape in rows.summary.shapes for column in shape.columns))
    writer = csv.DictWriter(file, columns, delimiter=delimiter, lineterminator=ending)
    writer.writeheader()
    writer.writerows(rows.rows())
