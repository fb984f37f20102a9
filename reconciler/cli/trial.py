"""`evaluator try`."""

import json
from typing import Any

import click

from azeval.reconciler.cli.base import Command, preview_option
from azeval.reconciler.cli.catalog import declared_names
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.views.errors import diagnostic_lines
from azeval.schemas.scalars import Unquoted, typed


def _values(_context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    """A list or an object is written in JSON. Only a parameter can be a number."""
    values = {}
    for name, separator, text in (pair.partition("=") for pair in given):
        if not (name and separator):
            raise click.BadParameter(f"write it as {option.metavar}.")
        try:
            values[name] = json.loads(text, parse_constant=str) if text.startswith(("[", "{")) else text
        except (ValueError, RecursionError):
            values[name] = text
        if option.name == "parameters" and values[name] == text:
            values[name] = typed(Unquoted(text))
    return values


@click.command(
    "try",
    cls=Command,
    common=["--row", "--response", "--show-prompt"],
    example=[
        "azeval evaluator try tone --row refund-1",
        'azeval evaluator try tone --row refund-1 --response "No." --show-prompt',
        "azeval evaluator try builtin.f1_score --response Paris --set ground_truth=Paris",
    ],
)
@click.argument("name", shell_complete=declared_names("evaluators"))
@click.option("--row", "row_ids", multiple=True, metavar="ID", help="Its id, or else its number. Repeatable.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Grade the first N rows. Default 3.")
@click.option("--response", metavar="TEXT", help="Grade this in place of the stored response or the target's.")
@click.option("--show-prompt", is_flag=True, help="Also print what the judge is sent, even with no model.")
@click.option("--eval", "eval_name", metavar="NAME", help="Take the rows, mappings and parameters of this eval.")
@click.option("--dataset", metavar="NAME", help="Take the rows of this dataset.")
@click.option("--set", "columns", multiple=True, metavar="COLUMN=TEXT", callback=_values, help="In each row.")
@click.option(
    "--parameter", "parameters", multiple=True, metavar="NAME=VALUE", callback=_values, help="Such as threshold=4."
)
@preview_option
def try_(session: CliSession, **flags: Any) -> int:
    """Grade a few rows straight from the files, and publish nothing.

    It uses the local project's grader, and needs no endpoint. A judge is the `local.model` of azeval.yaml, whose
    provider may bill each row. Exits 1 when a row could not be graded; a failing score exits 0.
    """
    from azeval.reconciler.api.trial import TrialRequest, trial_error, try_evaluator  # late: it loads the local project
    from azeval.reconciler.views.trial import trial_lines

    output = session.output
    with output.status("Grading"):
        trial = try_evaluator(
            session.desired, TrialRequest(**flags), lambda found: output.say(*diagnostic_lines(found))
        )
    error = trial_error(trial)
    output.result(trial, trial_lines(trial), error)
    return 1 if error else 0
