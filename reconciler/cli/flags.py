"""Flags that several commands share, and a check for those that do not go together."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

import click
from click.core import ParameterSource

from azeval.reconciler.core.durations import parse_duration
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


class Duration(click.ParamType[timedelta]):
    """A length of time."""

    name = "duration"

    def convert(self, value: str | timedelta, param: click.Parameter | None, ctx: click.Context | None) -> timedelta:
        duration = value if isinstance(value, timedelta) else parse_duration(value)
        if duration is None:
            self.fail(
                f"`{value}` is not a length of time. Give a number and a unit, such as 30m, 24h or 14d.", param, ctx
            )
        return duration


def refuse_flags(reason: str, *flags: str) -> None:
    """A usage error if one of these flags was given."""
    context = click.get_current_context()
    for param in context.command.params:
        if param.opts[0] in flags and context.get_parameter_source(str(param.name)) != ParameterSource.DEFAULT:
            raise click.UsageError(f"{param.opts[0]} {reason}.", context)
