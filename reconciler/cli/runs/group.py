"""`azeval run`, and its commands for runs that exist."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import click

from providers.foundry.errors import ServiceError
from reconciler.cli.base import Group
from reconciler.cli.runs.compare import compare
from reconciler.cli.runs.gating import GateFlags
from reconciler.cli.runs.lookup import Lookup
from reconciler.cli.runs.options import (
    eval_option,
    first_page,
    gate_options,
    label_option,
    one_run,
    paging_options,
    run_argument,
    statuses,
)
from reconciler.cli.runs.output import output
from reconciler.cli.runs.printing import print_one
from reconciler.cli.runs.report import report
from reconciler.cli.runs.sides import repeats_of
from reconciler.cli.runs.start import start
from reconciler.cli.runs.verdict import Watched, conclude
from reconciler.cli.session import Session
from reconciler.core.suggestions import command
from reconciler.runs.changes import Change, changes_between
from reconciler.runs.history import Found
from reconciler.runs.results import run_json
from reconciler.views.junit import JUnit
from reconciler.views.run_list import history_lines, stated_counts
from schemas.errors import AzevalError
from schemas.remote import Run

_LISTED = 20
_STATES = ("queued", "in_progress", "completed", "failed", "canceled")


@click.group(cls=Group, example=["azeval run start --fail-on pass-rate=0.9", "azeval run output list --failed-only"])
def run() -> None:
    """Start runs, read their results, and gate on them.

    Where RUN is left out, it is the eval's last run that was started from here, or else its newest.
    """


run.add_command(start)
run.add_command(output)
run.add_command(compare)
run.add_command(report)


@run.command(
    formats=["markdown"],
    example=["azeval run show --eval support-gate", "azeval run show RUN --wait --fail-on pass-rate=0.9"],
)
@run_argument
@click.option("--wait", is_flag=True, help="Wait until the run has finished.")
@gate_options
def show(
    session: Session,
    run_id: str | None,
    run_flag: str | None,
    eval_name: str | None,
    wait: bool,
    timeout: float | None,
    junit_file: Path | None,
    **asked: Any,
) -> int:
    """Show a run's pins and results, and gate on them.

    Exits 2 when a gate is breached, and 1 when a run that is gated or waited for did not complete.
    """
    if timeout is not None and not wait:
        raise click.UsageError("--timeout needs --wait.")
    lookup, flags = Lookup(session), GateFlags(junit_file=junit_file, **asked)
    found = lookup.run(eval_name, one_run(run_id, run_flag))
    with lookup.results(found) as results:
        pins = results.pins
    gating = flags.gating(lookup, found.eval, pins, starting=False)
    watched, junit = Watched(found, repeats_of(lookup, found), pins, flags, gating), JUnit() if junit_file else None
    (watched,) = conclude(lookup, [watched], wait=wait, timeout=timeout, junit=junit)
    return print_one(lookup, watched, junit, junit_file)


@run.command("list", example=["azeval run list --eval support-gate", "azeval run list --label branch=main --all"])
@eval_option
@click.option("--status", multiple=True, metavar="STATUS", help=f"Only these: {', '.join(_STATES)}.")
@label_option("Only runs with this label. Repeatable.")
@paging_options(_LISTED)
def list_(
    session: Session,
    eval_name: str | None,
    status: Sequence[str],
    labels: dict[str, str],
    limit: int | None,
    everything: bool,
    after: str | None,
) -> None:
    """List an eval's runs, and what changed between them.

    The list is newest first, and spans the eval's revisions.
    """
    lookup, states = Lookup(session), statuses([text.replace("cancelled", "canceled") for text in status], _STATES)
    runs = [
        found
        for found in lookup.history(eval_name)
        if (not states or found.run.state in states) and labels.items() <= found.pins.labels.items()
    ]
    ids = [found.run.id for found in runs]
    if after and after not in ids:
        raise AzevalError(f"The list has no run `{after}`.", "Check --after.", code="not_found")
    pairs = list(zip_longest(runs, runs[1:]))[ids.index(after) + 1 if after else 0 :]
    page, more = first_page(pairs, None if everything else limit or _LISTED)
    listed = [(found, changes_between(before.pins, found.pins) if before else []) for found, before in page]
    token = listed[-1][0].run.id if more else None
    document = {"items": [_listed_json(*entry) for entry in listed], "count": len(listed), "total_count": len(runs)}
    session.output.result({**document, "continuation_token": token}, history_lines(listed) if listed else ["No runs."])
    if more and not session.output.is_json:
        session.output.say(f"Showing {len(listed)} of {len(runs):,}. Pass --all, or --after {token}.")


def _listed_json(found: Found, changes: Sequence[Change]) -> dict[str, Any]:
    counts = stated_counts(found)
    return {
        **run_json(found.run, found.eval),
        "pass_rate": counts[0] / counts[1] if counts else None,
        "pins": found.pins.model_dump(),
        "changes": [change.model_dump() for change in changes],
    }


@run.command(example="azeval run cancel RUN")
@run_argument
def cancel(session: Session, run_id: str | None, run_flag: str | None, eval_name: str | None) -> None:
    """Stop a run. Without RUN, the last that was started from here, and its repeats."""
    lookup, run_id = Lookup(session), one_run(run_id, run_flag)
    found = lookup.run(eval_name, run_id)
    if not run_id and not found.started_from(lookup.origin):
        fix = f"To cancel the newest: {command('run', 'cancel', found.run.id)}"
        raise AzevalError("No run of this eval was started from here.", fix, code="no_runs")
    going = [item for item in repeats_of(lookup, found) if not item.run.finished]
    chosen = [found] if run_id or not going else going
    pairs = [(item, _cancelled(session, item)) for item in chosen]
    stopped = [now for item, now in pairs if not item.run.finished and (now.state == "canceled" or not now.finished)]
    if not stopped:
        now = pairs[-1][1]
        raise AzevalError(f"The run `{now.id}` had already finished ({now.state}).", code="run_finished")
    lines = [
        f"Cancelled {now.id}." if now.finished else f"Asked the service to cancel {now.id}; it is still stopping."
        for now in stopped
    ]
    lines += [f"Its repeat goes on: {command('run', 'cancel', item.run.id)}" for item in going if item not in chosen]
    session.output.result(run_json(stopped[-1], found.eval), lines)


def _cancelled(session: Session, found: Found) -> Run:
    """The run as it is after the request."""
    now, runs = found.run, session.project.runs
    if not now.finished:
        refusal = None
        try:
            runs.cancel(found.eval.id, now.id)
        except ServiceError as error:  # it may have finished meanwhile, which only a fresh read tells
            refusal = error
        now = runs.get(found.eval.id, now.id) or now.model_copy(update={"status": "canceled"})
        if refusal and not now.finished:
            raise refusal
    return now


@run.command(example="azeval run delete RUN --force")
@run_argument
@click.option("--force", is_flag=True, help="Do not ask.")
def delete(session: Session, run_id: str | None, run_flag: str | None, eval_name: str | None, force: bool) -> None:
    """Delete a run and its results."""
    if not (run_id := one_run(run_id, run_flag)):
        raise click.UsageError("Name the run to delete.")
    found = Lookup(session).run(eval_name, run_id)
    if not force and not session.confirm(f"Delete {found.run.name or run_id} and its results?", "--force"):
        raise AzevalError("Nothing was deleted.", code="declined")
    session.project.runs.delete(found.eval.id, run_id)
    session.output.result({"id": run_id, "eval_id": found.eval.id, "status": "deleted"}, [f"Deleted {run_id}."])
