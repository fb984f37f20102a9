"""`destroy` and `preview`."""

from datetime import timedelta

import click

from azeval.reconciler.api import previews, reconcile
from azeval.reconciler.cli.apply import Terminal, auto_approve_option
from azeval.reconciler.cli.base import Command, Group, preview_option
from azeval.reconciler.cli.flags import Duration
from azeval.reconciler.cli.plan import parallelism_option
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.views.previews import preview_lines
from azeval.schemas.previews import PreviewList

owner_option = click.option("--owner", metavar="NAME", help="Whose previews, when the files no longer say.")


@click.command(
    cls=Command,
    formats=["markdown"],
    common=["--preview", "--previews-older-than", "--auto-approve"],
    example=[
        "azeval destroy --preview pr-42",
        "azeval destroy --previews-older-than 14d",
        "azeval destroy --delete-runs",
    ],
)
@preview_option
@click.option(
    "--previews-older-than", "age", type=Duration(), help="Every preview that was not used for this long, such as 14d."
)
@owner_option
@click.option("--delete-runs", is_flag=True, help="Also delete evals that have runs, and those runs.")
@auto_approve_option
@parallelism_option
def destroy(
    session: CliSession,
    age: timedelta | None,
    owner: str | None,
    delete_runs: bool,
    auto_approve: bool,
    parallelism: int,
) -> int:
    """Delete a preview with its runs, or all that this owner made.

    Shows the plan and asks. It never touches what is unstamped or another owner's, or what something else needs.
    """
    is_for_previews = session.preview is not None or age is not None
    if session.preview and age is not None:
        raise click.UsageError("--preview and --previews-older-than exclude each other. Is AZEVAL_PREVIEW set?")
    if owner and not is_for_previews:
        raise click.UsageError("--owner goes only with --preview or --previews-older-than.")
    terminal = Terminal(session, asks=not auto_approve)
    return terminal.report(
        reconcile.destroy(
            session, terminal, delete_runs=delete_runs, older_than=age, owner=owner, parallelism=parallelism
        )
    )


@click.group(cls=Group, example="azeval preview list")
def preview() -> None:
    """See the previews that branches have applied."""


@preview.command("list", example="azeval preview list")
@owner_option
@preview_option
def list_(session: CliSession, owner: str | None) -> None:
    """List this owner's previews, with the time since each was last changed or run."""
    found = previews.list_previews(session, owner)
    session.output.result(PreviewList(items=found), preview_lines(found))
