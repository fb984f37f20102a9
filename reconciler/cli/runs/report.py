"""`run report`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from reconciler.cli.base import Command
from reconciler.cli.runs.gating import GateFlags
from reconciler.cli.runs.lookup import Lookup
from reconciler.cli.runs.options import judging_options, one_run, run_argument
from reconciler.cli.runs.review import review
from reconciler.cli.runs.sides import history_of, repeats_of
from reconciler.cli.session import Session
from reconciler.core.files import write_atomically
from reconciler.core.parallel import gather
from reconciler.core.suggestions import command
from reconciler.runs.history import Found
from reconciler.runs.results import Results
from reconciler.views.html.report import Report
from schemas.errors import AzevalError
from schemas.results import RunReport


@click.command(
    cls=Command,
    example=[
        "azeval run report --eval support-gate --output-file report.html",
        "azeval run report RUN --baseline branch=main --history 30",
    ],
)
@run_argument
@click.option(
    "--output-file", type=click.Path(path_type=Path, dir_okay=False), default="report.html", help="Default report.html."
)
@click.option(
    "--history", type=click.IntRange(0, 100), default=10, metavar="N", help="Earlier runs in the trend. Default 10."
)
@judging_options
def report(
    session: Session,
    run_id: str | None,
    run_flag: str | None,
    eval_name: str | None,
    output_file: Path,
    history: int,
    **flags: Any,
) -> None:
    """Write a run as one HTML page.

    It has the verdict, charts, trend, rows, and a comparison with the baseline or else the previous run. Exits 0 once
    it is written, whatever the gates say.
    """
    if str(output_file) == "-":
        raise click.UsageError("The report goes to a file, not to stdout.")
    lookup = Lookup(session)
    found = lookup.run(eval_name, one_run(run_id, run_flag))
    if found.run.state != "completed":
        message = f"The run `{found.run.id}` did not complete: its status is {found.run.state.replace('_', ' ')}."
        fix = f"See `{command('run', 'show', found.run.id, '--wait')}`."
        raise AzevalError(message, fix, code=f"run_{found.run.state}" if found.run.finished else "run_unfinished")
    with lookup.results(found) as results:
        gating = GateFlags(**flags).gating(lookup, found.eval, results.pins, starting=False)
    runs = [item for item in repeats_of(lookup, found) if item.run.state == "completed"]
    page = Report()
    reviewed = review(lookup, found, runs, replace(gating, baseline=gating.baseline or "previous"), on_row=page.add)
    write_atomically(output_file, page.html(reviewed, _earlier(lookup, found, history)))
    document = {"output_file": str(output_file), "format": "html", "run_id": found.run.id, "gate": reviewed.gate}
    session.output.result(document, [f"Wrote the report of {found.run.id} to {output_file}."])


def _earlier(lookup: Lookup, found: Found, most: int) -> list[RunReport]:
    """Oldest first, and counted row by row: the service's own totals can call a crash a pass."""
    session = lookup.session
    history = history_of(lookup, found.eval) if most else []
    location = next((index for index, item in enumerate(history) if item.run.id == found.run.id), -1)
    runs = [item for item in history[location + 1 :] if item.run.state == "completed"][:most][::-1]
    with session.output.status("Reading earlier runs"):
        read = gather(lambda at: Results(session.project, runs[at].eval, runs[at].run).report(), range(len(runs)))
    return list(read.values())
