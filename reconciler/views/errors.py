"""Errors and diagnostics, as text, as a page and as JSON."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.wording import count
from azeval.reconciler.views.blocks import Block, Headline, Table
from azeval.reconciler.views.terminal import Line, Styled, advice, quoted
from azeval.schemas.errors import AzevalError, ConfigError, Diagnostic


def for_users(error: BaseException) -> AzevalError:
    """Any exception, as a message and a fix."""
    if isinstance(error, AzevalError):
        return error
    if isinstance(error, FileError):
        line = f":{error.location.line}" if error.location.line else ""
        return AzevalError(f"{error.location.file.name}{line}: {error.message}", error.fix, code="invalid_file")
    if isinstance(error, OSError):
        return AzevalError(f"{error.strerror or error}" + (f": {error.filename}" if error.filename else ""), code="os")
    message = f"azeval met something that it did not expect ({type(error).__name__}: {error})."
    return AzevalError(
        message, "This is a bug. Run it again with --debug, and report what that prints.", code="internal"
    )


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


def diagnostics_table(diagnostics: Iterable[Diagnostic]) -> Table:
    rows = [(quoted(item.location), item.severity, item.message, advice(item.fix or "")) for item in diagnostics]
    return Table(("Where", "Kind", "What", "Fix"), rows)


def page_with_error(page: Sequence[Block], error: AzevalError | None) -> list[Block]:
    """The error goes under the page's own headline. A gate's page already says why it failed, and what to do."""
    if error is None or (page and error.code in ("gate_breached", "gate_unjudged")):
        return list(page)
    if isinstance(error, ConfigError) and not page:
        errors = sum(item.severity == "error" for item in error.diagnostics)
        table = diagnostics_table(sorted(error.diagnostics, key=lambda item: item.severity))
        return [Headline("bad", f"The eval files have {count(errors, 'error')}"), table]
    headline, *rest = page or [Headline("bad", "azeval could not finish")]
    return [headline, [Styled("Error: ", "bad"), error.message, " ", advice(error.suggestion or "")], *rest]


def error_json(error: AzevalError) -> dict[str, Any]:
    described: dict[str, Any] = {"code": error.code, "message": error.message}
    if error.suggestion:
        described["suggestion"] = error.suggestion
    if isinstance(error, ConfigError):
        described["diagnostics"] = [asdict(item) for item in error.diagnostics]
    return {"error": described}
