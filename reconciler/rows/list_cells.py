"""Lists in the cells of a table: as pandas, numpy or JSON write them."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from azeval.reconciler.core import strict_json
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.locations import Location
from azeval.reconciler.rows.columns import Row

Reader = Callable[[str], Any]

_TEXT_COLUMNS = ("query", "response", "ground_truth")  # evaluators take text there, and an answer may itself be JSON
_EXPECTATIONS = ("expected_tools", "forbidden_tools", "must_contain", "must_not_contain")
_BATCH = 200  # a column is judged by the first batch of rows in which it has anything

_PYTHON_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<value>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?(?:0|[1-9]\d*+)(?:\.\d*+)?(?:e[-+]?\d+)?(?![\w.-])|True|False)
        |(?P<null>None|nan)
        |(?P<call>array\(|np\.\w+\()
        |(?P<dtype>,\s*dtype=[^)]*\))
        |(?P<open>[\[{(])|(?P<close>[\]})])|(?P<between>[,:])|(?P<other>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_REWRITTEN = {"null": "None", "call": "(", "dtype": ")"}


class _BadCell(Exception):
    """Its arguments are what is wrong with the cell, and the fix."""


def with_lists(rows: Iterator[Row], path: Path, on_error: Callable[[FileError], None]) -> Iterator[Row]:
    """A blank cell stays blank."""
    decided: set[str] = set()
    readers: dict[str, Reader] = {}
    while batch := list(islice(rows, _BATCH)):
        cells = {
            column: [row[column] for _, row, _ in batch if row[column].strip()]
            for column in batch[0][1]
            if column not in decided
        }
        for column in filter(cells.get, cells):
            decided.add(column)
            if reader := _reader_for(column.lower(), cells[column], cells):
                readers[column] = reader
        for line, row, _ in batch:
            for column, reader in readers.items():
                try:
                    row[column] = reader(row[column]) if row[column].strip() else row[column]
                except _BadCell as error:
                    problem, fix = error.args
                    if reader is _one_answer:  # every row would say the same
                        raise FileError(Location(path, line), f"`{column}` {problem}", fix) from None
                    on_error(FileError(Location(path, line), f"`{column}` {problem}", fix))
            yield line, row, None


def parse_list(cell: str) -> list[Any] | None:
    text = cell.strip()
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = strict_json.DECODER.decode(text if _is_json(text) else _python_as_json(text))
            strict_json.check_nesting(value)
            return list(value)
    return None


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _python_as_json(text: str) -> str:
    """numpy writes no commas, and Python would join its `['a' 'b']` into one text."""
    parts, after_value = [], False
    for token in _PYTHON_TOKEN.finditer(text):
        if (kind := token.lastgroup or "other") == "other":
            raise ValueError(token[0])
        if after_value and kind in ("value", "null", "call", "open"):
            parts.append(",")
        parts.append(_REWRITTEN.get(kind, token[kind]))
        after_value = kind in ("value", "null", "dtype", "close")
    with warnings.catch_warnings(action="ignore"):
        value = ast.literal_eval("".join(parts))
    if not isinstance(value, list):
        raise ValueError("several lists")
    return json.dumps(value)


def _reader_for(name: str, cells: list[str], columns: dict[str, list[str]]) -> Reader | None:
    """None for a column of text."""
    if name in _EXPECTATIONS:
        return _expectation
    if name == "turns":
        return _turns
    lists = _lists_in(cells)
    items = [item for each in lists for item in each]
    if name not in _TEXT_COLUMNS:
        is_clear = len(lists) == len(cells) or any(isinstance(item, str | dict) for item in items)
        return _list if lists and is_clear else None
    others = {column.lower(): filled for column, filled in columns.items()}
    counterpart = others.get({"response": "ground_truth", "ground_truth": "response"}.get(name, ""), [])
    if not items or _lists_in(counterpart):  # an answer that is a list, to be compared as it was written
        return None
    from_python = any(parse_list(cell) and not _is_json(cell) for cell in cells)
    if all(isinstance(item, dict) for item in items):
        return _list if from_python else None
    if not all(isinstance(item, str) for item in items):
        is_one_number = name == "ground_truth" and counterpart and all(len(each) <= 1 for each in lists)
        return _one_text if is_one_number else None
    if name == "ground_truth" and (from_python or counterpart):
        return _one_answer
    return _one_text if from_python and all(len(each) <= 1 for each in lists) else None


def _lists_in(cells: list[str]) -> list[list[Any]]:
    """Empty unless most of the cells are lists."""
    lists = [value for cell in cells if (value := parse_list(cell)) is not None]
    return lists if 2 * len(lists) > len(cells) else []


def _list(cell: str) -> list[Any]:
    if (value := parse_list(cell)) is None:
        fix = 'Write it as a list, such as ["one", "two"]. To keep the whole column as text, save the rows as JSONL.'
        raise _BadCell("holds lists, but this cell is not one.", fix)
    return value


def _one_text(cell: str) -> str:
    match parse_list(cell):
        case []:
            return ""
        case [str(text)]:
            return text
        case [int() | float()]:
            return cell.strip()[1:-1].strip()  # as it was typed
    return cell


def _one_answer(cell: str) -> str:
    if len(parse_list(cell) or ()) > 1:
        fix = (
            "For your own evaluator to get lists, rename the column under `columns` in azeval.yaml, such as "
            "`answers: ground_truth`. Otherwise keep one answer in each cell, or save the rows as JSONL."
        )
        raise _BadCell("holds a list of several texts, which could be one answer or a choice of answers.", fix)
    return _one_text(cell)


def _expectation(cell: str) -> Any:
    """The evaluator reads what people type there, such as one name on each line, and keeps the 0 of `[12.50]`."""
    value = parse_list(cell)
    return value if value is not None and all(isinstance(item, str | dict) for item in value) else cell


def _turns(cell: str) -> Any:
    """A list in brackets, or one turn on each line. A single bare line stays text."""
    if (value := parse_list(cell)) is not None:
        return value
    if re.fullmatch(r"""\s*\[(\s*['"\u2018\u201c].*|[^\]]*\]\s*)""", cell, re.DOTALL):
        fix = 'Put each turn in straight quotes, as in ["Hi", "Refund it"], or on a line of its own with no brackets.'
        raise _BadCell("is not a list that can be read.", fix)
    lines = [line.strip() for line in cell.split("\n") if line.strip()]
    return lines if len(lines) > 1 else cell
