"""Rows from a YAML list, or from a map that holds one such list."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.locations import Location, Map, Seq
from azeval.reconciler.core.text import row_too_long
from azeval.reconciler.rows.json_files import key_of_rows
from azeval.schemas.scalars import Unquoted, typed

_PLAIN = re.compile(r"[^\W\d](?:[\w .?!'()/-]*[\w.!')])?")
_PLAIN_IN_A_BLOCK = re.compile(r"[^\W\d](?:[\w .,;?!'()/-]*[\w.?!')])?")
_KEYWORDS = frozenset(("true", "false", "null", "yes", "no", "on", "off", "y", "n"))  # to some YAML reader
_HOLDS_NUMBERS = ("arguments", "parameters")  # of a tool, where 12.50 is an amount


class _StopAtFirstError(Diagnostics):
    def error(self, location: Location, message: str, fix: str) -> None:
        raise FileError(location, message, fix)


def yaml_list(path: Path) -> Seq:
    document = load_document(path, _StopAtFirstError(path.parent))
    if isinstance(document, Map):
        document = document[key_of_rows(document, Location(path, 1))]
    if document is None:
        return Seq(Location(path, 1))
    if not isinstance(document, Seq):
        raise FileError(Location(path, 1), "The file holds no list of rows.", "Start each row with `- query: ...`.")
    return document


def yaml_rows(path: Path) -> Iterator[tuple[int, Any, None]]:
    rows, total = yaml_list(path), 0
    for row, location in zip(rows, rows.locations, strict=True):
        if (size := _characters_in(row)) > limits.ROW_CHARACTERS:
            raise row_too_long(location)
        if (total := total + size) > limits.WHOLE_FILE_BYTES:
            message = f"With its aliases expanded, the file is larger than {limits.WHOLE_FILE_BYTES // limits.MIB} MiB."
            raise FileError(location, message, "Save it as JSONL, which is streamed.")
        yield location.line or 1, as_typed(row), None


def as_typed(value: Any) -> Any:
    """Plain data in which a number that would not read back as it was typed, such as `12.50` or `+44`, is text."""
    if isinstance(value, dict):
        return {key: typed(item) if key in _HOLDS_NUMBERS else as_typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(as_typed, value))
    plain = typed(value)
    is_number = isinstance(value, Unquoted) and type(plain) in (int, float)
    return str(value) if is_number and value not in (str(plain), f"{Decimal(str(plain)):f}") else plain


def _characters_in(value: Any) -> int:
    if isinstance(value, dict):
        return sum(len(key) + _characters_in(item) for key, item in value.items())
    return sum(map(_characters_in, value)) if isinstance(value, list) else len(value or "")


def yaml_value(value: Any, *, in_braces: bool = False) -> str:
    """On one line. Text is bare only where every YAML reader takes it as that text; the rest is written as JSON."""
    plain = _PLAIN if in_braces else _PLAIN_IN_A_BLOCK
    if isinstance(value, str) and plain.fullmatch(value) and value.lower() not in _KEYWORDS:
        return value
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() or each > "\uffff" else f"\\u{ord(each):04x}" for each in text)
