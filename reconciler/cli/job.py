"""`job`: generation jobs."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from azeval.reconciler.api.catalog import jobs
from azeval.reconciler.authoring.generate.generator import Generator
from azeval.reconciler.cli.base import Group
from azeval.reconciler.cli.catalog import (
    FOLDER,
    confirm_deletion,
    force_option,
    replace_option,
)
from azeval.reconciler.cli.flags import paging_options
from azeval.reconciler.cli.main import INTERRUPTED
from azeval.reconciler.cli.session import CliSession, TerminalPrompter
from azeval.reconciler.core.paging import Paging
from azeval.reconciler.views import jobs as views
from azeval.schemas.jobs import JobKind


def _of_one_kind(function: Callable[..., Any]) -> Callable[..., Any]:
    @click.option("--dataset", is_flag=True, help="Jobs that generate datasets.")
    @click.option("--evaluator", is_flag=True, help="Jobs that generate rubrics.")
    @wraps(function)
    def with_kind(session: CliSession, dataset: bool, evaluator: bool, **arguments: Any) -> Any:
        if dataset == evaluator:
            raise click.UsageError("Pass exactly one of --dataset and --evaluator.", click.get_current_context())
        return function(session, "dataset" if dataset else "evaluator", **arguments)

    return with_kind


@click.group(cls=Group, example="azeval job list --dataset")
def job() -> None:
    """List, collect, cancel and delete generation jobs. Each command takes --dataset or --evaluator."""


@job.command("list", example="azeval job list --evaluator")
@_of_one_kind
@paging_options()
def list_(session: CliSession, kind: JobKind, paging: Paging) -> None:
    """List jobs, newest first."""
    session.output.result(*views.job_list(kind, session.project.jobs.all(kind), paging))


@job.command(example="azeval job show datagen-1f3c --dataset --wait")
@click.argument("job_id", metavar="ID")
@_of_one_kind
@click.option("--wait", is_flag=True, help="Wait until it ends, and exit 1 unless it succeeds.")
@click.option("--output-dir", type=FOLDER, help="Default: beside the config.")
@replace_option
def show(session: CliSession, kind: JobKind, job_id: str, wait: bool, output_dir: Path | None, force: bool) -> int:
    """Show a job, and collect it if it has succeeded.

    Collecting downloads the result and adds it to the config, as `generate` does.
    """
    generator = Generator(session, TerminalPrompter(session), output_dir, force=force)
    error = generator.follow(kind, jobs.find_job(session, kind, job_id), wait=wait)
    session.output.result(*views.job_result(generator.outcomes[kind], session.workspace), error)
    if generator.interrupted:
        return INTERRUPTED
    return 1 if error else 0


@job.command(example="azeval job cancel datagen-1f3c --dataset")
@click.argument("job_id", metavar="ID")
@_of_one_kind
def cancel(session: CliSession, kind: JobKind, job_id: str) -> None:
    """Cancel a job that is still running."""
    found = jobs.cancel(session, kind, job_id)
    session.output.result(found.as_json(), [f"{'Cancelled' if found.state == 'cancelled' else 'Cancelling'} {job_id}."])


@job.command(example="azeval job delete evaluatorgen-9a2b --evaluator")
@click.argument("job_id", metavar="ID")
@_of_one_kind
@force_option
def delete(session: CliSession, kind: JobKind, job_id: str, force: bool) -> None:
    """Delete a job.

    A rubric outlives its job, but a dataset version may go with it. It asks first if runs pin that version.
    """
    output = jobs.plan_deletion(session, kind, job_id)
    if output and output.runs:
        confirm_deletion(session, [views.deletion_warning(output)], job_id, force)
    result = jobs.delete(session, kind, job_id, output)
    session.output.result(result, [views.deleted_line(result, output)])
