"""`apply` and `create`."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import click

from azeval.reconciler.api import reconcile
from azeval.reconciler.cli.base import Command, preview_option
from azeval.reconciler.cli.interrupts import graceful_stop
from azeval.reconciler.cli.main import INTERRUPTED
from azeval.reconciler.cli.plan import parallelism_option, plan_options
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.views.apply import ApplyProgress, apply_lines, create_document
from azeval.reconciler.views.markdown.plan import apply_page, plan_page
from azeval.reconciler.views.plan import plan_lines, plan_outputs
from azeval.reconciler.views.previews import preview_lines
from azeval.schemas.plan import Plan, PlanOptions
from azeval.schemas.previews import Preview

auto_approve_option = click.option("--auto-approve", is_flag=True, help="Do not ask.")


@click.command(
    cls=Command,
    formats=["markdown"],
    common=["--auto-approve", "--preview", "--prune"],
    example=["azeval apply", "azeval apply --auto-approve --prune", "azeval apply plan.json"],
)
@click.argument("plan_file", required=False, type=click.Path(path_type=Path))
@plan_options
@preview_option
@auto_approve_option
@parallelism_option
def apply(session: CliSession, plan_file: Path | None, auto_approve: bool, parallelism: int, **flags: Any) -> int:
    """Make the project match the files.

    Shows the plan and asks. Without a terminal it needs --auto-approve, or a PLAN_FILE from `plan --out`.
    """
    if plan_file and any(flags.values()):
        raise click.UsageError("A saved plan already holds its flags; give them to `azeval plan --out` instead.")
    saved = reconcile.load_saved_plan(session, plan_file) if plan_file else None
    terminal = Terminal(session, asks=not (auto_approve or saved))
    return terminal.report(reconcile.apply(session, saved or PlanOptions(**flags), terminal, parallelism))


@click.command(cls=Command, example=["azeval create", "azeval create support-gate"])
@click.argument("name", required=False)
@click.option("--from-file", metavar="FILE", help="The config file; the same as --path.")
@click.option("--overwrite-drift", is_flag=True, help="Publish over versions that were made elsewhere.")
@preview_option
@parallelism_option
def create(
    session: CliSession, name: str | None, from_file: str | None, overwrite_drift: bool, parallelism: int
) -> int:
    """Register everything that is declared, or the eval NAME and what it needs. It never asks."""
    if from_file and session.options.path not in (None, from_file):
        raise click.UsageError("--from-file and --path name different configs. Keep one.")
    session.options.path = from_file or session.options.path
    targets = [] if name is None else [reconcile.eval_address(session, name)]
    options, terminal = PlanOptions(targets=targets, overwrite_drift=overwrite_drift), Terminal(session, asks=False)
    return terminal.report(reconcile.apply(session, options, terminal, parallelism), create_document)


class Terminal(reconcile.Operator):
    """Shows a plan, asks about it, and shows how applying it goes."""

    def __init__(self, session: CliSession, *, asks: bool) -> None:
        self._session, self._output, self.asks = session, session.output, asks

    def planning(self) -> AbstractContextManager[object]:
        return self._output.status("Planning")

    def show_expired(self, previews: Sequence[Preview]) -> None:
        self._output.show(["", *preview_lines(previews)])

    def show(self, plan: Plan) -> None:
        if plan.preview and plan.options.destroy:
            self._output.show(["", f"Destroying the preview `{plan.preview}`, and nothing of main."])
        self._output.show(["", *plan_lines(plan)])
        self._output.annotate(plan.warnings, self._session.workspace.root)

    def approves(self, plan: Plan) -> bool:
        self._output.show([""])
        if self._output.format == "markdown" and self._session.interactive:
            self._output.say(*plan_lines(plan), "")
        flag = "--auto-approve" if plan.options.destroy else "--auto-approve, or a saved plan"
        return self._session.confirm(f"Apply these changes to {plan.project}?", flag)

    @contextmanager
    def applying(self, plan: Plan) -> Iterator[tuple[ApplyProgress, threading.Event]]:
        output = self._output
        output.show([""] if plan.pending else [])
        with graceful_stop(json_output=output.is_json) as stop, output.status("Applying") as set_status:
            # A log gets the table of results, and would only say everything twice.
            say = output.say if sys.stderr.isatty() else None
            yield ApplyProgress(set_status, len(plan.pending), say), stop

    def report(self, applied: reconcile.Applied, document: Callable[[Plan], Any] = lambda plan: plan) -> int:
        """Shows the result, and returns the exit code."""
        plan, error = applied.plan, applied.error
        lines, page = (apply_lines(plan), apply_page(plan)) if applied.has_started else ((), plan_page(plan))
        self._output.result(document(plan), lines, error, page=page, outputs=plan_outputs(plan))
        if error is None:
            return 0
        return INTERRUPTED if error.code == "interrupted" else 1
