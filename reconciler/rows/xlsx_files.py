"""The cells of one sheet of an Excel workbook. Every cell is the text that it shows.

openpyxl finds the workbook's parts. The cells are read here, because its streaming mode hides merged ranges and
formulas that were never calculated, and its other mode builds an object for every cell of a merged range.
"""

import re
import warnings
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError
from zipfile import BadZipFile

from defusedxml.ElementTree import iterparse
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter, range_boundaries
from openpyxl.utils.datetime import from_ISO8601, to_excel
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS, SHEET_MAIN_NS

from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.text import row_too_long
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.rows.columns import SettingError, SeveralSheets, count_known
from azeval.reconciler.rows.number_formats import BUILT_IN, shown
from azeval.reconciler.rows.tables import HEADER_WITHIN, Record, Table, is_total_label

_NS = f"{{{SHEET_MAIN_NS}}}"
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
# What zipfile, and then the XML parser and openpyxl, raise for a damaged or encrypted file.
_BAD_ARCHIVE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_DAMAGE = (*_BAD_ARCHIVE, ParseError, LookupError, TypeError, ValueError, AttributeError, UnboundLocalError)

Cells = dict[int, str]  # the cells of a row that are not empty, by column number


class _CellError(Exception):
    """Its arguments are what is wrong with the cell, and the fix."""


class _Merge(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def sheet_table(path: Path, sheet: str | None, wanted: Collection[str], on_error: Callable[[FileError], None]) -> Table:
    """A row's line is its number in the sheet."""
    try:
        with path.open("rb") as file:
            workbook = _Workbook(path, ExcelReader(file, read_only=True, keep_links=False))
            chosen, other_sheets = workbook.choose(sheet, wanted)
            grid, merges = workbook.read(chosen, on_error)
    except _DAMAGE as error:
        fix = 'Open it, remove any password or sensitivity label, and save it as "Excel Workbook (.xlsx)".'
        raise FileError(Location(path), "The file cannot be read as an .xlsx workbook.", fix) from error
    used = {column for cells in grid.values() for column in cells}
    if len(grid) * len(used) > limits.WORKBOOK_CELLS:
        raise _too_large(path, f"has more than {limits.WORKBOOK_CELLS:,} cells")
    columns = sorted(used | {column - 1 for column in used if column > 1})  # one empty column stands for a gap
    lines = sorted(grid)

    def records() -> Iterator[Record]:
        return ((line, [grid[line].get(column, "") for column in columns]) for line in lines)

    numbers = [column - 1 for column in columns]
    table = Table(path, records, wanted, columns=numbers, bands=_bands(grid, merges, lines))
    table.other_sheets = other_sheets
    named = {column: name for column, name in zip(columns, table.names, strict=True) if name}
    lines_of_table = [line for line in lines if line >= table.header_line]
    if lines_of_table:
        _fill_merged_cells(path, grid, merges, lines_of_table, list(named))
    total, header_size = 0, sum(map(len, named.values()))
    for line in lines_of_table:
        if (size := header_size + sum(map(len, grid[line].values()))) > limits.ROW_CHARACTERS:
            raise row_too_long(Location(path, line))
        if (total := total + size) > limits.WHOLE_FILE_BYTES:  # repeated text is stored only once
            raise _too_large(path, f"holds more than {limits.WHOLE_FILE_BYTES // limits.MIB} MiB of text")
    return table


def _too_large(path: Path, how: str) -> FileError:
    return FileError(Location(path), f"The workbook {how}.", 'Save the sheet as "CSV UTF-8", which is streamed.')


def _bands(grid: dict[int, Cells], merges: list[_Merge], lines: list[int]) -> set[int]:
    """The first lines that have a cell merged across several cells of the next line."""
    below = {line: sorted(grid[after]) for line, after in pairwise(lines[:HEADER_WITHIN])}
    return {
        top
        for left, top, right, _ in merges
        if top in below and bisect_right(below[top], right) - bisect_left(below[top], left) > 1
    }


def _fill_merged_cells(
    path: Path, grid: dict[int, Cells], merges: list[_Merge], lines: list[int], columns: list[int]
) -> None:
    """A cell that is merged down a column belongs to each of its rows. `lines` starts with the header's."""
    budget = len(lines) * len(columns)
    for left, top, right, bottom in merges:
        text = grid.get(top, {}).get(left, "")
        is_beside = bisect_left(columns, left) == bisect_right(columns, right)
        if (
            not text
            or is_beside
            or bottom < lines[0]
            or top < bottom == lines[0]
            or (top == bottom and is_total_label(text))
        ):
            continue
        below = lines[bisect_right(lines, top) : bisect_right(lines, bottom)]
        across = bisect_right(columns, right) - bisect_right(columns, left)
        budget -= len(below)  # only ranges that overlap can use it up
        if across or (below and top <= lines[0]) or budget < 0:
            cells = f"{get_column_letter(left)}{top}:{get_column_letter(right)}{bottom}"
            fix = "Unmerge them, or delete the row if it is a heading."
            raise FileError(Location(path, top), f"The merged cells {cells} do not belong to one column.", fix)
        for line in below:
            grid[line][left] = text


class _Workbook:
    def __init__(self, path: Path, reader: ExcelReader) -> None:
        self._path, self._archive = path, reader.archive
        unpacked = sum(part.file_size for part in self._archive.infolist())  # zipfile reads no more than this
        if unpacked > limits.WHOLE_FILE_BYTES:
            raise _too_large(path, f"unpacks to more than {limits.WHOLE_FILE_BYTES // limits.MIB} MiB")
        if unpacked > max(limits.MIB, limits.WORKBOOK_GROWTH * path.stat().st_size):
            raise _too_large(path, f"unpacks to more than {limits.WORKBOOK_GROWTH} times its size")
        with warnings.catch_warnings(action="ignore"):
            reader.read_manifest()
            reader.read_workbook()
            found = [(sheet, link) for sheet, link in reader.parser.find_sheets() if link.Type.endswith("/worksheet")]
        if not found:
            raise ValueError("no worksheet")
        self._parts: dict[str, str] = {sheet.name: link.target for sheet, link in found}
        self._visible: list[str] = [sheet.name for sheet, _ in found if sheet.state in (None, "visible")]
        self._epoch = reader.wb.epoch
        # Programs that cannot calculate store 0 as each formula's value, and ask Excel to calculate on opening.
        calculation = self._elements(reader.parser.workbook_part_name, "calcPr")
        self._uncalculated = any(each.get("fullCalcOnLoad") in ("1", "true") for each in calculation)
        strings = reader.package.find(SHARED_STRINGS)  # type: ignore[no-untyped-call]
        self._strings = [_rich_text(each) for each in self._elements(strings.PartName[1:], "si")] if strings else []
        self._formats = self._number_formats() if ARC_STYLE in self._archive.namelist() else []

    def choose(self, name: str | None, wanted: Collection[str]) -> tuple[str, list[str]]:
        """The named sheet, or else the only visible one that could hold rows, and the others that are not empty."""
        if name is not None:
            if name not in self._parts:
                fix = did_you_mean(name, self._parts, f"It has {listed(self._parts)}.")
                raise SettingError(self._path, ("sheet",), f"{self._path.name} has no sheet `{name}`.", fix)
            return name, []
        names = self._visible or list(self._parts)
        filled = [name for name in names if len(names) == 1 or any(map(len, self._elements(self._parts[name], "c")))]
        if len(filled) < 2:
            return (filled or names)[0], []
        heads = {name: list(self.read(name, lambda _: None, HEADER_WITHIN)[0].values()) for name in filled}
        known = [name for name in filled if any(count_known(cells.values(), wanted) for cells in heads[name])]
        tables = [name for name in filled if sum(len(cells) > 1 for cells in heads[name]) > 1]
        if len(known) != 1 or not set(tables) <= set(known):
            raise SeveralSheets(self._path, list(dict.fromkeys([*known, *filled])))
        return known[0], [name for name in filled if name not in known]

    def read(
        self, name: str, on_error: Callable[[FileError], None], most_rows: int | None = None
    ) -> tuple[dict[int, Cells], list[_Merge]]:
        """The rows that are not blank, by number, and the merged ranges."""
        grid: dict[int, Cells] = {}
        merges, line = [], 0
        for element in self._elements(self._parts[name], "row", "mergeCell"):
            if len(grid) == most_rows:
                break
            if element.tag == f"{_NS}mergeCell":
                merges.append(_Merge(*(edge or 0 for edge in range_boundaries(element.attrib["ref"]))))
                continue
            line, column, cells = int(element.get("r", line + 1)), 0, {}
            for cell in element.iterfind(f"{_NS}c"):
                column = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                try:
                    text = self._text(cell)
                except _CellError as error:
                    problem, fix = error.args
                    on_error(FileError(Location(self._path, line), f"{get_column_letter(column)}{line} {problem}", fix))
                    text = "?"  # keeps the row's shape, so that one error does not cause others
                if text:
                    get_column_letter(column)  # raises for a column that no sheet can have
                    cells[column] = text
            if any(text.strip() for text in cells.values()):
                grid[line] = cells
        return grid, merges

    def _text(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext(f"{_NS}v")
        if cell.find(f"{_NS}f") is not None:
            missing = value is None or (value == "" and kind != "str")
            if missing or (value == "0" and self._uncalculated):
                fix = "Open the file in a spreadsheet program, recalculate it and save it."
                raise _CellError("has a formula that was never calculated.", fix)
        if kind == "inlineStr":
            return "".join(map(_rich_text, cell.iterfind(f"{_NS}is")))
        if not value:
            return ""
        match kind:
            case "s":
                return self._strings[int(value)]
            case "str":
                return _unescaped(value)
            case "b":
                return "TRUE" if value in ("1", "true") else "FALSE"
            case "e":
                raise _CellError(f"shows the error {value[:20]}.", "Correct the cell, or clear it.")
            case "d":
                value = to_excel(from_ISO8601(value), self._epoch)  # type: ignore[no-untyped-call]
        code = self._formats[int(cell.get("s", 0))] if self._formats else "General"
        try:
            return shown(float(value), code, self._epoch)
        except (ValueError, ArithmeticError) as error:
            fix = "Give the cell a plain number or date format, or type it as text."
            raise _CellError(f"has a number that azeval cannot show in the format `{code[:60]}`.", fix) from error

    def _number_formats(self) -> list[str]:
        """The format code of each cell style."""
        codes, styles = dict(BUILT_IN), []
        for group in self._elements(ARC_STYLE, "numFmts", "cellXfs"):
            if group.tag == f"{_NS}numFmts":
                codes |= {int(each.attrib["numFmtId"]): each.attrib["formatCode"] for each in group}
            else:
                styles = [int(each.get("numFmtId", 0)) for each in group]
        return [codes.get(number, f"[regional format {number}]") for number in styles]

    def _elements(self, part: str, *names: str) -> Iterator[Element]:
        """Each is emptied once it has been used, so that a large part is never in memory as XML."""
        tags = {_NS + name for name in names}
        with self._archive.open(part) as source:
            for _, element in iterparse(source):
                if element.tag in tags:
                    yield element
                    element.clear()


def _rich_text(element: Element) -> str:
    """Its text, without the phonetic guides that Japanese text carries."""
    runs = (*element.iterfind(f"{_NS}t"), *element.iterfind(f"{_NS}r/{_NS}t"))
    return _unescaped("".join(run.text or "" for run in runs))


def _unescaped(text: str) -> str:
    """Line breaks become those of a CSV file as it is read."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text).replace("\r\n", "\n").replace("\r", "\n")
