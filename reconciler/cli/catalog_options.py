"""Options and paging that the commands for evals, datasets, evaluators and jobs share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from reconciler.cli.session import Session
from reconciler.views.terminal import Line, Part, Styled, table
from schemas.errors import AzevalError

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_LIMIT = 20

force_option = click.option("--force", is_flag=True, help="Do not ask.")


def paging_options(function: F) -> F:
    function = click.option("--after", metavar="TOKEN", help="Go on from an earlier page's token.")(function)
    function = click.option("--all", "everything", is_flag=True, help="Every entry.")(function)
    return click.option("--limit", type=click.IntRange(1), help=f"Entries to show. Default: {DEFAULT_LIMIT}.")(function)


@dataclass(frozen=True)
class Listed:
    token: str
    document: dict[str, Any]
    cells: Sequence[Part]


def show_page(
    session: Session,
    header: Sequence[str],
    entries: Sequence[Listed],
    when_empty: str,
    *,
    limit: int | None,
    everything: bool,
    after: str | None,
) -> None:
    if everything and limit:
        raise click.UsageError("--all and --limit exclude each other.")
    tokens = [entry.token for entry in entries]
    if after and after not in tokens:
        raise AzevalError(f"`{after}` is not in this list.", "List again without --after.", code="usage")
    rest = entries[tokens.index(after) + 1 :] if after else entries
    page = rest if everything else rest[: limit or DEFAULT_LIMIT]
    token = page[-1].token if len(page) < len(rest) else None
    document = {
        "items": [entry.document for entry in page],
        "count": len(page),
        "total_count": len(entries),
        "continuation_token": token,
    }
    lines: list[Line] = table(header, [entry.cells for entry in page]) if page else [when_empty]
    if token:
        lines += ["", Styled(f"{len(page)} of {len(entries)}. For more, pass --all or --after {token}", "dim")]
    session.output.result(document, lines)


def confirm_deletion(session: Session, consequences: Sequence[Line], question: str, force: bool) -> None:
    session.output.say(*consequences)
    if not force and not session.confirm(question, "--force"):
        raise AzevalError("Nothing was deleted.", code="declined")


def declared_names(catalog: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Shell completion, from the config alone: pressing Tab never calls a service."""

    def complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        from reconciler.authoring.config_file import ConfigFile
        from reconciler.config.workspace import find_workspace

        try:
            names = ConfigFile(find_workspace()).names(catalog)
        except AzevalError:
            return []
        return [name for name in names if name.startswith(start) and name.isprintable()]

    return complete
