"""Reads the rows of a dataset file, one at a time, whatever its format."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from reconciler.core import limits, strict_json
from reconciler.core.diagnostics import FileError
from reconciler.core.locations import Location
from reconciler.core.text import open_text, read_text, row_too_long
from reconciler.rows.csv_files import table_rows
from schemas.errors import AzevalError

ROW_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
SEED_COLUMN = "test_case_description"
TURNS = "desired_num_turns"
SEED_SETTINGS = "simulation_configuration"

Row = tuple[int, dict[str, Any], str | None]  # line, data, and the JSON text if it can be published as written
OnError = Callable[[FileError], None]

_PADDING = " \t\r\n\ufeff\xa0"
_LFS_POINTER = "version https://git-lfs."
_SPACE = re.compile(r"\s*")


def is_jsonl(path: Path) -> bool:
    return path.suffix.lower() not in (".json", ".csv", ".tsv")


def check_row_suffix(path: Path) -> None:
    """For a file that is named on the command line."""
    if path.suffix.lower() not in ROW_SUFFIXES:
        message = f"`{path.name}` is not a kind of file that holds rows."
        raise AzevalError(message, "Use .jsonl, .json, .csv or .tsv.", code="invalid_file")


def read_rows(path: Path, on_error: OnError) -> Iterator[Row]:
    """A faulty row goes to `on_error` and is left out. A fault that ends the file is raised."""
    with open_text(path) as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            fix = "Run `git lfs pull`. In GitHub Actions, give the checkout step `lfs: true`."
            raise FileError(Location(path, 1), "This is a Git LFS pointer, and not the rows.", fix)
    suffix = path.suffix.lower()
    if is_jsonl(path):
        rows = _jsonl_rows(path, on_error)
    else:
        rows = _array_rows(path) if suffix == ".json" else table_rows(path, on_error)
    for line, data, text in rows:
        if not isinstance(data, dict) or not data:
            on_error(
                FileError(Location(path, line), "A row must be an object with a column.", 'Write {"query": "..."}.')
            )
        elif TURNS in data and SEED_COLUMN in data:
            try:
                yield line, _with_turns_moved(data), None
            except ValueError as error:
                on_error(FileError(Location(path, line), str(error), f"Keep only `{SEED_SETTINGS}.{TURNS}`."))
        else:
            yield line, data, text


def raise_error(error: FileError) -> None:
    raise error


def jsonl_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    with open_text(path) as file:
        number = 0
        while line := file.readline(limits.ROW_CHARACTERS + 2):
            number += 1
            if len(line) > limits.ROW_CHARACTERS + 1:
                raise row_too_long(Location(path, number))
            if text := line.strip(_PADDING):
                yield number, text


def as_line(data: dict[str, Any]) -> str:
    return json.dumps(data, ensure_ascii=False)


def _jsonl_rows(path: Path, on_error: OnError) -> Iterator[tuple[int, Any, str | None]]:
    decode = strict_json.DECODER.decode
    for number, text in jsonl_lines(path):
        if text[0] == "[":
            fix = "Rename the file to .json, or put one object on each line."
            raise FileError(Location(path, number), "This is a JSON array, and JSONL has one object per line.", fix)
        try:
            data = decode(text)
            if isinstance(data, dict) and not _FLAT.issuperset(map(type, data.values())):
                strict_json.check_nesting(data)
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError) and error.pos == len(text) and text[-1] in "{[,":
                fix = "Put each object on one line (`jq -c . FILE` does), or save a JSON array as .json."
                message = "This object is spread over several lines (pretty-printed); JSONL has one per line."
                raise FileError(Location(path, number), message, fix) from error
            on_error(FileError(Location(path, number), *strict_json.explain(error)))
        else:
            yield number, data, text


_FLAT = frozenset((str, int, float, bool, type(None)))


def _array_rows(path: Path) -> Iterator[tuple[int, Any, str | None]]:
    text = read_text(path, limits.JSON_ARRAY_BYTES, "Save it as JSONL, which is streamed: `jq -c '.[]' FILE`.")
    line, counted = 1, 0

    def skip_space(position: int) -> int:
        nonlocal line, counted
        position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        return position

    start = skip_space(0)
    if start == len(text):
        return
    if text[start] == "{":
        fix = "Write the rows as [{...}, {...}], or rename the file to .jsonl if it has one object per line."
        raise FileError(Location(path, line), "A .json dataset must be an array of rows.", fix)
    try:
        if text[start] != "[":
            raise json.JSONDecodeError("Expecting `[`", text, start)
        position = skip_space(start + 1)
        more = not text.startswith("]", position)
        while more:
            data, end = strict_json.DECODER.raw_decode(text, position)
            strict_json.check_nesting([data])
            if end - position > limits.ROW_CHARACTERS:
                raise row_too_long(Location(path, line))
            yield line, data, None
            position = skip_space(end)
            if more := text.startswith(",", position):
                position = skip_space(position + 1)
        if text[position:].strip() != "]":
            raise json.JSONDecodeError("Expecting `,` between rows, or one `]` to end the file", text, position)
    except (ValueError, RecursionError) as error:
        line = strict_json.at_cause(error).lineno if isinstance(error, json.JSONDecodeError) else line
        raise FileError(Location(path, line), *strict_json.explain(error)) from error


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
