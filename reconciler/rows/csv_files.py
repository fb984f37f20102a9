"""Rows from a spreadsheet saved as CSV or TSV. Every cell stays text."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.text import open_text, row_too_long
from azeval.reconciler.core.wording import count, listed

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_HEADER_FIX = "The first line must name every column: delete any title above it, and name or delete the column."
_FORMULA_STARTS = ("=", "+", "-", "@")
_SHORT_FIX = 'Add a separator for each empty cell, and put "quotes" around cells with a line break.'


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str
    spaced: bool  # whether a space follows each delimiter
    lines_before_header: int

    def reader(self, lines: Iterable[str]) -> Any:
        csv.field_size_limit(limits.ROW_CHARACTERS)
        return csv.reader(lines, delimiter=self.delimiter, strict=True, skipinitialspace=self.spaced)


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would run it."""
    return cell.lstrip().startswith(_FORMULA_STARTS)


def check_names_differ(names: Iterable[str], location: Location) -> None:
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise FileError(location, f"The column {listed(repeated)} is named twice.", "Rename one.")


def table_rows(path: Path, on_error: Callable[[FileError], None]) -> Iterator[tuple[int, Any, None]]:
    with open_text(path) as file:
        records = _records(path, file)
        header_line, header = next(records, (1, []))
        names = [name.strip() for name in header]
        check_names_differ(names, Location(path, header_line))
        needed = max((index + 1 for index, name in enumerate(names) if name), default=0)
        all_named = all(names)
        for line, cells in records:
            if not all_named or len(cells) != needed:
                unnamed = [i for i, cell in enumerate(cells) if cell.strip() and not (i < len(names) and names[i])]
                if unnamed and (unnamed[0] < len(names) or needed == 1):
                    message = f"Column {unnamed[0] + 1} has no name on line {header_line}, but line {line} fills it."
                    fix = f"{_HEADER_FIX} Quote cells that hold the separator."
                    raise FileError(Location(path, header_line), message, fix)
                if unnamed or len(cells) < needed:
                    message = f"This row has {count(len(cells), 'cell')}, and the header has {needed}."
                    fix = 'Put "quotes" around cells with a separator.' if unnamed else _SHORT_FIX
                    on_error(FileError(Location(path, line), message, fix))
                    continue
            if [cell.strip() for cell in cells] == names:
                on_error(FileError(Location(path, line), "The header is repeated here.", "Delete this line."))
            else:
                yield line, {name: cell for name, cell in zip(names, cells, strict=False) if name}, None


def _records(path: Path, file: IO[str]) -> Iterator[tuple[int, list[str]]]:
    """The records that are not blank, each with the line on which it starts."""
    lines = _bounded_lines(path, file)
    dialect, header = _find_header(path, lines)
    reader = dialect.reader(chain([header], lines))
    start = dialect.lines_before_header + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield start, cells
            start = dialect.lines_before_header + reader.line_num + 1
    except csv.Error as error:
        fix = 'Close the quote, and write a quote inside a cell as "". Saving from a spreadsheet does both.'
        raise FileError(Location(path, start), f"This row cannot be read: {error}.", fix) from error


def dialect_of(path: Path) -> CsvDialect:
    with open_text(path) as file:
        return _find_header(path, _bounded_lines(path, file))[0]


def _find_header(path: Path, lines: Iterator[str]) -> tuple[CsvDialect, str]:
    skipped = 0
    while (header := next(lines, "")) and not header.strip(' \n",;\t|'):
        skipped += 1
    if declared := re.fullmatch(r'"?sep=(.)"?\n', header):  # Excel's own marker
        delimiter, header, skipped = declared[1], next(lines, ""), skipped + 1
    else:
        delimiter = _delimiter(header, Location(path, skipped + 1))
    spaced = f"{delimiter} " in header and not re.search(rf"{re.escape(delimiter)}\S", header)
    return CsvDialect(delimiter, spaced, skipped), header


def _bounded_lines(path: Path, file: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(limits.ROW_CHARACTERS + 1), ""), 1):
        if "\x00" in line:
            raise FileError(
                Location(path, number), "The file holds NUL characters, as UTF-16 does.", 'Save it as "CSV UTF-8".'
            )
        if len(line) > limits.ROW_CHARACTERS:
            raise row_too_long(Location(path, number))
        yield line


def _delimiter(header: str, location: Location) -> str:
    """Excel separates with semicolons in much of the world, and still calls the file .csv."""
    usual = "\t" if location.file.suffix.lower() == ".tsv" else ","
    used = [mark for mark in DELIMITERS if mark in re.sub(r'"[^"]*"', "", header)]
    if len(used) > 1 and not (usual == "\t" and usual in used):
        marks = " and ".join(DELIMITERS[mark] for mark in used)
        raise FileError(
            location, f"The header has both {marks}, so either could separate the columns.", "Quote the names."
        )
    return used[0] if len(used) == 1 else usual
