"""A file of rows, cut into the text before the rows, the text of each, and the text after them."""

import io
import json
import re
from collections.abc import Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.tokens import ScalarToken

from azeval.reconciler.core.text import reporting_os_errors
from azeval.reconciler.core.wording import listed
from azeval.reconciler.rows.columns import ORIGIN_COLUMN
from azeval.reconciler.rows.csv_files import DELIMITERS, csv_table, dialect_of
from azeval.reconciler.rows.json_files import JsonRows, as_line
from azeval.reconciler.rows.reading import format_of, raise_error, rows_as_written
from azeval.reconciler.rows.tables import escaped
from azeval.reconciler.rows.yaml_files import as_typed, yaml_list, yaml_value
from azeval.schemas.settings import DatasetSettings

Data = dict[str, Any]


class CannotWrite(Exception):
    def __init__(self, reason: str, fix: str | None = None) -> None:
        super().__init__(reason)
        self.fix = fix


def layout_of(path: Path, settings: DatasetSettings) -> "Layout":
    match format_of(path):
        case "jsonl":
            return JsonlLayout(path)
        case "json":
            return JsonLayout(path)
        case "yaml":
            return YamlLayout(path)
        case "csv":
            return TableLayout(path, settings)
        case "xlsx":
            raise CannotWrite("azeval never writes a workbook, since that could lose its formulas and formatting.")


class Layout:
    head: str
    rows: list[Data]  # as written, before any setting is applied
    texts: list[str]
    tail: str

    def __init__(self, path: Path) -> None:
        with reporting_os_errors(path):
            text = path.read_bytes().decode(errors="replace")  # parsing the rows refuses what is not UTF-8
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._text = text.removeprefix(self._mark)
        line_end = re.search(r"\r\n|\n|\r", text)
        self._line_end = line_end[0] if line_end else "\n"

    def render(self, row: Data) -> str:
        raise NotImplementedError

    def check_removal(self, indexes: Sequence[int]) -> None:
        """Raises `CannotWrite` if removing these rows would lose more than the rows."""

    def joined(self, texts: Sequence[str]) -> str:
        return "".join([self._mark, self.head, *texts, self.tail])

    def _lines(self) -> list[str]:
        lines = _split_lines(self._text)
        if lines and not lines[-1].endswith(("\n", "\r")):
            lines[-1] += self._line_end
        return lines

    def _cut(self, lines: list[str], starts: list[int], end: int) -> None:
        """Each row runs from its start to the next row's."""
        self.head, self.tail = "".join(lines[: starts[0] if starts else end]), "".join(lines[end:])
        self.texts = ["".join(lines[start:stop]) for start, stop in pairwise([*starts, end])]

    def _read_rows(self, path: Path) -> list[int]:
        """Returns the index of the line on which each starts."""
        found = list(rows_as_written(path, raise_error, DatasetSettings()))
        self.rows = [data for _, data, _ in found]
        return [line - 1 for line, _, _ in found]


class JsonlLayout(Layout):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        starts = self._read_rows(path)
        self._cut(self._lines(), starts, starts[-1] + 1 if starts else 0)

    def render(self, row: Data) -> str:
        return as_line(row) + self._line_end


class JsonLayout(Layout):
    """A row's text starts with the space before it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._read_rows(path)
        text = self._text
        spans = [(start, end) for _, _, start, end in JsonRows(path, text)]
        if not spans:
            raise CannotWrite("It has no rows.")
        self.head, self.tail = text[: spans[0][0]].rstrip(), text[spans[-1][1] :]
        commas = [len(self.head) - 1, *(text.index(",", end) for _, end in spans[:-1]), spans[-1][1]]
        self.texts = [text[before + 1 : after] for before, after in pairwise(commas)]
        last = self.texts[-1]
        self._space = last[: last.index("{")]
        self._margin = re.split(r"[\r\n]", self._space)[-1]
        inside = re.match(r"\s*\{[\r\n]+([ \t]*)", last)
        self._indent = inside[1].removeprefix(self._margin) if inside else None

    def render(self, row: Data) -> str:
        text = json.dumps(row, ensure_ascii=False, indent=self._indent)
        return self._space + text.replace("\n", self._line_end + self._margin)

    def joined(self, texts: Sequence[str]) -> str:
        return super().joined([",".join(texts)])


class YamlLayout(Layout):
    """A row's text starts with the comments above it, except the first row's: those may describe the file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        items, lines = yaml_list(path), self._lines()
        self.rows = as_typed(items)
        first = (items.location.line or 1) - 1
        dash = re.match(r"( *)-\s", lines[first]) if self.rows else None
        self._margin = dash[1] if dash else ""
        self._starts: list[int] = []
        end = first
        for index in range(first, len(lines)):
            line = lines[index]
            if re.match(rf"{self._margin}-\s", line):
                self._starts.append(end)
            elif not line.strip() or (line.lstrip().startswith("#") and not line.startswith(f"{self._margin} ")):
                continue
            elif not line.startswith(f"{self._margin} "):
                break
            end = index + 1
        if not dash or len(self._starts) != len(self.rows):
            raise CannotWrite("Its rows do not each start a line with `- `.")
        self._cut(lines, self._starts, end)

    def render(self, row: Data) -> str:
        pairs = [f"{yaml_value(key)}: {yaml_value(value)}{self._line_end}" for key, value in row.items()]
        return f"{self._margin}- " + f"{self._margin}  ".join(pairs)

    def check_removal(self, indexes: Sequence[int]) -> None:
        for index in indexes:
            text = self.texts[index]
            if "#" not in text:
                continue
            scalars = [token for token in YAML(typ="safe", pure=True).scan(text) if isinstance(token, ScalarToken)]
            if text.count("#") > sum(token.value.count("#") for token in scalars):
                reason = f"The row at line {self._starts[index] + 1} would be replaced, and its comment lost."
                raise CannotWrite(reason, "Move the comment to the top of the file, or delete it, and pull again.")


class TableLayout(Layout):
    """A row's text ends with any blank lines, notes and subtotals that are below it."""

    def __init__(self, path: Path, settings: DatasetSettings) -> None:
        super().__init__(path)
        self._dialect = dialect_of(path, settings.columns.values())
        self._separator = self._dialect.delimiter + (" " if self._dialect.spaced else "")
        self._table = table = csv_table(path, settings.columns.values())
        found, lines = list(table.rows(raise_error)), self._lines()
        if not found:
            raise CannotWrite("It has no rows.")
        self.rows, starts = [data for _, data, _ in found], [line - 1 for line, _, _ in found]
        self._cut(lines, starts, starts[-1] + self._first_record(lines[starts[-1] :])[1])
        above = table.header_line - 1
        self._above, self._header = "".join(lines[:above]), "".join(lines[above : starts[0]])
        self.headers = list(table.names)  # empty where unnamed
        self._next_index = count(table.last_index + 1)

    def check_removal(self, indexes: Sequence[int]) -> None:
        if indexes and (self._table.notes or self._table.total_lines):
            reason = f"Replacing rows could lose or outdate {' and '.join(self._table.left_out())}."
            raise CannotWrite(reason, "Delete its notes and totals, or move them to another file, and pull again.")

    def set_columns(self, columns: list[str]) -> None:
        """New columns go on the right, and the rows get empty cells there. Only removing one rewrites the rows."""
        added = [column for column in columns if column not in self.headers]
        kept = [name for name in self.headers if name in columns or not name]
        if len(kept) < len(self.headers):
            if left_out := self._table.left_out():
                raise CannotWrite(f"Removing a column could harm {' and '.join(left_out)}.")
            self.headers = [*filter(None, kept), *added]
            self.rows = [{name: row.get(name, "") for name in self.headers} for row in self.rows]
            self._header = self._separator.join(map(self._quoted_name, self.headers)) + self._line_end
            self.texts = list(map(self.render, self.rows))
        elif added:
            if any(not any(self.headers[position:]) for _, position in self._table.notes):
                reason = f"The notes on its right are where {listed(added)} would go."
                raise CannotWrite(reason, "Give their column a name in the header, or delete them.")
            self.headers += added
            self.rows = [row | dict.fromkeys(added, "") for row in self.rows]
            self._header = self._widened(self._header, list(map(self._quoted_name, added)))
            self.texts = [self._widened(text, []) for text in self.texts]
        self.head = self._above + self._header

    def render(self, row: Data) -> str:
        cells = [str(row.get(name, "")) for name in self.headers]
        if was_added(row):
            cells = list(map(escaped, cells))
        if self._table.index is not None:
            cells[self._table.index] = str(next(self._next_index))
        return self._separator.join(self._quoted(cell, self._dialect.delimiter) for cell in cells) + self._line_end

    def _first_record(self, lines: list[str]) -> tuple[list[str], int]:
        """Its cells, and the number of lines that it takes."""
        reader = self._dialect.reader(lines)
        return next(reader), reader.line_num

    def _widened(self, text: str, cells: list[str]) -> str:
        """With `cells` after the record's last one, or else with empty cells up to the header's width."""
        lines = _split_lines(text)
        present, length = self._first_record(lines)
        more = "".join(self._separator + cell for cell in cells)
        more = more or self._dialect.delimiter * (len(self.headers) - len(present))
        last = lines[length - 1]
        content = last.rstrip("\r\n")
        lines[length - 1] = content + more + last[len(content) :]
        return "".join(lines)

    def _quoted_name(self, name: str) -> str:
        """Any delimiter in the header could be taken for the file's."""
        return self._quoted(name, "".join(DELIMITERS) + self._dialect.delimiter)

    def _quoted(self, cell: str, delimiters: str) -> str:
        if cell.startswith(" ") or any(mark in cell for mark in f'"\r\n{delimiters}'):
            return '"' + cell.replace('"', '""') + '"'
        return cell


def was_added(row: Data) -> bool:
    """Whether `dataset add` wrote the row."""
    return any(value for header, value in row.items() if header.lower() == ORIGIN_COLUMN)


def _split_lines(text: str) -> list[str]:
    """Where a text file's reader would split, unlike `str.splitlines`, and with the line ends kept."""
    return io.StringIO(text, newline="").readlines()
