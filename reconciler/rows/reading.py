"""Reads the rows of a dataset file, one at a time, whatever its format."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.text import reporting_os_errors
from azeval.reconciler.rows.columns import Row, SettingError, renamed, unwrapped
from azeval.reconciler.rows.csv_files import csv_table
from azeval.reconciler.rows.json_files import json_rows, jsonl_rows
from azeval.reconciler.rows.list_cells import with_lists
from azeval.reconciler.rows.tables import Table
from azeval.reconciler.rows.yaml_files import yaml_rows
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import DatasetSettings

Format = Literal["jsonl", "json", "yaml", "csv", "xlsx"]
OnError = Callable[[FileError], None]

_FORMATS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".csv": "csv",
    ".tsv": "csv",
    ".xlsx": "xlsx",
}
ROW_SUFFIXES = tuple(_FORMATS)
PUBLISHED_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")  # a blob with any other is read as JSONL
SUFFIX_FIX = "Save it as .jsonl, .json, .yaml, .csv, .tsv or .xlsx."

SEED_COLUMN = "test_case_description"
TURNS = "desired_num_turns"
SEED_SETTINGS = "simulation_configuration"

_LFS_POINTER = b"version https://git-lfs."


def format_of(path: Path) -> Format:
    return _FORMATS.get(path.suffix.lower(), "jsonl")


def is_jsonl(path: Path) -> bool:
    return format_of(path) == "jsonl"


def is_table(path: Path) -> bool:
    return format_of(path) in ("csv", "xlsx")


def is_slow_to_parse(path: Path) -> bool:
    return format_of(path) in ("yaml", "xlsx")


def check_row_suffix(path: Path) -> None:
    """For a file that is named on the command line."""
    if path.suffix.lower() not in ROW_SUFFIXES:
        raise AzevalError(f"`{path.name}` is not a kind of file that holds rows.", SUFFIX_FIX, code="invalid_file")


def raise_error(error: FileError) -> None:
    raise error


def read_rows(
    path: Path, on_error: OnError, settings: DatasetSettings | None = None, left_out: list[str] | None = None
) -> Iterator[Row]:
    """The rows as they are published. A bad row goes to `on_error` and is left out; any other error is raised.

    At the end, `left_out` gets the words for whatever stands around a table.
    """
    settings = settings or DatasetSettings()
    rows = rows_as_written(path, on_error, settings, left_out)
    if settings.unwrap:
        rows = unwrapped(rows, path, on_error)
    if settings.columns:
        rows = renamed(rows, path, settings.columns)
    if is_table(path):
        rows = with_lists(rows, path, on_error)
    for row in rows:
        line, data, _ = row
        if TURNS in data and SEED_COLUMN in data:
            try:
                yield line, _with_turns_moved(data), None
            except ValueError as error:
                on_error(FileError(Location(path, line), str(error), f"Keep only `{SEED_SETTINGS}.{TURNS}`."))
        else:
            yield row


def rows_as_written(
    path: Path, on_error: OnError, settings: DatasetSettings, left_out: list[str] | None = None
) -> Iterator[Row]:
    """Under the file's own headers, and with every cell of a table as text."""
    _refuse_lfs_pointer(path)
    if not path.stat().st_size:  # as a failed export leaves it, in any format
        return
    if settings.sheet is not None and format_of(path) != "xlsx":
        raise SettingError(path, ("sheet",), f"{path.name} has no sheets.", "Remove `sheet`; it is for .xlsx.")
    rows: Iterator[tuple[int, Any, str | None]]
    match format_of(path):
        case "jsonl":
            rows = jsonl_rows(path, on_error)
        case "json":
            rows = json_rows(path)
        case "yaml":
            rows = yaml_rows(path)
        case "csv" | "xlsx":
            table = _table(path, on_error, settings)
            yield from table.rows(on_error)
            if left_out is not None:
                left_out += table.left_out()
            return
    for row in rows:
        if isinstance(row[1], dict) and row[1]:
            yield row
        else:
            fix = 'Write {"query": "..."}.'
            on_error(FileError(Location(path, row[0]), "A row must be an object with a column.", fix))


def _table(path: Path, on_error: OnError, settings: DatasetSettings) -> Table:
    if format_of(path) == "csv":
        return csv_table(path, settings.columns.values())
    from azeval.reconciler.rows.xlsx_files import sheet_table

    return sheet_table(path, settings.sheet, settings.columns.values(), on_error)


def _refuse_lfs_pointer(path: Path) -> None:
    with reporting_os_errors(path), path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            fix = "Run `git lfs pull`. In GitHub Actions, give the checkout step `lfs: true`."
            raise FileError(Location(path, 1), "This is a Git LFS pointer, and not the rows.", fix)


def _with_turns_moved(seed: dict[str, Any]) -> dict[str, Any]:
    """Generation jobs write the turn count at the top level, where a simulation refuses it."""
    turns, settings = seed.pop(TURNS), seed.get(SEED_SETTINGS) or {}
    if turns in (None, ""):
        return seed
    if isinstance(turns, str) and turns.isdecimal():  # from a spreadsheet
        turns = int(turns)
    if not isinstance(settings, dict) or settings.get(TURNS, turns) != turns:
        raise ValueError(f"`{TURNS}` and `{SEED_SETTINGS}` disagree.")
    return {**seed, SEED_SETTINGS: {**settings, TURNS: turns}}
