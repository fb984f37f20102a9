"""Failures that a user can act on. Anything else is a bug."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


class AzevalError(Exception):
    """What went wrong, a stable code for scripts, and what to do about it."""

    def __init__(self, message: str, suggestion: str | None = None, *, code: str = "error") -> None:
        super().__init__(message)
        self.message = message
        self.suggestion = suggestion
        self.code = code


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning about one line of one file."""

    severity: Literal["error", "warning"]
    message: str
    fix: str | None = None
    file: str | None = None
    line: int | None = None

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file or ""


class ConfigError(AzevalError):
    """Every error found in the project's files, with the warnings found beside them."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        errors = [found for found in self.diagnostics if found.severity == "error"]
        first = f"{errors[0].location}: {errors[0].message}" if errors[0].location else errors[0].message
        more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
        super().__init__(first + more, errors[0].fix, code="invalid_config")
