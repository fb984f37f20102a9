"""Flags that the `run` commands share."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import click

from reconciler.runs.gate_syntax import Gate, check_baseline, parse_gate

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smh]?)")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def parsed_gates(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> list[Gate]:
    return [parse_gate(text) for text in texts]


def _seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (match := _DURATION.fullmatch(text)):
        raise click.BadParameter(f"`{text}` is not a time such as 90s, 30m or 2h.")
    return float(match[1]) * _UNITS[match[2]]


def _labels(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in texts:
        key, _, value = (part.strip() for part in text.partition("="))  # type: ignore[assignment]
        if not key or not value:
            raise click.BadParameter(f"`{text}` is not KEY=VALUE.")
        if labels.setdefault(key, value) != value:
            raise click.BadParameter(f"`{key}` is given two values.")
    return labels


def not_blank(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    """An unset variable must not quietly select some other run."""
    if text is not None and not text.strip():
        raise click.BadParameter("it is empty. Is its variable unset?")
    return text


def run_name(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if name := not_blank(context, parameter, text):
        check_baseline(name)
    return name


def text_option(*names: str, metavar: str, help: str) -> Callable[[F], F]:
    return click.option(*names, metavar=metavar, callback=not_blank, help=help)


def eval_option(function: F) -> F:
    option = text_option("--eval", "eval_name", metavar="NAME|ID", help="Needed when several evals are declared.")
    return option(function)


def run_argument(function: F) -> F:
    """`[RUN]`, or `--run`; `one_run` makes them one."""
    function = text_option("--run", "run_flag", metavar="ID", help="The same as the RUN argument.")(function)
    return click.argument("run_id", metavar="[RUN]", required=False, callback=not_blank)(eval_option(function))


def one_run(run_id: str | None, run_flag: str | None) -> str | None:
    if run_id and run_flag and run_id != run_flag:
        raise click.UsageError("RUN and --run name different runs.")
    return run_id or run_flag


def label_option(help: str) -> Callable[[F], F]:
    return click.option("--label", "labels", multiple=True, metavar="KEY=VALUE", callback=_labels, help=help)


def allow_missing_option(function: F) -> F:
    help = "Go on when there is no baseline, or nothing in it is comparable."
    return click.option("--allow-missing-baseline", is_flag=True, help=help)(function)


def gate_options(function: F) -> F:
    for option in (
        click.option(
            "--junit",
            "junit_file",
            type=click.Path(path_type=Path, dir_okay=False),
            help="Also write the results as JUnit XML.",
        ),
        click.option("--timeout", metavar="TIME", callback=_seconds, help="Stop waiting after 90s, 30m, 2h..."),
        judging_options,
    ):
        function = option(function)
    return function


def judging_options(function: F) -> F:
    """The flags that `GateFlags` holds."""
    for option in (
        allow_missing_option,
        click.option(
            "--baseline",
            metavar="RUN",
            callback=run_name,
            help="Compare with a run id, `previous`, a label as KEY=VALUE, or an exported file.",
        ),
        click.option("--no-gate", is_flag=True, help="Leave out the gates in azeval.yaml."),
        click.option(
            "--fail-on",
            multiple=True,
            metavar="GATE",
            callback=parsed_gates,
            help="A gate to pass: any-failure, regression, pass-rate=0.8, error-rate=0.05, EVALUATOR.pass-rate=0.9 "
            "or EVALUATOR.mean=4. Repeatable; adds to the gates in azeval.yaml.",
        ),
    ):
        function = option(function)
    return function


def paging_options(default: int) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in (
            text_option("--after", metavar="ID", help="Go on after this one: a continuation token."),
            click.option("--all", "everything", is_flag=True, help="No limit."),
            click.option("--limit", type=click.IntRange(1), metavar="N", help=f"At most this many. Default {default}."),
        ):
            function = option(function)
        return function

    return decorate


def first_page(items: Iterable[T], limit: int | None) -> tuple[list[T], bool]:
    """Up to `limit` items, and whether there are more."""
    taken = list(islice(items, limit + 1 if limit else None))
    return taken[:limit], bool(limit) and len(taken) > (limit or 0)


def statuses(texts: Iterable[str], known: Sequence[str]) -> set[str]:
    """From a repeatable flag whose values may also be joined by commas."""
    wanted = {word.strip().lower() for text in texts for word in text.split(",")}
    if unknown := sorted(wanted - set(known)):
        raise click.UsageError(f"--status takes {', '.join(known)}; not `{unknown[0]}`.")
    return wanted
