"""`run agreement`."""

from collections.abc import Sequence

import click

from azeval.reconciler.api.agreement import read_agreement
from azeval.reconciler.api.runs import RunName
from azeval.reconciler.cli.base import Command
from azeval.reconciler.cli.runs.options import run_argument
from azeval.reconciler.cli.runs.printing import exit_code
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.runs.gates.agreement import parse_kappa_gate
from azeval.reconciler.runs.gates.verdict import gate_error
from azeval.reconciler.runs.results.rows import missing_results
from azeval.reconciler.views.agreement import agreement_blocks
from azeval.reconciler.views.gates import next_steps


@click.command(
    cls=Command,
    formats=["markdown"],
    common=["--eval", "--labels", "--fail-on"],
    example=[
        "azeval run agreement --eval judge-check --labels label",
        "azeval run agreement RUN --labels tone=tone_ok --fail-on kappa=0.7",
    ],
)
@run_argument
@click.option(
    "--labels",
    multiple=True,
    required=True,
    metavar="[EVALUATOR=]COLUMN",
    help="The column that says whether each row should pass. Repeatable.",
)
@click.option("--fail-on", multiple=True, metavar="GATE", help="kappa=0.7 or EVALUATOR.kappa=0.7. Repeatable.")
@click.option("--limit", type=click.IntRange(0), default=10, metavar="N", help="Disputes to show for each. Default 10.")
def agreement(session: CliSession, name: RunName, labels: Sequence[str], fail_on: Sequence[str], limit: int) -> int:
    """Tell whether the evaluators agree with your own labels.

    For each evaluator it shows the confusion table, Cohen's kappa, the rows in dispute, and the threshold that would
    agree best. Exits 2 when a gate is breached, and 1 when there are too few labels to judge it.
    """
    found = read_agreement(session, name, labels, [parse_kappa_gate(text) for text in fail_on])
    error = gate_error(found.gates) or missing_results(found.run_id, found.missing, found.rows)
    blocks = list(agreement_blocks(found, limit))
    session.output.result(found, blocks, error, page=[*blocks, next_steps(found.gates)], outputs={"gate": found.gate})
    return exit_code(error)
