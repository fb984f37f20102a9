"""A flag's value that is a length of time."""

from datetime import timedelta

import click

from azeval.reconciler.core.durations import parse_duration


class Duration(click.ParamType[timedelta]):
    name = "duration"

    def convert(self, value: str | timedelta, param: click.Parameter | None, ctx: click.Context | None) -> timedelta:
        duration = value if isinstance(value, timedelta) else parse_duration(value)
        if duration is None:
            self.fail(
                f"`{value}` is not a length of time. Give a number and a unit, such as 30m, 24h or 14d.", param, ctx
            )
        return duration
