"""What counts as content. Changing anything here republishes every object of every user."""

import hashlib
import json
from threading import Thread
from typing import Any

from azeval.schemas.secrets import Secret

SCHEME = "v1"

_BATCH_BYTES = 4 << 20
_LONG_ROW = 500

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False, check_circular=False).encode


def canonical_row(row: dict[str, Any], text: str | None) -> str:
    """Equal to `canonical(row)`. That spends its time looking for what to escape, and plain text has nothing."""
    if text and len(text) > _LONG_ROW and text.isascii() and "\\" not in text and "\x7f" not in text:
        pairs = [
            f'"{key}":"{row[key]}"' if type(row[key]) is str else f'"{key}":{canonical(row[key])}'
            for key in sorted(row)
        ]
        return f"{{{','.join(pairs)}}}"
    return canonical(row)


def fingerprint(value: Any) -> str:
    return f"{SCHEME}:{hashlib.sha256(canonical(normalised(value)).encode()).hexdigest()}"


def digest(value: Any) -> str:
    """A short token that tells whether something changed. It never decides a version."""
    return fingerprint(value)[-12:]


class RowHasher:
    """A dataset's fingerprint: its parsed rows, in order. Each batch is hashed on another core while more is parsed."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._lines: list[str] = []
        self._size = 0
        self._hashing: Thread | None = None

    def add(self, row: dict[str, Any], text: str | None) -> None:
        """`text` is the JSON that `row` was parsed from, if any."""
        self._lines.append(line := canonical_row(row, text))
        self._size += len(line)
        if self._size > _BATCH_BYTES:
            self._hashing = Thread(target=self._hash.update, args=(self._next_batch(),))
            self._hashing.start()

    def fingerprint(self) -> str:
        self._hash.update(self._next_batch())
        return f"{SCHEME}:{self._hash.hexdigest()}"

    def _next_batch(self) -> bytes:
        batch, self._lines, self._size = "\n".join([*self._lines, ""]).encode(), [], 0
        if self._hashing:
            self._hashing.join()
        return batch


def normalised(value: Any) -> Any:
    """A copy with no nulls in maps or carriage returns in text, with 1.0 as 1, and with secrets revealed."""
    if isinstance(value, Secret):
        value = value.value
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, dict):
        return {key: normalised(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [normalised(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
