"""Flags that the `run` commands share. Each decorator hands its command one value."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from azeval.reconciler.api.runs import RunName
from azeval.reconciler.cli.base import preview_option
from azeval.reconciler.core.durations import parse_duration
from azeval.reconciler.runs.gates.parse import check_baseline, parse_gate
from azeval.reconciler.runs.gates.rules import GateFlags

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]


def _seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if (duration := parse_duration(text if text[-1:].isalpha() else f"{text}s")) is None:
        raise click.BadParameter(f"`{text}` is not a time such as 90s, 30m or 2h.")
    return duration.total_seconds()


def pairs(_: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in texts:
        key, _equals, value = (part.strip() for part in text.partition("="))
        if not key or not value:
            raise click.BadParameter(f"`{text}` is not {parameter.metavar}.")
        values.setdefault(key, []).append(value)
    return values


def _labels(context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    labels = pairs(context, parameter, texts)
    if twice := next((key for key, values in labels.items() if len(set(values)) > 1), None):
        raise click.BadParameter(f"`{twice}` is given two values.")
    return {key: values[0] for key, values in labels.items()}


def baseline_name(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name:
        check_baseline(name)
    return name


def label_option(help: str) -> Decorator:
    return click.option("--label", "labels", multiple=True, metavar="KEY=VALUE", callback=_labels, help=help)


timeout_option = click.option("--timeout", metavar="TIME", callback=_seconds, help="Stop waiting after 90s, 30m, 2h...")


def eval_option(function: Function) -> Function:
    option = click.option("--eval", "eval_name", metavar="NAME|ID", help="Needed when several evals are declared.")
    return option(preview_option(function))


def run_argument(function: Function) -> Function:
    """`[RUN]`, `--run` and `--eval`, as `name`."""

    @click.argument("run_id", metavar="[RUN]", required=False)
    @eval_option
    @click.option("--run", "run_flag", metavar="ID", help="The same as the RUN argument.")
    @wraps(function)
    def named(*args: Any, run_id: str | None, run_flag: str | None, eval_name: str | None, **others: Any) -> Any:
        if run_id and run_flag and run_id != run_flag:
            raise click.UsageError("RUN and --run name different runs.")
        return function(*args, name=RunName(run_id or run_flag, eval_name), **others)

    return named


def fail_on_option(examples: str) -> Decorator:
    return click.option(
        "--fail-on",
        multiple=True,
        metavar="GATE",
        callback=lambda _, __, texts: [parse_gate(text) for text in texts],
        help=f"A gate to pass, such as {examples}. Repeatable.",
    )


_GATE_OPTIONS: dict[str, Decorator] = {
    "fail_on": fail_on_option(
        "pass-rate=0.8, any-failure[category=safety], EVALUATOR.mean=4, latency-p95=3s, regression or max-broke=0"
    ),
    "no_gate": click.option("--no-gate", is_flag=True, help="Apply only the gates of --fail-on."),
    "baseline": click.option(
        "--baseline",
        metavar="RUN",
        callback=baseline_name,
        help="A run id, a label as KEY=VALUE, or an exported file. Default: the last ten green builds.",
    ),
    "group_by": click.option("--group-by", metavar="COLUMN", help="Add a table of the results by this column."),
    "junit_file": click.option(
        "--junit", "junit_file", type=click.Path(path_type=Path, dir_okay=False), help="Also write JUnit XML."
    ),
}


def gate_options(*left_out: str) -> Decorator:
    """These flags, and any other that is named like a field of `GateFlags`, as `flags`."""

    def decorate(function: Function) -> Function:
        @wraps(function)
        def gated(*args: Any, **given: Any) -> Any:
            flags = {field.name: given.pop(field.name) for field in fields(GateFlags) if field.name in given}
            return function(*args, flags=GateFlags(**flags), **given)

        decorated: Function = gated
        for name, option in reversed(_GATE_OPTIONS.items()):
            if name not in left_out:
                decorated = option(decorated)
        return decorated

    return decorate


def statuses(texts: Iterable[str], known: Sequence[str]) -> set[str]:
    """From a repeatable flag whose values may also be joined by commas."""
    wanted = {word.strip().lower() for text in texts for word in text.split(",")}
    if unknown := sorted(wanted - set(known)):
        raise click.UsageError(f"--status takes {', '.join(known)}; not `{unknown[0]}`.")
    return wanted
