"""One pass over a dataset file gives its fingerprint and all that the checks need to know about it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from reconciler.core import limits
from reconciler.core.diagnostics import FileError
from reconciler.core.files import write_atomically
from reconciler.core.fingerprints import RowHasher
from reconciler.core.locations import Location
from reconciler.rows import cache as row_cache
from reconciler.rows.reading import (
    SEED_COLUMN,
    SEED_SETTINGS,
    TURNS,
    OnError,
    as_line,
    is_jsonl,
    jsonl_lines,
    raise_error,
    read_rows,
)
from schemas.errors import AzevalError

_LINES_KEPT = 5
_LONGEST_SEED = 2500


class Shape(BaseModel):
    """The rows that have exactly these columns."""

    columns: tuple[str, ...]
    count: int
    lines: list[int]  # the first few


class RowSummary(BaseModel):
    fingerprint: str
    count: int
    shapes: list[Shape]
    verbatim: bool  # whether every row is published as the line that it is
    first_lines: dict[str, int]  # where each oddity first occurs: "blank:COLUMN", "oversized", "seed:RULE"
    most_turns: tuple[int, int]  # the most turns that a seed without its own cap asks for, and its line

    @cached_property
    def columns(self) -> frozenset[str]:
        """Those that any row has."""
        return frozenset(column for shape in self.shapes for column in shape.columns)

    def lacking(self, column: str) -> tuple[int, list[int]]:
        """How many rows have no such column, and the first of their lines."""
        shapes = [shape for shape in self.shapes if column not in shape.columns]
        return sum(shape.count for shape in shapes), sorted(n for shape in shapes for n in shape.lines)[:_LINES_KEPT]


@dataclass(frozen=True)
class RowFile:
    path: Path
    checksum: str  # of the bytes that were summarised
    summary: RowSummary

    def rows(self) -> Iterator[dict[str, Any]]:
        return (data for _, data, _ in read_rows(self.path, raise_error))

    def lines(self) -> Iterator[str]:
        """Each row as the JSON text that is published."""
        if self.summary.verbatim:
            return (text for _, text in jsonl_lines(self.path))
        return (text or as_line(data) for _, data, text in read_rows(self.path, raise_error))

    def content(self) -> Iterator[bytes]:
        """The JSONL to upload. It fails before its end if the file is no longer the one that was summarised."""
        with suppress(FileError, OSError):
            yield from (f"{line}\n".encode(errors="backslashreplace") for line in self.lines())
            if row_cache.checksum_of(self.path) == self.checksum:
                return
        raise AzevalError(f"{self.path.name} changed after it was planned.", "Run it again.", code="files_changed")


def scan_rows(path: Path, on_error: OnError = raise_error, *, cached: bool = True) -> RowFile:
    """Raises `FileError` when the file cannot be read to its end."""
    try:
        before = path.stat()
        cache = row_cache.folder_for(path, before.st_size) if cached else None
        checksum = row_cache.start_checksum(path, before.st_size)
        if cache and cache.is_dir():
            with suppress(OSError, ValueError):
                return RowFile(path, checksum(), RowSummary.model_validate_json((cache / checksum()).read_bytes()))
        summary, faults = _summarise_all(path, on_error)
        if cache and not faults and path.stat().st_mtime_ns == before.st_mtime_ns:
            with suppress(AzevalError, ValueError):
                write_atomically(cache / checksum(), summary.model_dump_json())
        return RowFile(path, checksum(), summary)
    except OSError as error:
        raise FileError(
            Location(path), f"The file cannot be read: {error.strerror}.", "Check its permissions."
        ) from error


def _summarise_all(path: Path, on_error: OnError) -> tuple[RowSummary, int]:
    faults = 0

    def counted(error: FileError) -> None:
        nonlocal faults
        if (faults := faults + 1) > limits.ERRORS_PER_FILE:
            raise FileError(
                error.location, "Too many faults; the rest of the file was not read.", "Mend those above first."
            )
        on_error(error)

    summary = _summarise(path, counted)
    if not summary.count and not faults:
        raise FileError(Location(path, 1), "The file has no rows.", "Add at least one.")
    return summary, faults


def _summarise(path: Path, on_error: OnError) -> RowSummary:
    hasher, count, verbatim, most_turns = RowHasher(), 0, is_jsonl(path), (0, 0)
    shapes: dict[tuple[str, ...], list[int]] = {}  # the count, then the first lines
    first_lines: dict[str, int] = {}
    for line, row, text in read_rows(path, on_error):
        if (count := count + 1) > limits.ROWS:
            raise FileError(Location(path, line), f"The file has more than {limits.ROWS:,} rows.", "Split it.")
        hasher.add(row, text)
        shape = shapes.setdefault(tuple(row), [0])
        shape[0] += 1
        if shape[0] <= _LINES_KEPT:
            shape.append(line)
        if text is None:
            verbatim = False
        elif len(text) > limits.RUN_ROW_CHARACTERS:
            first_lines.setdefault("oversized", line)
        for column in ("query", "response"):
            if not (value := row.get(column, True)) or (isinstance(value, str) and value.isspace()):
                first_lines.setdefault(f"blank:{column}", line)
        if SEED_COLUMN in row:
            broken, turns = _read_seed(row)
            most_turns = (turns, line) if turns > most_turns[0] else most_turns
            if broken:
                first_lines.setdefault(f"seed:{broken}", line)
    return RowSummary(
        fingerprint=hasher.fingerprint(),
        count=count,
        shapes=[Shape.model_construct(columns=key, count=found[0], lines=found[1:]) for key, found in shapes.items()],
        verbatim=verbatim,
        first_lines=first_lines,
        most_turns=most_turns,
    )


def _read_seed(row: dict[str, Any]) -> tuple[str | None, int]:
    """The rule that a simulation seed breaks, if any, and the turns that the eval's cap must allow it."""
    description, settings = row[SEED_COLUMN], row.get(SEED_SETTINGS) or {}
    if not isinstance(description, str) or not 1 <= len(description.strip()) <= _LONGEST_SEED:
        return f"`{SEED_COLUMN}` must be text of 1 to {_LONGEST_SEED} characters.", 0
    if not isinstance(settings, dict):
        return f"`{SEED_SETTINGS}` must be an object.", 0
    turns, cap = settings.get(TURNS, 1), settings.get("max_num_turns")
    if not isinstance(turns, int) or turns < 1:
        return f"`{TURNS}` must be a whole number from 1 up.", 0
    if isinstance(cap, int):
        return (f"`{TURNS}` is more than the row's `max_num_turns`." if turns > cap else None), 0
    return None, turns
