"""Errors and warnings about the user's files, each with its file and line."""

import os
from pathlib import Path
from typing import Literal

from azeval.reconciler.core.locations import Location
from azeval.schemas.errors import ConfigError, Diagnostic


class FileError(Exception):
    """An error after which the rest of a file cannot be read."""

    def __init__(self, location: Location, message: str, fix: str) -> None:
        super().__init__(message)
        self.location, self.message, self.fix = location, message, fix


def shown_path(path: Path, root: Path) -> str:
    """Relative wherever it can be, so that output reads the same on every machine."""
    return Path(os.path.relpath(path, root)).as_posix() if path.anchor == root.anchor else path.name


class Diagnostics:
    """Collects every error, so that one pass shows them all."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._found: dict[Diagnostic, None] = {}

    def error(self, location: Location, message: str, fix: str) -> None:
        self._add("error", location, message, fix)

    def warning(self, location: Location, message: str, fix: str) -> None:
        self._add("warning", location, message, fix)

    def add(self, error: FileError) -> None:
        self.error(error.location, error.message, error.fix)

    def absorb(self, other: "Diagnostics", *, errors: bool) -> None:
        self._found |= {item: None for item in other._found if errors or item.severity == "warning"}

    def cite(self, location: Location) -> str:
        return self._diagnostic("error", location, "", "").location

    @property
    def found(self) -> list[Diagnostic]:
        return sorted(self._found, key=lambda item: (item.file or "", item.line or 0))

    def conclude(self) -> list[Diagnostic]:
        """The warnings, unless there is an error to raise."""
        found = self.found
        if any(item.severity == "error" for item in found):
            raise ConfigError(found)
        return found

    def _add(self, severity: Literal["error", "warning"], location: Location, message: str, fix: str) -> None:
        self._found[self._diagnostic(severity, location, message, fix)] = None

    def _diagnostic(
        self, severity: Literal["error", "warning"], location: Location, message: str, fix: str
    ) -> Diagnostic:
        line = location.find_line(location.keys) if location.find_line else location.line
        return Diagnostic(severity, message, fix, shown_path(location.file, self.root), line)
