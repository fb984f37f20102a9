"""Reads files as text: always UTF-8, with or without a byte-order mark."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.limits import MIB, ROW_CHARACTERS
from azeval.reconciler.core.locations import Location
from azeval.schemas.errors import AzevalError


@contextmanager
def reporting_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"The file cannot be read: {error.strerror}."
        raise FileError(Location(path), message, "Check its path and permissions.") from error


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    try:
        with reporting_os_errors(path), path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        fix = 'Save it as UTF-8. In Excel that is "CSV UTF-8"; in PowerShell, `-Encoding utf8`.'
        raise FileError(Location(path, _first_undecodable_line(path)), "The file is not UTF-8.", fix) from error


def read_text(path: Path, most_bytes: int, fix: str = "Split it into smaller files.") -> str:
    with open_text(path) as file:
        if path.stat().st_size > most_bytes:
            raise FileError(Location(path), f"The file is larger than the limit of {most_bytes // MIB} MiB.", fix)
        return file.read(most_bytes)


def _first_undecodable_line(path: Path) -> int | None:
    with path.open(encoding="utf-8", errors="replace") as file:
        number = 1
        while piece := file.readline(MIB):
            if "\ufffd" in piece:
                return number
            number += piece.endswith("\n")
    return None


def row_too_long(location: Location) -> FileError:
    return FileError(location, f"The row is longer than the limit of {ROW_CHARACTERS // MIB} MiB.", "Shorten it.")


def read_versioned(path: Path, most_bytes: int, *, kind: str, newest: int, code: str) -> Any:
    """Reads JSON that azeval wrote, unless a later release did. Callers word `FileError` and the decoder's errors."""
    document = json.loads(read_text(path, most_bytes))
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > newest:
        message = f"{path} has {kind} format {version}, and this azeval reads up to {newest}."
        raise AzevalError(message, "Upgrade azeval.", code=code)
    return document
