"""Plan, apply and drift."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from azeval.reconciler.api.session import Session
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.engine import saved_plans
from azeval.reconciler.engine.apply import Apply, Progress
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.engine.kind import Depth
from azeval.reconciler.engine.observe import observe
from azeval.reconciler.engine.plan import Planned
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.registry import declare
from azeval.reconciler.rows.remote import RemoteRows
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import Plan, PlanOptions

_LARGE_CONFIG_BYTES = 16_000


def planner(session: Session, parallelism: int) -> Planner:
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


def _read_lists(session: Session, nothing: Desired, rows: RemoteRows) -> None:
    with suppress(AzevalError):
        observe(session.project, rows, nothing, PlanOptions(), Depth(), session.lists)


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


def apply(session: Session, planned: Planned, parallelism: int, progress: Progress, stop: threading.Event) -> Plan:
    context = replace(session.apply_context, owner=planned.inputs.desired.owner)
    return Apply(planned, context, progress).run(parallelism, stop)


def eval_address(session: Session, name: str) -> str:
    evals = session.desired.of(DesiredEval)
    if name not in evals:
        fix = did_you_mean(name, evals, f"The config declares {listed(evals) or 'no eval'}.")
        raise AzevalError(f"No eval is called `{name}`.", fix, code="unknown_eval")
    return evals[name].address
