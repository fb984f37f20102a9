"""Plan, apply, drift and destroy. They never print or ask: an `Operator` does that for them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import cast

from azeval.reconciler.api.files import load_running_monitors
from azeval.reconciler.api.session import Session
from azeval.reconciler.core.parallel import DEFAULT_PARALLELISM
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.engine import saved_plans
from azeval.reconciler.engine.apply import Apply, Progress, apply_error
from azeval.reconciler.engine.kind import Depth, Graph
from azeval.reconciler.engine.observe import observe
from azeval.reconciler.engine.plan import Planned, conflict_error, unproved_error
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.registry import declare
from azeval.reconciler.rows.remote import RemoteRows
from azeval.schemas.errors import AzevalError, ConfigError
from azeval.schemas.plan import Notice, Plan, PlanOptions
from azeval.schemas.previews import Preview
from azeval.schemas.rules import Rule

_LARGE_CONFIG_BYTES = 16_000


class Operator:
    """Whoever watches an apply. This one shows nothing and is never asked; a front end overrides what it needs."""

    asks = False

    def planning(self) -> AbstractContextManager[object]:
        """Surrounds each read of the project."""
        return nullcontext()

    def show_expired(self, previews: Sequence[Preview]) -> None:
        """The previews that a destroy by age has found."""

    def show(self, plan: Plan) -> None:
        """The plan, before anything is asked or written."""

    def approves(self, plan: Plan) -> bool:
        """Called only if it `asks`, and there is something to do."""
        return True

    def applying(self, plan: Plan) -> AbstractContextManager[tuple[Progress | None, threading.Event]]:
        """Surrounds the writes. It gives who hears of each change, and an event that stops the apply when it is set."""
        return nullcontext((None, threading.Event()))


@dataclass(frozen=True)
class Applied:
    plan: Plan  # with each change's outcome, unless a conflict stopped it before the first write
    error: AzevalError | None  # its code is `conflict`, `apply_failed`, `other_repository` or `interrupted`
    has_started: bool = True


def plan(session: Session, options: PlanOptions, parallelism: int = DEFAULT_PARALLELISM) -> Plan:
    """Raises `ConfigError` where the files do not fit the project. Conflicts are in the plan."""
    return _with_loosened_gates(session, _planner(session, parallelism).plan(options)).plan


def drift(
    session: Session, targets: Sequence[str] = (), *, deep: bool = False, parallelism: int = DEFAULT_PARALLELISM
) -> Plan:
    return _planner(session, parallelism).drift(targets, deep=deep)


def apply(
    session: Session, wanted: PlanOptions | Plan, operator: Operator, parallelism: int = DEFAULT_PARALLELISM
) -> Applied:
    """Makes the project match the files, or carries out a plan from `load_saved_plan`."""
    try:
        planner = _planner(session, parallelism)
        with operator.planning():
            planned = planner.plan_again(wanted) if isinstance(wanted, Plan) else planner.plan(wanted)
            planned = _with_loosened_gates(session, planned)
    except ConfigError:
        if isinstance(wanted, PlanOptions):
            with suppress(AzevalError):  # the errors in the files are what the user must see
                _switch_off_despite_errors(session, wanted.targets, operator)
        raise
    return _carry_out(session, planner, planned, operator)


def destroy(
    session: Session,
    operator: Operator,
    *,
    delete_runs: bool = False,
    older_than: timedelta | None = None,
    owner: str | None = None,
    parallelism: int = DEFAULT_PARALLELISM,
) -> Applied:
    """Deletes the previews that were not used for `older_than`, or else the session's preview, or else main."""
    from azeval.reconciler.api import previews

    is_for_previews = session.preview is not None or older_than is not None
    with operator.planning():
        expired = None if older_than is None else previews.expired(session, owner, older_than)
        planner = previews.destroyer(session, parallelism, owner, expired)
        planned = planner.plan(PlanOptions(prune=True, destroy=True, delete_runs=delete_runs or is_for_previews))
    if expired:
        operator.show_expired(expired)
    return _carry_out(session, planner, planned, operator)


def _with_loosened_gates(session: Session, planned: Planned) -> Planned:
    """Tells a branch's reviewer of each gate that asks less than main's. Only runs record gates, so main is spared."""
    git = session.owners.repository
    if not (session.preview or (git and git.branch and git.branch not in git.main_branches)):
        return planned
    from azeval.reconciler.runs.history.branches import loosened_in_files

    notices = [
        Notice(address=session.desired.of(DesiredEval)[name].address, notice="gate_loosened", detail=f"{text}.")
        for name, text in loosened_in_files(session.history)
    ]
    return replace(planned, notices=[*notices, *planned.notices])


def _carry_out(session: Session, planner: Planner, planned: Planned, operator: Operator) -> Applied:
    shown = planned.plan
    operator.show(shown)
    if shown.conflicts:
        shown = _switch_off(session, planned, operator)
        return Applied(shown, conflict_error(shown), has_started=False)
    if operator.asks and shown.pending:
        if not operator.approves(shown):
            raise AzevalError("Apply was declined. Nothing was changed.", code="declined")
        with operator.planning():  # the question may have stood for hours
            planned = planner.plan_again(shown, explained=False)
    with operator.applying(planned.plan) as (progress, stop):
        result = Apply(planned, session.apply_context, progress).run(planner.workers, stop)
    if stop.is_set():
        error = AzevalError("Interrupted.", "Run the command again to finish the job.", code="interrupted")
        return Applied(result, error)
    return Applied(result, apply_error(result) or unproved_error(result))


def _switch_off(session: Session, planned: Planned, operator: Operator) -> Plan:
    """A conflict stops every write but those that stop a bill. Returns the plan, with their outcomes."""
    shown, urgent = planned.plan, planned.only_switch_offs
    if not urgent.decisions:
        return shown
    if operator.asks:
        operator.show(urgent.plan)
        if not operator.approves(urgent.plan):
            return shown
    with operator.applying(urgent.plan) as (progress, stop):
        done = {item.address: item for item in Apply(urgent, session.apply_context, progress).run(1, stop).changes}
    return shown.model_copy(update={"changes": [done.get(item.address, item) for item in shown.changes]})


def _switch_off_despite_errors(session: Session, targets: Sequence[str], operator: Operator) -> None:
    """Stopping a bill needs azeval.yaml alone."""
    if session.preview or (running := load_running_monitors(session.workspace)) is None:
        return
    nothing = declare(session.workspace, session.settings, ())
    planned = Planner(session.project, session.remote_rows, nothing).decide(PlanOptions(), Depth())
    stopping = [
        decision
        for decision in planned.switch_offs
        if running.isdisjoint([decision.change.name, *(rule.id for rule in cast(list[Rule], decision.remote))])
        and (not targets or decision.change.address in targets)
    ]
    result = _switch_off(session, replace(planned, switch_offs=stopping).only_switch_offs, operator)
    for change in result.changes:
        if change.outcome:
            error = change.outcome.error
            session.reporter.say(f"{change.address} " + (f"is still on. {error}" if error else "was switched off."))


def _planner(session: Session, parallelism: int) -> Planner:
    with _reading_ahead(session, parallelism):
        found = replace(session.planner, workers=parallelism)
    found.project.transport.limit(parallelism)
    return found


@contextmanager
def _reading_ahead(session: Session, parallelism: int) -> Iterator[None]:
    """Signs in and reads the project's lists while a large config is parsed. A small, invalid one sends no request."""
    config, reader = session.workspace.config_path, None
    with suppress(AzevalError):  # whatever is wrong is reported in its turn, after the errors in the files
        if config.is_file() and config.stat().st_size > _LARGE_CONFIG_BYTES:
            nothing = declare(session.workspace, session.settings, ())
            session.project.transport.limit(parallelism)
            reader = threading.Thread(target=_read_lists, args=(session, nothing, session.remote_rows), daemon=True)
            reader.start()
    yield
    if reader:
        reader.join()


def _read_lists(session: Session, nothing: Graph, rows: RemoteRows) -> None:
    with suppress(AzevalError):
        observe(session.project, rows, nothing, PlanOptions(), Depth(is_ahead=True), session.lists)


def load_saved_plan(session: Session, path: Path) -> Plan:
    """The session takes the plan's preview, so call this before anything else."""
    shown = saved_plans.load_plan(path)
    if session.preview not in (None, shown.preview):
        made_for = f"the preview `{shown.preview}`" if shown.preview else "main"
        message = f"This plan was made for {made_for}, not for the preview `{session.preview}`."
        raise AzevalError(message, "Leave out --preview, and unset AZEVAL_PREVIEW.", code="plan_other_project")
    session.options.preview = shown.preview
    saved_plans.check_same_project(shown, session.endpoint)
    return shown


def eval_address(session: Session, name: str) -> str:
    evals = session.desired.of(DesiredEval)
    if name not in evals:
        fix = did_you_mean(name, evals, f"The config declares {listed(evals) or 'no eval'}.")
        raise AzevalError(f"No eval is called `{name}`.", fix, code="unknown_eval")
    return evals[name].address
