"""`apply` and `create`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from azeval.reconciler.api import reconcile
from azeval.reconciler.cli.base import Command, preview_option
from azeval.reconciler.cli.interrupts import graceful_stop
from azeval.reconciler.cli.main import INTERRUPTED
from azeval.reconciler.cli.plan import parallelism_option, plan_options
from azeval.reconciler.cli.session import Session
from azeval.reconciler.engine.apply import apply_error
from azeval.reconciler.engine.plan import Planned, conflict_error
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.views.apply import ApplyProgress, apply_lines, create_document
from azeval.reconciler.views.markdown.plan import apply_page, plan_page
from azeval.reconciler.views.plan import plan_lines, plan_outputs
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import Plan, PlanOptions

auto_approve_option = click.option("--auto-approve", is_flag=True, help="Do not ask.")


@click.command(
    cls=Command,
    formats=["markdown"],
    example=["azeval apply", "azeval apply --auto-approve --prune", "azeval apply plan.json"],
)
@click.argument("plan_file", required=False, type=click.Path(path_type=Path))
@plan_options
@preview_option
@auto_approve_option
@parallelism_option
def apply(session: Session, plan_file: Path | None, auto_approve: bool, parallelism: int, **flags: Any) -> int:
    """Make the project match the files.

    Shows the plan and asks. Without a terminal it needs --auto-approve, or a PLAN_FILE from `plan --out`.
    """
    if plan_file and any(flags.values()):
        raise click.UsageError("A saved plan already holds its flags; give them to `azeval plan --out` instead.")
    saved = reconcile.load_saved_plan(session, plan_file) if plan_file else None
    planner = reconcile.planner(session, parallelism)
    with session.output.status("Planning"):
        planned = planner.plan_again(saved) if saved else planner.plan(PlanOptions(**flags))
    return carry_out(session, planner, planned, ask=not (auto_approve or saved))


@click.command(cls=Command, example=["azeval create", "azeval create support-gate"])
@click.argument("name", required=False)
@click.option("--from-file", metavar="FILE", help="The config file; the same as --path.")
@click.option("--overwrite-drift", is_flag=True, help="Publish over versions that were made elsewhere.")
@preview_option
@parallelism_option
def create(session: Session, name: str | None, from_file: str | None, overwrite_drift: bool, parallelism: int) -> int:
    """Register everything that is declared, or the eval NAME and what it needs. It never asks."""
    session.options.path = from_file or session.options.path
    targets = [] if name is None else [reconcile.eval_address(session, name)]
    planner = reconcile.planner(session, parallelism)
    with session.output.status("Planning"):
        planned = planner.plan(PlanOptions(targets=targets, overwrite_drift=overwrite_drift))
    return carry_out(session, planner, planned, ask=False, document=create_document)


def carry_out(
    session: Session,
    planner: Planner,
    planned: Planned,
    *,
    ask: bool,
    document: Callable[[Plan], Any] = lambda plan: plan,
) -> int:
    """Shows the plan, asks if it must, applies it and shows the result."""
    output, shown = session.output, planned.plan
    output.show(["", *plan_lines(shown)])
    output.annotate(shown.warnings, session.workspace.root)
    if error := conflict_error(shown):
        output.result(document(shown), (), error, page=plan_page(shown), outputs=plan_outputs(shown))
        return 1
    if ask and shown.pending:
        output.show([""])
        if output.format == "markdown" and session.interactive:
            output.say(*plan_lines(shown), "")
        flag = "--auto-approve" if shown.options.destroy else "--auto-approve, or a saved plan"
        if not session.confirm(f"Apply these changes to {shown.project}?", flag):
            raise AzevalError("Apply was declined. Nothing was changed.", code="declined")
        with output.status("Planning"):  # the question may have stood for hours
            planned = planner.plan_again(shown, explained=False)
    output.show([""] if shown.pending else [])
    with graceful_stop(json_output=output.is_json) as stop, output.status("Applying") as set_status:
        progress = ApplyProgress(output.say, set_status, len(planned.plan.pending))
        result = reconcile.apply(session, planned, planner.workers, progress, stop)
    error = apply_error(result)
    if stop.is_set():
        error = AzevalError("Interrupted.", "Run the command again to finish the job.", code="interrupted")
    output.result(document(result), apply_lines(result), error, page=apply_page(result), outputs=plan_outputs(result))
    return INTERRUPTED if stop.is_set() else 1 if error else 0
