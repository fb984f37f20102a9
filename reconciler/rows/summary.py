"""One pass over a dataset file gives its fingerprint and all that the checks need to know about it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.files import write_atomically
from azeval.reconciler.core.fingerprints import RowHasher
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.text import reporting_os_errors
from azeval.reconciler.rows import cache as row_cache
from azeval.reconciler.rows.columns import SeveralSheets, nested_names
from azeval.reconciler.rows.json_files import as_line, jsonl_lines
from azeval.reconciler.rows.list_cells import parse_list
from azeval.reconciler.rows.reading import (
    SEED_COLUMN,
    SEED_SETTINGS,
    TURNS,
    OnError,
    is_jsonl,
    is_slow_to_parse,
    is_table,
    raise_error,
    read_rows,
)
from azeval.schemas.agents import TURNS_COLUMN, turns_of
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import DatasetSettings

USUAL_ID_COLUMNS = ("id", "ID", "Id", "test_case_id", "case_id")
LONGEST_SEED = 2500
_LINES_KEPT = 5
_EMPTY: tuple[object, ...] = ("", None, [], {})
_GRADED_COLUMNS = ("query", "response", "ground_truth")

SeedError = Literal["description", "settings", "turns", "turns_over_maximum"]


def id_candidates(setting: str | None) -> tuple[str, ...]:
    """The columns that may identify a row, best first. `setting` is `id_column` in azeval.yaml."""
    return (setting, *USUAL_ID_COLUMNS) if setting else USUAL_ID_COLUMNS


class Shape(BaseModel):
    """The rows that have exactly these columns."""

    columns: tuple[str, ...]
    count: int
    lines: list[int]  # the first few


class DuplicateIds(BaseModel):
    """The first row whose id an earlier row has, and how many such rows there are."""

    column: str
    line: int
    earlier_line: int
    count: int = 1


class Blanks(BaseModel):
    """The first row in which a column is blank, and how many such rows there are."""

    line: int
    count: int = 0


class RowSummary(BaseModel):
    fingerprint: str
    count: int
    shapes: list[Shape]
    nested: list[str] = []  # the dotted names in the first row
    verbatim: bool = False  # whether every row is published as the line that it is
    left_out: list[str] = []  # what stands around the table, in words
    blanks: dict[str, Blanks] = {}  # of `query`, `response` and `ground_truth`, in any letter case
    oversized_line: int | None = None  # the first row that is too large to run
    seed_errors: dict[SeedError, int] = {}  # the first line with each
    turns_line: int | None = None  # the first row that is a conversation to play
    all_have_turns: bool = False
    listed_query_line: int | None = None  # the first whose `query` is a list of texts, which was meant as `turns`
    duplicate_ids: DuplicateIds | None = None
    most_turns: tuple[int, int] = (0, 0)  # the most turns that a seed without its own cap asks for, and its line

    @cached_property
    def columns(self) -> frozenset[str]:
        """Those that any row has."""
        return frozenset(column for shape in self.shapes for column in shape.columns)

    @cached_property
    def ordered_columns(self) -> list[str]:
        """In the order in which the file first has them."""
        return list(dict.fromkeys(column for shape in self.shapes for column in shape.columns))

    @property
    def left_out_warning(self) -> tuple[str, str]:
        """A message and its fix."""
        fix = "If any of it is data, name its column in the header, or fill in its row."
        return f"Left out as not part of the table: {'; '.join(self.left_out)}.", fix

    def lacking(self, column: str) -> tuple[int, list[int]]:
        """How many rows have no such column, and the first of their lines. `turns` stands for `query`."""
        names = {column}
        if column.lower() == "query" and (self.all_have_turns or (self.turns_line and column in self.columns)):
            names.update(name for name in self.columns if name.lower() == TURNS_COLUMN)
        shapes = [shape for shape in self.shapes if names.isdisjoint(shape.columns)]
        return sum(shape.count for shape in shapes), sorted(n for shape in shapes for n in shape.lines)[:_LINES_KEPT]


@dataclass(frozen=True)
class RowFile:
    path: Path
    checksum: str  # of the bytes that were summarised
    summary: RowSummary
    settings: DatasetSettings = field(default_factory=DatasetSettings)
    name: str | None = None  # its key under `datasets` in azeval.yaml

    def rows(self) -> Iterator[dict[str, Any]]:
        return (data for _, data, _ in read_rows(self.path, raise_error, self.settings))

    def lines(self) -> Iterator[str]:
        """Each row as the JSON text that is published."""
        if self.summary.verbatim:
            return (text for _, text in jsonl_lines(self.path))
        if is_slow_to_parse(self.path):
            return iter(self._all_lines)
        return (text or as_line(data) for _, data, text in read_rows(self.path, raise_error, self.settings))

    @cached_property
    def _all_lines(self) -> list[str]:
        """A diff reads the lines three times."""
        return list(map(as_line, self.rows()))

    def content(self) -> Iterator[bytes]:
        """The JSONL to upload. It fails before its end if the file is no longer the one that was summarised."""
        with suppress(FileError, OSError):
            yield from (f"{line}\n".encode(errors="backslashreplace") for line in self.lines())
            if row_cache.checksum_of(self.path) == self.checksum:
                return
        raise AzevalError(f"{self.path.name} changed after it was planned.", "Run it again.", code="files_changed")


def scan_rows(
    path: Path,
    on_error: OnError = raise_error,
    *,
    cached: bool = True,
    settings: DatasetSettings | None = None,
    name: str | None = None,
    id_column: str | None = None,
) -> RowFile:
    """Raises `FileError` when the file cannot be read to its end."""
    settings = settings or DatasetSettings()
    with reporting_os_errors(path):
        before = path.stat()
        cache = row_cache.folder_for(path, before.st_size, [settings.model_dump(), id_column]) if cached else None
        checksum = row_cache.start_checksum(path, before.st_size)
        if cache and cache.is_dir():
            with suppress(OSError, ValueError):
                summary = RowSummary.model_validate_json((cache / checksum()).read_bytes())
                return RowFile(path, checksum(), summary, settings, name)
        errors = _ErrorCounter(on_error)
        try:
            summary = _summarise(path, errors, settings, id_column)
        except SeveralSheets as error:
            raise SeveralSheets(path, error.sheets, name) from None
        if not summary.count and not errors.count:
            raise FileError(Location(path, 1), "The file has no rows.", "Add at least one.")
        if cache and not errors.count and path.stat().st_mtime_ns == before.st_mtime_ns:
            with suppress(AzevalError, ValueError):
                write_atomically(cache / checksum(), summary.model_dump_json())
        return RowFile(path, checksum(), summary, settings, name)


@dataclass
class _ErrorCounter:
    on_error: OnError
    count: int = 0

    def __call__(self, error: FileError) -> None:
        self.count += 1
        if self.count > limits.ERRORS_PER_FILE:
            message = "Too many errors; the rest of the file was not read."
            raise FileError(error.location, message, "Fix those above first.")
        self.on_error(error)


class _Questions:
    """Finds blank cells in the columns that are graded, and rows that ask in several turns."""

    def __init__(self, is_a_table: bool) -> None:
        self._is_a_table, self._may_have_turns = is_a_table, False
        self._graded: set[str] = set()
        self.blanks: dict[str, Blanks] = {}
        self.turns_line: int | None = None
        self.all_have_turns = True
        self.listed_query_line: int | None = None

    def note_columns(self, row: dict[str, Any]) -> None:
        self._graded.update(column for column in row if column.lower() in _GRADED_COLUMNS)
        self._may_have_turns |= TURNS_COLUMN in map(str.lower, row)

    def add(self, line: int, row: dict[str, Any]) -> None:
        if has_turns := self._may_have_turns and turns_of(row):
            self.turns_line = self.turns_line or line
        else:
            self.all_have_turns = False
        for column in self._graded:
            if (value := row.get(column, True)) in _EMPTY or (isinstance(value, str) and value.isspace()):
                if not (has_turns and column.lower() == "query"):
                    self.blanks.setdefault(column, Blanks(line=line)).count += 1
            elif column.lower() == "query" and _is_several_texts(value, self._is_a_table):
                self.listed_query_line = self.listed_query_line or line


class _Ids:
    """Finds rows whose id an earlier row has."""

    def __init__(self, columns: tuple[str, ...]) -> None:
        self._columns = columns
        self._lines: dict[int, int] = {}  # by the id's hash, since an id can be as long as a row
        self.duplicates: DuplicateIds | None = None

    def add(self, line: int, row: dict[str, Any]) -> None:
        for column in self._columns:
            if column in row and (value := row[column]) is not None and value != "":
                if (key := hash(str(value))) not in self._lines:
                    self._lines[key] = line
                elif self.duplicates:
                    self.duplicates.count += 1
                else:
                    self.duplicates = DuplicateIds(column=column, line=line, earlier_line=self._lines[key])
                return


def _summarise(path: Path, on_error: OnError, settings: DatasetSettings, id_setting: str | None) -> RowSummary:
    hasher, count, verbatim, most_turns = RowHasher(), 0, is_jsonl(path), (0, 0)
    questions, ids = _Questions(is_table(path)), _Ids(id_candidates(id_setting))
    shapes: dict[tuple[str, ...], list[int]] = {}  # the count, then the first lines
    nested: list[str] = []
    left_out: list[str] = []
    seed_errors: dict[SeedError, int] = {}
    oversized_line = None
    for line, row, text in read_rows(path, on_error, settings, left_out):
        if (count := count + 1) > limits.ROWS:
            raise FileError(Location(path, line), f"The file has more than {limits.ROWS:,} rows.", "Split it.")
        hasher.add(row, text)
        shape = shapes.setdefault(tuple(row), [0])
        shape[0] += 1
        if shape[0] <= _LINES_KEPT:
            shape.append(line)
            questions.note_columns(row)
            nested = nested_names(row) if count == 1 else nested
        if text is None:
            verbatim = False
        if (len(text) if text else sum(map(len, map(str, row.values())))) > limits.RUN_ROW_CHARACTERS:
            oversized_line = oversized_line or line
        questions.add(line, row)
        ids.add(line, row)
        if SEED_COLUMN in row:
            error, turns = _read_seed(row)
            most_turns = (turns, line) if turns > most_turns[0] else most_turns
            if error:
                seed_errors.setdefault(error, line)
    return RowSummary(
        fingerprint=hasher.fingerprint(),
        count=count,
        shapes=[Shape.model_construct(columns=key, count=found[0], lines=found[1:]) for key, found in shapes.items()],
        verbatim=verbatim,
        nested=nested,
        left_out=left_out,
        blanks=questions.blanks,
        oversized_line=oversized_line,
        seed_errors=seed_errors,
        turns_line=questions.turns_line,
        all_have_turns=questions.all_have_turns,
        listed_query_line=questions.listed_query_line,
        duplicate_ids=ids.duplicates,
        most_turns=most_turns,
    )


def _is_several_texts(value: Any, in_a_cell: bool) -> bool:
    if in_a_cell and isinstance(value, str):
        items = parse_list(value) or []
        return len(items) > 1 and all(isinstance(item, str) for item in items)
    return isinstance(value, list) and isinstance(value[0], str)


def _read_seed(row: dict[str, Any]) -> tuple[SeedError | None, int]:
    """What is wrong with a simulation seed, if anything, and the turns that the eval's maximum must allow it."""
    description, settings = row[SEED_COLUMN], row.get(SEED_SETTINGS) or {}
    if not isinstance(description, str) or not 1 <= len(description.strip()) <= LONGEST_SEED:
        return "description", 0
    if not isinstance(settings, dict):
        return "settings", 0
    turns, maximum = settings.get(TURNS, 1), settings.get("max_num_turns")
    if not isinstance(turns, int) or turns < 1:
        return "turns", 0
    if isinstance(maximum, int):
        return ("turns_over_maximum" if turns > maximum else None), 0
    return None, turns
