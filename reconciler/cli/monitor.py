"""`monitor`: evals that Foundry runs by itself."""

from datetime import timedelta

import click

from azeval.reconciler.api.monitors import read_status
from azeval.reconciler.cli.base import Group
from azeval.reconciler.cli.flags import Duration
from azeval.reconciler.cli.runs.options import fail_on_option, gate_options
from azeval.reconciler.cli.runs.printing import exit_code
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.core.files import write_atomically
from azeval.reconciler.runs.gates.rules import GateFlags
from azeval.reconciler.runs.monitoring.status import status_error
from azeval.reconciler.views.junit import monitors_xml
from azeval.reconciler.views.monitors import status_lines, status_page


@click.group(cls=Group, example="azeval monitor status")
def monitor() -> None:
    """Check the monitors that azeval.yaml declares. `apply` creates and updates them."""


@monitor.command(
    formats=["markdown"],
    example=["azeval monitor status", "azeval monitor status traffic --since 6h --fail-on pass-rate=0.9"],
)
@click.argument("name", required=False)
@click.option("--since", type=Duration(), default="24h", metavar="TIME", help="How far back to look. Default 24h.")
@fail_on_option("pass-rate=0.8, any-failure or EVALUATOR.mean=4")
@gate_options("fail_on", "baseline")
def status(session: CliSession, name: str | None, since: timedelta, flags: GateFlags) -> int:
    """Tell whether monitors are really grading, and gate on their results.

    The gates are those of each monitor's eval in azeval.yaml, over all its runs in the window. Exits 2 when one is
    breached, and 1 when a monitor is not grading: silence is never a pass.
    """
    report = read_status(session, name, since, flags)
    if flags.junit_file:
        write_atomically(flags.junit_file, monitors_xml(report))
    error = status_error(report)
    session.output.result(report, status_lines(report), error, page=status_page(report), outputs={"gate": report.gate})
    return exit_code(error)
