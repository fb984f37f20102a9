"""The cells of a spreadsheet saved as CSV or TSV."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.text import open_text, row_too_long
from azeval.reconciler.rows.columns import count_known
from azeval.reconciler.rows.tables import HEADER_WITHIN, Record, Table

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str
    spaced: bool  # whether a space follows each delimiter
    skipped_lines: int  # blank ones at the start, and Excel's `sep=`

    def reader(self, lines: Iterable[str]) -> Any:
        csv.field_size_limit(limits.ROW_CHARACTERS)
        return csv.reader(lines, delimiter=self.delimiter, strict=True, skipinitialspace=self.spaced)


def csv_table(path: Path, wanted: Collection[str]) -> Table:
    dialect = dialect_of(path, wanted)
    return Table(path, lambda: _records(path, dialect), wanted)


def dialect_of(path: Path, wanted: Collection[str]) -> CsvDialect:
    lines = dropwhile(lambda each: not each[1].strip(' \n",;\t|'), enumerate(_lines(path), 1))
    head = list(islice(lines, HEADER_WITHIN)) or [(1, "")]
    skipped = head[0][0] - 1
    if declared := re.fullmatch(r'"?sep=(.)"?\n', head[0][1]):  # Excel's own marker
        head, skipped = head[1:] or [(1, "")], skipped + 1
    number, header = _telling_line(head, wanted)
    delimiter = declared[1] if declared else _delimiter(header, Location(path, number))
    spaced = f"{delimiter} " in header and not re.search(rf"{re.escape(delimiter)}\S", header)
    return CsvDialect(delimiter, spaced, skipped)


def _telling_line(head: list[tuple[int, str]], wanted: Collection[str]) -> tuple[int, str]:
    """The line that shows the separator: the first, unless it is a title above known column names."""
    known = [count_known(re.split(r"[,;\t|]", text), wanted) for _, text in head]
    return head[known.index(max(known))] if known[0] == 0 and max(known) > 1 else head[0]


def _delimiter(header: str, location: Location) -> str:
    """Excel separates with semicolons in much of the world, and still calls the file .csv."""
    usual = "\t" if location.file.suffix.lower() == ".tsv" else ","
    used = [mark for mark in DELIMITERS if mark in re.sub(r'"[^"]*"', "", header)]
    padding = re.search(r"([,;\t|])\1$", header)  # after a title, which may itself hold another
    if len(used) > 1 and padding:
        return padding[1]
    if len(used) > 1 and not (usual == "\t" and usual in used):
        marks = " and ".join(DELIMITERS[mark] for mark in used)
        raise FileError(
            location, f"The header has both {marks}, so either could separate the columns.", "Quote the names."
        )
    return used[0] if len(used) == 1 else usual


def _records(path: Path, dialect: CsvDialect) -> Iterator[Record]:
    reader = dialect.reader(islice(_lines(path), dialect.skipped_lines, None))
    start = dialect.skipped_lines + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield start, cells
            start = dialect.skipped_lines + reader.line_num + 1
    except csv.Error as error:
        fix = 'Close the quote, and write a quote inside a cell as "". Saving from a spreadsheet does both.'
        raise FileError(Location(path, start), f"This row cannot be read: {error}.", fix) from error


def _lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(limits.ROW_CHARACTERS + 1), ""), 1):
            if "\x00" in line:
                message = "The file holds NUL characters, as UTF-16 does."
                raise FileError(Location(path, number), message, 'Save it as "CSV UTF-8".')
            if len(line) > limits.ROW_CHARACTERS:
                raise row_too_long(Location(path, number))
            yield line
