"""Finds the table among the cells of a CSV file or a sheet: its header, its rows, and what only stands around it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.strict_json import FENCE_FIX
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.rows.columns import ORIGIN_COLUMN, Row, count_known

Record = tuple[int, list[str]]  # a line, and its cells, of which at least one is filled

HEADER_WITHIN = 12  # records

_FORMULA = r"\s*[=+\-@]"
_NEEDS_ESCAPE = re.compile(f"'*{_FORMULA}")
_ESCAPED = re.compile(f"'+{_FORMULA}")
_TOTAL = re.compile(
    r"\s*((grand |sub-? ?|\S+ )?totals?|totale|totaal|sum|summe|gesamt|average|avg|mean|count|合計|合计|итого"
    r"|overall|accuracy|pass rate)( (rows|cases|questions|tests|passed|score))?\s*:?\s*",
    re.IGNORECASE,
)
_LONGEST_LABEL = 40
_NUMBER = re.compile(r"\s*[-+(]?[$€£¥]?\s?(\d[\d,.]*)\s?[%€]?\)?((/| / | of )\d+)?\s*")
_SHORT_FIX = 'Add a separator for each empty cell, and put "quotes" around cells with a line break.'


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would calculate it."""
    return bool(re.match(_FORMULA, cell))


def escaped(cell: str) -> str:
    """An apostrophe keeps it text in a spreadsheet. Reading removes it, but only from rows that `dataset add` wrote."""
    return f"'{cell}" if _NEEDS_ESCAPE.match(cell) else cell


def is_total_label(cell: str) -> bool:
    return len(cell) < _LONGEST_LABEL and bool(_TOTAL.fullmatch(cell))


def column_letter(number: int) -> str:
    """A for 0."""
    return (column_letter(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


class Table:
    """`records` starts a new pass each time that it is called. `wanted` has the headers that azeval.yaml names.

    A sheet also gives `columns`, the number of the column at each position, and `bands`, the lines that have a cell
    merged across the cells below it.
    """

    def __init__(
        self,
        path: Path,
        records: Callable[[], Iterator[Record]],
        wanted: Collection[str],
        *,
        columns: Sequence[int] = (),
        bands: Collection[int] = (),
    ) -> None:
        self._path, self._records, self._columns, self._wanted = path, records, columns, wanted
        head = list(islice(records(), 2 * HEADER_WITHIN)) or [(1, [])]
        self._skipped = _header_by_names(head, wanted) or _header_by_shape(head, wanted, bands)
        self.header_line = head[self._skipped][0]
        self.names = _names(head, self._skipped)  # empty where a column has none
        if repeated := [name for name, times in Counter(self.names).items() if name and times > 1]:
            message = f"The column {listed(repeated)} is named twice."
            raise FileError(Location(path, self.header_line), message, "Rename one.")
        self._named = _filled(self.names) or [0]
        self.title_lines = [line for line, _ in head[: self._skipped]]
        self.other_sheets: list[str] = []
        # These are known once the rows have been read.
        self.index: int | None = None  # the position of row numbers without a name, as pandas and R write them
        self.last_index = -1
        self.notes: list[tuple[int, int]] = []  # the line and position of each
        self.total_lines: list[int] = []

    def rows(self, on_error: Callable[[FileError], None]) -> Iterator[Row]:
        names, width = self.names, self._named[-1] + 1
        all_named = all(names)
        origin = next((name for name in names if name.lower() == ORIGIN_COLUMN), None)
        next_line = math.inf
        for line, cells in self._body():
            is_set_apart, next_line = line > next_line, line + self._lines_taken(cells)
            if not all_named or len(cells) > width:
                if not self._accept_unnamed_cells(line, cells):
                    on_error(self._wrong_width(line, cells, 'Put "quotes" around cells with a separator.'))
                    continue
                cells = [cell if name else "" for name, cell in zip(names, cells, strict=False)]
            if (first := next(filter(str.strip, cells), None)) is None:
                continue
            if self._may_be_total(first, cells) and self._is_total(line, cells):
                self.total_lines.append(line)
            elif not any(cells[cells.index(first) + 1 :]) and line >= self._footer_line:
                self._accept_footer(line, first, cells.index(first))
            elif len(cells) < width:
                on_error(self._wrong_width(line, cells, _SHORT_FIX))
            elif first.strip() == names[self._named[0]] and all(cells[i].strip() == names[i] for i in self._named):
                on_error(FileError(Location(self._path, line), "The header is repeated here.", "Delete this line."))
            elif is_set_apart and count_known(cells, self._wanted) > 1:
                fix = "Put each table in a file or a sheet of its own, or delete this line."
                on_error(FileError(Location(self._path, line), "This looks like the header of a second table.", fix))
            else:
                row = {name: cell for name, cell in zip(names, cells, strict=False) if name}
                if origin and row[origin]:
                    row = {name: cell[1:] if _ESCAPED.match(cell) else cell for name, cell in row.items()}
                yield line, row, None

    def left_out(self) -> list[str]:
        """In words, once the rows have been read."""
        parts = []
        if self.other_sheets:
            parts.append(f"the {'sheet' if len(self.other_sheets) == 1 else 'sheets'} {listed(self.other_sheets)}")
        if self.title_lines:
            parts.append(f"the title on {_lines(self.title_lines)}")
        if self.index is not None:
            parts.append(f"the row numbers in column {self._letter(self.index)}")
        if self.notes:
            cells = _some([self._cell_name(line, position) for line, position in self.notes])
            parts.append(f"the {'note' if len(self.notes) == 1 else 'notes'} in {cells}")
        if self.total_lines:
            parts.append(f"the totals on {_lines(self.total_lines)}")
        return parts

    def _body(self) -> Iterator[Record]:
        return islice(self._records(), self._skipped + 1, None)

    def _accept_unnamed_cells(self, line: int, cells: list[str]) -> bool:
        """Records row numbers, and notes that an empty column sets apart. False if the row runs past the header."""
        first, last = self._named[0], self._named[-1]
        for position in _filled(cells):
            if position >= len(self.names) and len(self._named) > 1:
                return False
            if position < len(self.names) and self.names[position]:
                continue
            if position == first - 1 and re.fullmatch(r"\s*[0-9]{1,15}\s*", cells[position]):
                self.index, self.last_index = position, max(self.last_index, int(cells[position]))
            elif not first - 1 <= position <= last + 1 and len(cells) <= len(self.names):
                self.notes.append((line, position))
            else:
                message = f"Column {self._letter(position)} has no name on line {self.header_line}, "
                fix = "Name or delete the column. If that line is a title and not the header, delete it."
                fix += "" if self._columns else " Quote cells that hold the separator."
                raise FileError(Location(self._path, self.header_line), f"{message}but line {line} fills it.", fix)
        return True

    def _accept_footer(self, line: int, text: str, position: int) -> None:
        """Away from a total, it could as well be a new question that has no answer yet."""
        if is_total_label(text.partition(":")[0]):
            self.total_lines.append(line)
        elif self.total_lines:
            self.notes.append((line, position))
        else:
            fix = "Delete it if it is a note. If not, delete the empty row above it."
            raise FileError(Location(self._path, line), "This could be a row to grade, or a note under the table.", fix)

    def _may_be_total(self, first: str, cells: list[str]) -> bool:
        """It starts with a word such as `Total`, or with a number after a blank first column."""
        return is_total_label(first) or (cells.index(first) > self._named[0] and _number(first) is not None)

    def _is_total(self, line: int, cells: list[str]) -> bool:
        """A real question or field could also be `Total`. With no such word, the numbers must be the columns' sums."""
        filled = _filled(cells)
        has_label = is_total_label(cells[filled[0]])
        numbers = {position: _number(cells[position]) for position in (filled[1:] if has_label else filled)}
        if not numbers or None in numbers.values():
            return False
        always_filled, sums, last_line = self._other_rows
        adds_up = any(number and math.isclose(number, sums.get(position, 0)) for position, number in numbers.items())
        is_last_sum = adds_up and line > last_line
        if always_filled.difference(filled) and (has_label or is_last_sum):
            return True
        if has_label and is_last_sum:
            message = "This could be a row to grade, or the total of the rows above it."
            raise FileError(Location(self._path, line), message, "Delete it if it is a total. If not, move it up.")
        return False

    @cached_property
    def _other_rows(self) -> tuple[set[int], dict[int, float], int]:
        """Of the rows that cannot be totals: the columns that all of them fill, each column's sum, and the last line.

        Rows that `dataset add` wrote do not count, since they are yet to be filled in.
        """
        always_filled, sums, last_line = set(self._named), dict.fromkeys(self._named, 0.0), 0
        for line, cells in self._body():
            filled = [position for position in _filled(cells) if position in sums]
            is_data = filled and line < self._footer_line and not self._may_be_total(cells[filled[0]], cells)
            if is_data and not self._was_added(cells):
                always_filled.intersection_update(filled)
                last_line = line
                for position in filled:
                    sums[position] += _number(cells[position]) or 0
        return always_filled if last_line else set(), sums, last_line

    @cached_property
    def _footer_line(self) -> float:
        """Where the notes under the table start, or infinity.

        They are single cells after an empty row or a total, under rows that each fill at least three columns.
        """
        start, next_line, is_under_rows = math.inf, math.inf, False
        for line, cells in self._body():
            filled = [cells[position] for position in _filled(cells) if position in self._named]
            is_total = bool(filled) and is_total_label(filled[0].partition(":")[0])
            if len(filled) == 1 and is_under_rows and (is_total or line > next_line or line > start):
                start = min(start, line)
            elif filled and (line > start or (len(filled) < 3 and not is_total and not self._was_added(cells))):
                return math.inf
            is_under_rows = True
            next_line = line if is_total else line + self._lines_taken(cells)
        return start

    def _lines_taken(self, cells: list[str]) -> int:
        return 1 if self._columns else 1 + sum(cell.count("\n") for cell in cells)

    def _was_added(self, cells: list[str]) -> bool:
        return any(cell and name.lower() == ORIGIN_COLUMN for name, cell in zip(self.names, cells, strict=False))

    def _wrong_width(self, line: int, cells: list[str], fix: str) -> FileError:
        if cells[0].startswith("```"):
            return FileError(Location(self._path, line), "This is a Markdown fence, and not a row.", FENCE_FIX)
        message = f"This row has {count(len(cells), 'cell')}, and the header has {self._named[-1] + 1}."
        return FileError(Location(self._path, line), message, fix)

    def _letter(self, position: int) -> str:
        return column_letter(self._columns[position] if self._columns else position)

    def _cell_name(self, line: int, position: int) -> str:
        letter = self._letter(position)
        return f"{letter}{line}" if self._columns else f"column {letter} of line {line}"


def _header_by_names(head: list[Record], wanted: Collection[str]) -> int:
    """The record that has more known column names than any above it, such as `query` or `Expected Answer`."""
    header, most_known = 0, count_known(head[0][1], wanted)
    for index, (_, cells) in enumerate(head[1:HEADER_WITHIN], 1):
        if (known := count_known(cells, wanted)) <= most_known:
            continue
        # How many of its cells would be without a name, if the line above it that leaves the fewest were the header.
        unnamed = min(len(set(_filled(cells)).difference(_filled(above))) for _, above in head[:index])
        under_titles = all(len(_filled(above)) == 1 for _, above in head[:index])
        only_names_here = most_known == 0 and known == len(_filled(cells))
        by_several_names = known > 1 and (unnamed > 0 or only_names_here)
        by_one_name = unnamed > 1 or (unnamed > 0 and under_titles)  # alone, such a word could be a value
        if by_several_names or by_one_name:
            header, most_known = index, known
    return header


def _header_by_shape(head: list[Record], wanted: Collection[str], bands: Collection[int]) -> int:
    """The first record of several cells, if only titles and bands are above it. Otherwise the first of all."""
    wide = (index for index, (line, cells) in enumerate(head) if len(_filled(cells)) > 1 and line not in bands)
    index = next(wide, 0)
    if not 0 < index < HEADER_WITHIN or any(count_known(cells, wanted) for _, cells in head[:index]):
        return 0
    line, cells = head[index]
    title_line, title = head[index - 1]
    set_apart = title_line + 1 < line or title_line in bands
    has_wide_rows = any(len(_filled(below)) > 1 for _, below in head[index + 1 :])
    # A spreadsheet pads a title with separators. Without them, this may be one column of text with commas in it.
    is_padded = len(title) >= len(cells)
    return index if (has_wide_rows and is_padded) or (set_apart and (has_wide_rows or is_padded)) else 0


def _names(head: list[Record], header: int) -> list[str]:
    """In a header of two rows, a column that is under no band can have its name in the upper one."""
    line, cells = head[header]
    names = [cell.strip() for cell in cells]
    line_above, above = head[header - 1]
    if header and line_above + 1 == line and len(_filled(above)) > 1:
        used = {position for _, below in head[header + 1 :] for position in _filled(below)}
        for position in used.intersection(_filled(above[: len(names)])):
            names[position] = names[position] or above[position].strip()
    return names


def _filled(cells: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(cells) if cell.strip()]


def _number(cell: str) -> float | None:
    """Separators differ by region, so `1.234,5` is a number whose value is not known: NaN."""
    if not (match := _NUMBER.fullmatch(cell)):
        return None
    return float(match[1].replace(",", "")) if re.fullmatch(r"\d+(,\d{3})*(\.\d*)?", match[1]) else math.nan


def _lines(numbers: list[int]) -> str:
    return f"{'line' if len(numbers) == 1 else 'lines'} {_some(list(map(str, numbers)))}"


def _some(names: list[str]) -> str:
    return listed(names, most=4).replace("`", "")
