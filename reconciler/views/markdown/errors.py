"""Errors and diagnostics as Markdown."""

from collections.abc import Iterable, Iterator, Sequence

from azeval.reconciler.core.wording import count
from azeval.reconciler.views.markdown.inline import code, prose
from azeval.reconciler.views.markdown.page import Block, heading, table
from azeval.schemas.errors import AzevalError, ConfigError, Diagnostic


def diagnostics_table(diagnostics: Iterable[Diagnostic], fold: str = "") -> Block:
    rows = ((code(item.location), item.severity, prose(item.message), prose(item.fix or "")) for item in diagnostics)
    return table(("Where", "Kind", "What", "Fix"), rows, fold=fold)


def with_error(page: Sequence[Block], error: AzevalError | None) -> list[Block]:
    """Under the page's own heading, if it has one. A breached gate is the page's verdict already."""
    if error is None or (page and error.code == "gate_breached"):
        return list(page)
    return [page[0], error_note(error), *page[1:]] if page else list(error_page(error))


def error_page(error: AzevalError) -> Iterator[Block]:
    if isinstance(error, ConfigError):
        errors = sum(item.severity == "error" for item in error.diagnostics)
        yield heading("bad", f"The eval files have {count(errors, 'error')}")
        yield diagnostics_table(sorted(error.diagnostics, key=lambda item: item.severity))
        return
    yield heading("bad", "azeval could not finish")
    yield error_note(error)


def error_note(error: AzevalError) -> str:
    return f"**Error:** {prose(error.message)} {prose(error.suggestion or '')}".strip()
