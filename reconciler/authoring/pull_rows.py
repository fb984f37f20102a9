"""Remote rows, in the format of the file that they replace."""

from pathlib import Path

from reconciler.core.files import write_atomically
from reconciler.rows import writing
from reconciler.rows.reading import is_table as is_table
from reconciler.rows.summary import RowFile, scan_rows


def stage_rows(rows: RowFile, like: Path, staged: Path) -> None:
    write_atomically(staged, writing.replace_rows(scan_rows(like), rows))


def has_formulas(rows: RowFile) -> bool:
    return writing.has_formulas(rows.rows())
