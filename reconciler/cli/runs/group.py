"""`azeval run`, and its commands for runs that exist."""

from collections.abc import Sequence
from pathlib import Path

import click

from azeval.reconciler.api import runs as api
from azeval.reconciler.api.accept import accept_build
from azeval.reconciler.api.compare import compare_runs
from azeval.reconciler.api.run_list import earlier_builds, list_runs
from azeval.reconciler.api.side_by_side import started_beside
from azeval.reconciler.cli.base import Group
from azeval.reconciler.cli.flags import paging_options
from azeval.reconciler.cli.runs.agreement import agreement
from azeval.reconciler.cli.runs.options import (
    baseline_name,
    eval_option,
    fail_on_option,
    gate_options,
    label_option,
    run_argument,
    statuses,
    timeout_option,
)
from azeval.reconciler.cli.runs.output import output
from azeval.reconciler.cli.runs.printing import exit_code, print_one
from azeval.reconciler.cli.runs.start import regrade, retry, start
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.core.files import write_atomically
from azeval.reconciler.core.paging import Paging
from azeval.reconciler.runs.gates.rules import GateFlags
from azeval.reconciler.runs.gates.verdict import gate_error
from azeval.reconciler.runs.results.rows import run_json, shortfall_in
from azeval.reconciler.views.comparison import SHOWN_ROWS
from azeval.reconciler.views.html.report import report_html
from azeval.reconciler.views.markdown.run import compared_page
from azeval.reconciler.views.run import accepted_lines, compared_lines
from azeval.reconciler.views.run_documents import comparison_document, list_document
from azeval.reconciler.views.run_list import cancellation_lines, history_lines, history_notes
from azeval.schemas.errors import AzevalError
from azeval.schemas.run_documents import DeletedRun, WrittenReport

_STATES = ("queued", "in_progress", "completed", "failed", "canceled")


@click.group(cls=Group, example=["azeval run start --fail-on regression", "azeval run output list --failed-only"])
def run() -> None:
    """Start runs, read their results, and gate on them.

    Where RUN is left out, it is the eval's last run that was started from here, or else its newest.
    """


for _command in (start, retry, regrade, agreement, output):
    run.add_command(_command)


@run.command(
    formats=["markdown"],
    common=["--eval", "--wait", "--fail-on"],
    example=["azeval run show --eval support-gate", "azeval run show RUN --wait --fail-on pass-rate=0.9"],
)
@run_argument
@click.option("--wait", is_flag=True, help="Wait for the run, and pay for any retries and tries that its gates need.")
@timeout_option
@gate_options()
def show(session: CliSession, name: api.RunName, wait: bool, timeout: float | None, flags: GateFlags) -> int:
    """Show a run's pins and results, and gate on them.

    Exits 2 when a gate is breached, and 1 when a run that is gated or waited for did not complete.
    """
    if timeout is not None and not wait:
        raise click.UsageError("--timeout needs --wait.")
    return print_one(session, api.show(session, name, flags, wait=wait, timeout=timeout))


@run.command(
    formats=["markdown"],
    example=[
        "azeval run compare --eval support-gate",
        "azeval run compare --fail-on regression -o markdown",
        "azeval run compare before.json after.json",
    ],
)
@click.argument("before", required=False, metavar="[BASELINE]", callback=baseline_name)
@click.argument("after", required=False, metavar="[CANDIDATE]", callback=baseline_name)
@eval_option
@click.option("--limit", type=click.IntRange(0), default=SHOWN_ROWS, metavar="N", help="Rows to show. Default 10.")
@fail_on_option("regression, max-broke=0 or max-drop=0.02")
@gate_options("fail_on", "no_gate", "baseline", "junit_file")
def compare(
    session: CliSession, before: str | None, after: str | None, eval_name: str | None, limit: int, flags: GateFlags
) -> int:
    """Tell whether one run is worse than another.

    Each side is a run id, `latest`, `previous`, a label as KEY=VALUE, or an exported file. By default the last run is
    compared with the baseline in azeval.yaml, or else with the run before it. With --fail-on it is compared with the
    last green builds, as `run start` does, and a breach exits 2.
    """
    if other := next((gate for gate in flags.fail_on if not gate.needs_baseline), None):
        raise click.UsageError(f"`{other.text}` is a gate on one run. Give it to `run show`.")
    report = compare_runs(session, before, after, eval_name, flags)
    document, error = comparison_document(report), gate_error(report.gates) or shortfall_in(report)
    outputs = {"comparison": document.conclusion, "gate": report.gate}
    session.output.result(document, compared_lines(report, limit), error, page=compared_page(report), outputs=outputs)
    return exit_code(error)


@run.command(
    common=["--eval", "--output-file"],
    example=[
        "azeval run report --eval support-gate --output-file report.html",
        "azeval run report RUN --group-by category --history 30",
    ],
)
@run_argument
@click.option(
    "--output-file", type=click.Path(path_type=Path, dir_okay=False), default="report.html", help="Default report.html."
)
@click.option(
    "--history",
    type=click.IntRange(0, 100),
    default=10,
    metavar="N",
    help="Earlier builds in the trend; repeats count as one. Default 10.",
)
@gate_options("junit_file")
def report(session: CliSession, name: api.RunName, output_file: Path, history: int, flags: GateFlags) -> int:
    """Write a run as one HTML page.

    It has the verdict of the gates that the run was started with, charts, trend, rows, and a comparison with the
    baseline or else the previous run. Exits 0 whatever the gates say, and 1 if rows are missing.
    """
    if str(output_file) == "-":
        raise click.UsageError("The report goes to a file, not to stdout.")
    judgement = api.report(session, name, flags)
    earlier, agents = earlier_builds(session, judgement, history), started_beside(session, judgement.report.pins)
    write_atomically(output_file, report_html(judgement, earlier, agents))
    document = WrittenReport(
        output_file=str(output_file), run_id=judgement.report.run["id"], gate=judgement.report.gate
    )
    error = shortfall_in(judgement.report)
    session.output.result(document, [f"Wrote the report of {document.run_id} to {output_file}."], error)
    return exit_code(error)


@run.command(
    common=["--reason", "--preview"], example='azeval run accept RUN --reason "Refunds over 500 now go to a manager"'
)
@run_argument
@click.option("--reason", required=True, metavar="TEXT", help="Why, for whoever reviews the change.")
@gate_options("no_gate", "group_by", "junit_file")
def accept(session: CliSession, name: api.RunName, reason: str, flags: GateFlags) -> None:
    """Accept what a red build broke.

    It adds an entry to azeval.yaml, for you to commit, that excuses the failing rows and any lower level it names.
    """
    accepted = accept_build(session, name, flags, reason)
    session.output.result(accepted, accepted_lines(accepted))


@run.command(
    "list",
    common=["--eval", "--limit"],
    example=["azeval run list --eval support-gate", "azeval run list --label prompt=short --all"],
)
@eval_option
@click.option("--status", multiple=True, metavar="STATUS", help=f"Only these: {', '.join(_STATES)}.")
@label_option("Only runs with this label. Repeatable.")
@click.option("--monitors", is_flag=True, help="The runs of monitors and schedules, in place of the others.")
@paging_options()
def list_(
    session: CliSession,
    eval_name: str | None,
    status: Sequence[str],
    labels: dict[str, str],
    monitors: bool,
    paging: Paging,
) -> None:
    """List an eval's runs, and what changed between them.

    The list is newest first, and spans the eval's revisions.
    """
    states = statuses([text.replace("cancelled", "canceled") for text in status], _STATES)
    listing = list_runs(session, eval_name, paging, states, labels, monitors=monitors)
    session.output.result(list_document(listing), history_lines(listing.page.items))
    if not session.output.is_json:
        session.output.say(*history_notes(listing))


@run.command(example="azeval run cancel RUN")
@run_argument
def cancel(session: CliSession, name: api.RunName) -> None:
    """Stop a run. Without RUN, the last that was started from here, and its repeats."""
    done = api.cancel(session, name)
    session.output.result(run_json(done.stopped[-1], done.eval_id), cancellation_lines(done))


@run.command(example="azeval run delete RUN --force")
@run_argument
@click.option("--force", is_flag=True, help="Do not ask.")
def delete(session: CliSession, name: api.RunName, force: bool) -> None:
    """Delete a run and its results."""
    if not name.run_id:
        raise click.UsageError("Name the run to delete.")
    found = api.find_run(session, name)
    session.history.check_writable(found.eval)
    if not force and not session.confirm(f"Delete {found.run.name or name.run_id} and its results?", "--force"):
        raise AzevalError("Nothing was deleted.", code="declined")
    api.delete(session, found)
    session.output.result(DeletedRun(id=name.run_id, eval_id=found.eval_id), [f"Deleted {name.run_id}."])
