"""The paging flags of every command that lists."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from azeval.reconciler.core.paging import Paging


def paging_options(default: int = 20) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Adds --limit, --all and --after, and passes them to the command as `paging`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @click.option(
            "--limit", type=click.IntRange(0), metavar="N", help=f"At most this many; 0 is all. Default: {default}."
        )
        @click.option("--all", "everything", is_flag=True, help="No limit.")
        @click.option("--after", metavar="TOKEN", help="Continue from an earlier page's token.")
        @wraps(function)
        def paged(*args: Any, limit: int | None, everything: bool, after: str | None, **flags: Any) -> Any:
            return function(*args, paging=Paging(default, limit or None, everything or limit == 0, after), **flags)

        return paged

    return decorate
