"""`job`: generation jobs."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from reconciler.cli.base import Group
from reconciler.cli.catalog_options import Listed, confirm_deletion, force_option, paging_options, show_page
from reconciler.cli.job_progress import Tracker
from reconciler.cli.main import INTERRUPTED
from reconciler.cli.session import Session
from reconciler.core.suggestions import command
from reconciler.kinds.evals.usage import read_usage
from reconciler.views.catalog import fact_lines, moment_text, runs_text
from reconciler.views.jobs import job_status, outcome_json
from reconciler.views.terminal import Part
from schemas.errors import AzevalError
from schemas.jobs import Job, JobKind


def _of_one_kind(function: Callable[..., Any]) -> Callable[..., Any]:
    @click.option("--dataset", is_flag=True, help="Jobs that generate datasets.")
    @click.option("--evaluator", is_flag=True, help="Jobs that generate rubrics.")
    @wraps(function)
    def with_kind(session: Session, dataset: bool, evaluator: bool, **arguments: Any) -> Any:
        if dataset == evaluator:
            raise click.UsageError("Pass exactly one of --dataset and --evaluator.", click.get_current_context())
        return function(session, "dataset" if dataset else "evaluator", **arguments)

    return with_kind


@click.group(cls=Group, example="azeval job list --dataset")
def job() -> None:
    """List, collect, cancel and delete generation jobs. Each command takes --dataset or --evaluator."""


@job.command("list", example="azeval job list --evaluator")
@_of_one_kind
@paging_options
def list_(session: Session, kind: JobKind, **paging: Any) -> None:
    """List jobs, newest first."""
    entries = [
        Listed(
            item.id,
            item.as_json(),
            [item.id, job_status(item), item.name, _version(item), moment_text(item.created_at)],
        )
        for item in session.project.jobs.all(kind)
    ]
    show_page(session, ["ID", "STATUS", "NAME", "VERSION", "CREATED"], entries, f"There are no {kind} jobs.", **paging)


@job.command(example="azeval job show datagen-1f3c --dataset --wait")
@click.argument("job_id", metavar="ID")
@_of_one_kind
@click.option("--wait", is_flag=True, help="Wait until it ends, and exit 1 unless it succeeds.")
@click.option("--output-dir", type=click.Path(path_type=Path, file_okay=False), help="Default: beside the config.")
@click.option("--force", is_flag=True, help="Replace an existing file.")
def show(session: Session, kind: JobKind, job_id: str, wait: bool, output_dir: Path | None, force: bool) -> int:
    """Show a job, and collect it if it has succeeded.

    Collecting downloads the result and adds it to the config, as `generate` does.
    """
    found, tracker = _find(session, kind, job_id), Tracker(session, None, output_dir, force)
    tracker.follow(kind, found.name, found)
    with tracker.interruptible():
        tracker.wait() if wait else tracker.settle(kind, found)
    outcome = tracker.outcomes[kind]
    found = outcome.job or found
    error = None if outcome.status == "failed" and not wait else tracker.error(waited=wait)
    collected: dict[str, Any] = {kind: outcome_json(outcome, session.workspace)} if found.state == "succeeded" else {}
    facts: dict[str, Part] = {
        "Job": found.id,
        "Status": job_status(found),
        "Created": moment_text(found.created_at),
        "Error": found.failure,
    }
    document = {**found.as_json(), "job": found.as_json(), **collected}
    session.output.result(document, [*fact_lines(facts), "", *tracker.lines()], error)
    return INTERRUPTED if tracker.interrupted else 1 if error else 0


@job.command(example="azeval job cancel datagen-1f3c --dataset")
@click.argument("job_id", metavar="ID")
@_of_one_kind
def cancel(session: Session, kind: JobKind, job_id: str) -> None:
    """Cancel a job that is still running."""
    if (found := _find(session, kind, job_id)).state == "running":
        session.project.jobs.cancel(kind, job_id)
        found = session.project.jobs.get(kind, job_id) or found
    if found.state in ("succeeded", "failed"):
        raise AzevalError(
            f"The job {job_id} has already {found.state}, so it cannot be cancelled.", code="job_finished"
        )
    session.output.result(found.as_json(), [f"{'Cancelled' if found.state == 'cancelled' else 'Cancelling'} {job_id}."])


@job.command(example="azeval job delete evaluatorgen-9a2b --evaluator")
@click.argument("job_id", metavar="ID")
@_of_one_kind
@force_option
def delete(session: Session, kind: JobKind, job_id: str, force: bool) -> None:
    """Delete a job.

    A rubric outlives its job, but a dataset version may go with it. It asks first if runs pin that version.
    """
    project, found = session.project, _find(session, kind, job_id)
    output = found.output if kind == "dataset" and found.output and project.datasets.get(*found.output) else None
    version = f"version {output[1]} of the dataset `{output[0]}`" if output else ""
    if output and (runs := read_usage(project, project.evals.all()).runs_on_dataset(*output)):
        warning = f"The service may delete {version} with its job. That would strand {runs_text(runs)}"
        confirm_deletion(session, [warning], f"Delete {job_id}?", force)
    project.jobs.delete(kind, job_id)
    taken = output is not None and project.datasets.get(*output) is None
    document = {"id": job_id, "kind": kind, "status": "deleted", "output_deleted": taken}
    session.output.result(document, [f"Deleted {job_id}" + (f", and with it {version}." if taken else ".")])


def _version(found: Job) -> str:
    return found.output[1] if found.output else ""


def _find(session: Session, kind: JobKind, job_id: str) -> Job:
    if found := session.project.jobs.get(kind, job_id):
        return found
    other = "--evaluator" if kind == "dataset" else "--dataset"
    fix = f"`{command('job', 'list', f'--{kind}')}` shows them. If it is the other kind, pass {other}."
    raise AzevalError(f"There is no {kind} job `{job_id}`.", fix, code="not_found")
