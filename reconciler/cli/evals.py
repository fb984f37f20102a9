"""`list`, `show` and `delete`, for evals."""

import click

from azeval.reconciler.api.catalog import evals
from azeval.reconciler.cli.base import Command, preview_option
from azeval.reconciler.cli.catalog import confirm_deletion, declared_names, force_option, previews_option
from azeval.reconciler.cli.flags import paging_options
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.core.paging import Paging
from azeval.reconciler.core.wording import count
from azeval.reconciler.views import catalog as views

_eval_argument = click.argument("reference", metavar="EVAL", shell_complete=declared_names("evals"))


@click.command(
    "list", cls=Command, common=["--name", "--all"], example=["azeval list", "azeval list --name gate --all"]
)
@click.option("--name", metavar="TEXT", help="Only names that contain this, in any case.")
@previews_option
@paging_options()
@preview_option
def list_(session: CliSession, name: str | None, previews: bool, paging: Paging) -> None:
    """List the project's evals, newest first. Each revision of an eval is one of them."""
    session.output.result(*views.eval_list(evals.list_evals(session, name, previews=previews), paging, name))


@click.command(cls=Command, example="azeval show support-gate")
@_eval_argument
@preview_option
def show(session: CliSession, reference: str) -> None:
    """Show one eval, by name or id. A name means its current revision."""
    found, *earlier = evals.find_eval(session, reference)
    session.output.result(found.document, views.eval_lines(found, earlier))


@click.command(cls=Command, example=["azeval delete eval_68f0c2", "azeval delete old-gate --all-revisions --force"])
@_eval_argument
@click.option("--all-revisions", is_flag=True, help="Every revision of this name, with all their runs.")
@force_option
@preview_option
def delete(session: CliSession, reference: str, all_revisions: bool, force: bool) -> None:
    """Delete an eval, by name or id, and its runs with it."""
    deletion = evals.plan_deletion(session, reference, all_revisions=all_revisions)
    what = count(len(deletion.evals), "eval")
    confirm_deletion(session, views.eval_deletion_lines(deletion), what, force)
    result = evals.delete(session, deletion)
    session.output.result(result, [f"Deleted {what} and {count(result.runs_deleted, 'run')}."])
