"""`apply` and `create`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from reconciler.cli.base import Command
from reconciler.cli.interrupts import graceful_stop
from reconciler.cli.main import INTERRUPTED
from reconciler.cli.output import Output
from reconciler.cli.plan import conflict_error, parallelism_option, plan_options, plan_outputs
from reconciler.cli.session import Session
from reconciler.core.suggestions import command
from reconciler.core.wording import did_you_mean, listed
from reconciler.engine import saved_plans as saved
from reconciler.engine.apply import Apply
from reconciler.engine.planner import Planned
from reconciler.kinds.evals.desired import DesiredEval
from reconciler.views.apply import apply_lines, progress_line
from reconciler.views.markdown.plan import apply_page, plan_page
from reconciler.views.plan import plan_lines
from schemas.errors import AzevalError
from schemas.plan import Change, Plan, PlanOptions


@click.command(
    cls=Command,
    formats=["markdown"],
    example=["azeval apply", "azeval apply --auto-approve --prune", "azeval apply plan.json"],
)
@click.argument("plan_file", required=False, type=click.Path(path_type=Path))
@plan_options
@click.option("--auto-approve", is_flag=True, help="Do not ask.")
@parallelism_option
def apply(session: Session, plan_file: Path | None, auto_approve: bool, parallelism: int, **flags: Any) -> int:
    """Make the project match the files.

    Shows the plan and asks. Without a terminal it needs --auto-approve, or a PLAN_FILE from `plan --out`.
    """
    if plan_file is None:
        planned = _plan(session, PlanOptions(**flags), parallelism)
    elif any(flags.values()):
        raise click.UsageError("A saved plan already holds its flags; give them to `azeval plan --out` instead.")
    else:
        shown = saved.load_plan(plan_file)
        saved.check_same_project(shown, session.endpoint)
        saved.check_same_files(shown, session.desired)
        planned = _plan(session, shown.options, parallelism)
        saved.check_same_remote(shown, planned)
    return _carry_out(session, planned, parallelism, ask=not (auto_approve or plan_file))


@click.command(cls=Command, example=["azeval create", "azeval create support-gate"])
@click.argument("name", required=False)
@click.option("--from-file", metavar="FILE", help="The config file; the same as --path.")
@click.option("--overwrite-drift", is_flag=True, help="Publish over versions that were made elsewhere.")
@parallelism_option
def create(session: Session, name: str | None, from_file: str | None, overwrite_drift: bool, parallelism: int) -> int:
    """Register everything that is declared, or the eval NAME and what it needs. It never asks."""
    session.options.path = from_file or session.options.path
    evals = session.desired.of(DesiredEval)
    if name is not None and name not in evals:
        fix = did_you_mean(name, evals, f"The config declares {listed(evals) or 'no eval'}.")
        raise AzevalError(f"No eval is called `{name}`.", fix, code="unknown_eval")
    options = PlanOptions(targets=[f"eval.{name}"] if name else [], overwrite_drift=overwrite_drift)
    return _carry_out(session, _plan(session, options, parallelism), parallelism, ask=False, describe=_as_azd_would)


def _plan(session: Session, options: PlanOptions, workers: int, *, explained: bool = True) -> Planned:
    planner = replace(session.planner, workers=workers)
    with session.output.status("Planning"):
        return planner.plan(options, explained=explained)


def _carry_out(
    session: Session,
    planned: Planned,
    workers: int,
    *,
    ask: bool,
    describe: Callable[[Plan], dict[str, Any]] = Plan.model_dump,
) -> int:
    output, shown = session.output, planned.plan
    output.show(["", *plan_lines(shown)])
    output.annotate(shown.warnings, session.workspace.root)
    if error := conflict_error(shown):
        output.result(describe(shown), (), error, page=plan_page(shown), outputs=plan_outputs(shown))
        return 1
    if ask and shown.pending:
        output.show([""])
        if output.format == "markdown" and session.interactive:
            output.say(*plan_lines(shown), "")
        if not session.confirm(f"Apply these changes to {shown.project}?", "--auto-approve, or a saved plan"):
            raise AzevalError("Apply was declined. Nothing was changed.", code="declined")
        # The question may have stood for hours.
        planned = _plan(session, shown.options, workers, explained=False)
        saved.check_same_remote(shown, planned)
    output.show([""] if shown.pending else [])
    with graceful_stop(json_output=output.is_json) as stop, output.status("Applying") as set_status:
        progress = _Progress(output, set_status, len(planned.plan.pending))
        result = Apply(planned, session.desired, session.apply_context, progress).run(workers, stop)
    error = _interrupted() if stop.is_set() else _failure(result)
    output.result(describe(result), apply_lines(result), error, page=apply_page(result), outputs=plan_outputs(result))
    return INTERRUPTED if stop.is_set() else 1 if error else 0


def _interrupted() -> AzevalError:
    return AzevalError("Interrupted.", "Run the command again to finish the job.", code="interrupted")


def _failure(result: Plan) -> AzevalError | None:
    if failed := [change.address for change in result.changes if change.outcome and change.outcome.status == "failed"]:
        fix = "What was applied stays. Mend the cause and run the command again; it picks up where this stopped."
        return AzevalError(f"Could not apply {listed(failed)}.", fix, code="apply_failed")
    return None


def _as_azd_would(result: Plan) -> dict[str, Any]:
    """The plan document, with the fields that scripts read from `azd ai eval create`."""
    document = result.model_dump()
    evals = [{"id": item.after.id, "name": item.name} for item in result.changes if item.kind == "eval" and item.after]
    if result.conflicts or _failure(result):
        done = [item.address for item in result.changes if item.outcome and item.outcome.status == "applied"]
        return document | {"status": "failed", "artifacts": done, "recovery_command": command("create")}
    return document | {"evals": evals} | (evals[0] if len(evals) == 1 else {})


class _Progress:
    def __init__(self, output: Output, set_status: Callable[[str], None], total: int) -> None:
        self._output = output
        self._set_status = set_status
        self._total = total
        self._running: list[str] = []
        self._done: set[str] = set()

    def started(self, change: Change) -> None:
        self._running.append(change.address)
        self._refresh()

    def finished(self, change: Change) -> None:
        self._running = [address for address in self._running if address != change.address]
        self._done.add(change.address)
        self._output.say(progress_line(change))
        self._refresh()

    def _refresh(self) -> None:
        doing = listed(self._running, most=2) or "waiting for the project to list them"
        self._set_status(f"Applying ({len(self._done)}/{self._total}): {doing}")
