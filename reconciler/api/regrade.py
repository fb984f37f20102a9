"""Grades runs' stored answers again."""

from collections.abc import Sequence

from azeval.reconciler.api.session import Session
from azeval.reconciler.runs.comparison.comparability import needs_regrade
from azeval.reconciler.runs.gates.parse import baseline_kind
from azeval.reconciler.runs.history import baselines
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.regrades import RegradeRequest, find_regrade, is_reusable
from azeval.reconciler.runs.pins.run import Found, failure_of
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.start.preflight import preflight_of
from azeval.reconciler.runs.start.prepare import pin_evaluators, same_graders
from azeval.reconciler.runs.start.regrade import start_regrade
from azeval.reconciler.runs.start.waiting import Waiter
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval
from azeval.schemas.results import Pins
from azeval.schemas.run_documents import Regraded


def regrade_runs(
    session: Session, names: Sequence[str], eval_name: str | None, like: str | None, timeout: float | None
) -> list[Regraded]:
    """Grades stored answers with the evaluators that have changed since: today's, or those of the run `like`."""
    history = session.history
    planned: list[tuple[Results, Found | None, bool]] = []
    for results in [each for name in names for each in _answers(history, name)]:
        revision, pins = _regrading_pins(session, results, eval_name, like)
        request = RegradeRequest(results, revision, pins, list(needs_regrade(results.pins, pins)))
        if not request.labels:
            planned.append((results, None, False))
        elif why := request.obstacle or (None if any(request.answered_rows()) else "every row errored"):
            raise AzevalError(f"The answers of `{results.run.id}` cannot be regraded: {why}.", code="incomparable")
        elif (found := find_regrade(history.catalog, request)) and is_reusable(found, errors_allowed=0):
            planned.append((results, found, True))
        else:
            planned.append((results, start_regrade(history, request), False))
    latest = {each.run.id: each for each in Waiter(history, timeout)([found for _, found, _ in planned if found])}
    for found in latest.values():
        if not found.run.finished:
            fix = "The same command picks it up again."
            raise AzevalError("The time limit passed, and the regrade goes on.", fix, code="timeout")
        if not found.completed:
            raise failure_of(found, f"The regrade `{found.run.id}`")
    return [
        Regraded(
            run_id=results.run.id,
            regrade_run_id=found.run.id if found else None,
            reused=reused,
            before=results.report().summary,
            after=history.results(latest[found.run.id]).report().summary if found else None,
        )
        for results, found, reused in planned
    ]


def _answers(history: History, name: str) -> list[Results]:
    if baseline_kind(name) == "file":
        return [baselines.read_file(name, history.settings.id_column)]
    runs = history.catalog.with_repeats(baselines.run_with_id(history, name))
    return [history.results(found, keep=True) for found in runs if found.completed]


def _regrading_pins(session: Session, results: Results, eval_name: str | None, like: str | None) -> tuple[Eval, Pins]:
    history = session.history
    if like:
        found = history.find(like, eval_name)
        return found.eval, same_graders(found, preflight_of(history))
    name = eval_name or (history.name_of(results.found) if isinstance(results, ProjectResults) else results.pins.eval)
    if name not in history.declared:
        message = f"The files declare no eval `{name}` to take today's evaluators from."
        raise AzevalError(message, "Pass --eval with a declared eval, or --like with a run.", code="no_eval")
    revision, pins, _ = pin_evaluators(session.planner, history.declared[name], preflight_of(history))
    return revision, pins
