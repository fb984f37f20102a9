"""Rows from JSONL, from a JSON array, and from a JSON object that holds one such array."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from azeval.reconciler.core import limits, strict_json
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.text import open_text, read_text, row_too_long
from azeval.reconciler.core.wording import listed

_PADDING = " \t\r\n\ufeff\xa0"
_SPACE = re.compile(r"\s*")
_FLAT = frozenset((str, int, float, bool, type(None)))
# An object with one of these keys is itself a row, and its list is a cell.
_COLUMNS_OF_A_ROW = ("query", "response", "ground_truth", "messages", "tool_calls", "tool_definitions")


def as_line(data: dict[str, Any]) -> str:
    return json.dumps(data, ensure_ascii=False)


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


def jsonl_rows(path: Path, on_error: Callable[[FileError], None]) -> Iterator[tuple[int, Any, str]]:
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


def json_rows(path: Path) -> Iterator[tuple[int, Any, None]]:
    text = read_text(path, limits.WHOLE_FILE_BYTES, "Save it as JSONL, which is streamed: `jq -c '.[]' FILE`.")
    return ((line, data, None) for line, data, _, _ in JsonRows(path, text))


def key_of_rows(document: Mapping[str, Any], location: Location) -> str:
    """The key of the one list of rows in a JSON object or a YAML map."""
    lists = [key for key, value in document.items() if isinstance(value, list)]
    keys = [key for key in lists if any(isinstance(item, dict) for item in document[key])]
    if any(column in document for column in _COLUMNS_OF_A_ROW) or not keys:
        fix = 'Write the rows as a list: [{"query": "..."}]. With one object on each line, name the file .jsonl.'
        raise FileError(location, "The file holds no list of rows.", fix)
    if len(keys) > 1:
        raise FileError(location, f"Each of {listed(keys)} could be the rows.", "Keep one list of rows in a file.")
    return keys[0]


class JsonRows:
    """Walks the array, to give each row with its line and the positions at which its text starts and ends."""

    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = path, text
        self._line, self._position = 1, 0

    def __iter__(self) -> Iterator[tuple[int, Any, int, int]]:
        self._move_past(0)
        if self._position == len(self._text):
            return
        try:
            wrapped = self._take("{")
            if wrapped:
                self._move_to_list()
            if not self._take("["):
                raise json.JSONDecodeError("Expecting `[`", self._text, self._position)
            more = not self._text.startswith("]", self._position)
            while more:
                line, start = self._line, self._position
                data, end = strict_json.DECODER.raw_decode(self._text, start)
                strict_json.check_nesting([data])
                if end - start > limits.ROW_CHARACTERS:
                    raise row_too_long(Location(self._path, line))
                yield line, data, start, end
                self._move_past(end)
                more = self._take(",")
            if not wrapped and self._text[self._position :].strip() != "]":
                message = "Expecting `,` between rows, or one `]` to end the file"
                raise json.JSONDecodeError(message, self._text, self._position)
        except (ValueError, RecursionError) as error:
            line = strict_json.error_line(error, self._text) if wrapped else self._line
            line = strict_json.at_cause(error).lineno if isinstance(error, json.JSONDecodeError) else line
            raise FileError(Location(self._path, line), *strict_json.explain(error)) from error

    def _move_to_list(self) -> None:
        document, end = strict_json.DECODER.raw_decode(self._text, self._text.index("{"))
        if self._text[end:].strip():
            self._move_past(end)
            fix = "Remove it. With one object on each line, name the file .jsonl."
            raise FileError(Location(self._path, self._line), "More text follows the first JSON object.", fix)
        wanted = key_of_rows(document, Location(self._path, 1))
        while True:
            key = self._value()
            self._take(":")
            if key == wanted:
                return
            self._value()
            self._take(",")

    def _value(self) -> Any:
        value, end = strict_json.DECODER.raw_decode(self._text, self._position)
        self._move_past(end)
        return value

    def _take(self, mark: str) -> bool:
        if found := self._text.startswith(mark, self._position):
            self._move_past(self._position + 1)
        return found

    def _move_past(self, end: int) -> None:
        """To the first character from `end` on that is not a space."""
        position = _SPACE.match(self._text, end).end()  # type: ignore[union-attr]
        self._line += self._text.count("\n", self._position, position)
        self._position = position
