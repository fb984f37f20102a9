"""Data that remembers where it was written, and the report that points there."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from schemas.errors import ConfigError, Diagnostic

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Place:
    file: Path
    line: int | None = None
    keys: KeyPath = ()
    # JSON is read by a parser that keeps no positions, so its lines are looked up only to report a fault.
    find_line: Callable[[KeyPath], int | None] | None = None


class Map(dict[str, Any]):
    def __init__(self, place: Place) -> None:
        super().__init__()
        self.place = place
        self.places: dict[str, Place] = {}

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key], self.places[key] = value, place

    def spelled(self, *spellings: str) -> str | None:
        return next((key for key in spellings if key in self), None)

    def at(self, *spellings: str) -> Place:
        """Where the first of these keys stands, or else this map."""
        key = self.spelled(*spellings)
        return self.place if key is None else self.places[key]


class Seq(list[Any]):
    def __init__(self, place: Place) -> None:
        super().__init__()
        self.place = place
        self.places: list[Place] = []

    def put(self, value: Any, place: Place) -> None:
        self.append(value)
        self.places.append(place)


class Fault(Exception):
    """A fault after which the rest of a file cannot be read."""

    def __init__(self, place: Place, message: str, fix: str) -> None:
        super().__init__(message)
        self.place, self.message, self.fix = place, message, fix


def shown_path(path: Path, root: Path) -> str:
    """Relative wherever it can be, so that output reads the same on every machine."""
    return Path(os.path.relpath(path, root)).as_posix() if path.anchor == root.anchor else path.name


class Report:
    """Collects every fault, so that one pass shows them all."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._found: dict[Diagnostic, None] = {}

    def error(self, place: Place, message: str, fix: str) -> None:
        self._add("error", place, message, fix)

    def warning(self, place: Place, message: str, fix: str) -> None:
        self._add("warning", place, message, fix)

    def fault(self, fault: Fault) -> None:
        self.error(fault.place, fault.message, fault.fix)

    def absorb(self, other: "Report", *, errors: bool) -> None:
        self._found |= {item: None for item in other._found if errors or item.severity == "warning"}

    def cite(self, place: Place) -> str:
        return self._diagnostic("error", place, "", "").location

    def conclude(self) -> list[Diagnostic]:
        """The warnings, unless there is an error to raise."""
        found = sorted(self._found, key=lambda item: (item.file or "", item.line or 0))
        if any(item.severity == "error" for item in found):
            raise ConfigError(found)
        return found

    def _add(self, severity: Literal["error", "warning"], place: Place, message: str, fix: str) -> None:
        self._found[self._diagnostic(severity, place, message, fix)] = None

    def _diagnostic(self, severity: Literal["error", "warning"], place: Place, message: str, fix: str) -> Diagnostic:
        line = place.find_line(place.keys) if place.find_line else place.line
        return Diagnostic(severity, message, fix, shown_path(place.file, self.root), line)
