"""The diff that `migrate` shows, and what came of it."""

from collections.abc import Iterator

from azeval.reconciler.core.wording import listed
from azeval.reconciler.views.terminal import Line, Style, Styled
from azeval.schemas.authoring import MigrateResult

_SIGNS: dict[str, Style] = {"+": "good", "-": "bad", "@": "dim"}


def preview_lines(result: MigrateResult) -> Iterator[Line]:
    for file in result.files:
        yield from (Styled(line, _SIGNS[line[0]]) if line[:1] in _SIGNS else line for line in file.diff.split("\n"))
        yield ""
    for note in result.notes:
        yield [Styled("Note: ", "warn"), note]


def summary_line(result: MigrateResult) -> str:
    if not result.changed:
        return f"{result.config} is already in the {result.dialect} format."
    if not result.written:
        return "Dry run: nothing was written."
    return f"Wrote {listed(file.path for file in result.files)}." if result.files else "Finished the conversion."
