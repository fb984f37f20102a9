"""Errors and diagnostics, as text and as JSON."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from azeval.reconciler.core.wording import count
from azeval.reconciler.views.terminal import Line, Styled, advice
from azeval.schemas.errors import AzevalError, ConfigError, Diagnostic


def diagnostic_lines(diagnostics: Iterable[Diagnostic]) -> Iterator[Line]:
    for item in diagnostics:
        label = Styled(f"{item.severity}: ", "bad" if item.severity == "error" else "warn")
        yield [Styled(f"{item.location}: " if item.location else "", "bold"), label, item.message]
        if item.fix:
            yield advice(f"    {item.fix}")


def error_lines(error: AzevalError) -> Iterator[Line]:
    if isinstance(error, ConfigError):
        yield from diagnostic_lines(error.diagnostics)
        yield ""
        yield Styled(f"{count(sum(item.severity == 'error' for item in error.diagnostics), 'error')}.", "bad")
        return
    yield [Styled("Error: ", "bad"), error.message]
    if error.suggestion:
        yield advice(error.suggestion)


def error_json(error: AzevalError) -> dict[str, Any]:
    described: dict[str, Any] = {"code": error.code, "message": error.message}
    if error.suggestion:
        described["suggestion"] = error.suggestion
    if isinstance(error, ConfigError):
        described["diagnostics"] = [asdict(item) for item in error.diagnostics]
    return {"error": described}
