"""Starts runs, and follows them to their verdicts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from azeval.reconciler.api.runs import choose_eval, declared_evals
from azeval.reconciler.api.session import Session
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.runs.gates.parse import check_label, labels_of, on_label
from azeval.reconciler.runs.gates.rules import GateFlags
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.pins.run import Build, Found, repeat_pins
from azeval.reconciler.runs.sources.base import Request
from azeval.reconciler.runs.start.check import CheckedRun, check_run
from azeval.reconciler.runs.start.follow_up import conclude, stopped
from azeval.reconciler.runs.start.preflight import preflight_of
from azeval.reconciler.runs.start.prepare import Prepared, prepare, prepare_rerun
from azeval.reconciler.runs.start.regrade import start_regrade
from azeval.reconciler.runs.start.send import send_each
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.runs.start.waiting import Waiter
from azeval.schemas.errors import AzevalError


@dataclass(frozen=True)
class StartedRuns:
    runs: Sequence[TrackedRun]
    unstarted: dict[str, AzevalError]  # by eval, or by agent where several answer one eval
    waited: bool = False


def check_runs(
    session: Session,
    eval_name: str | None,
    request: Request,
    flags: GateFlags,
    *,
    repeats: int | None = None,
    every_eval: bool = False,
) -> list[CheckedRun]:
    """Checks every run before the first one starts. Nothing is written or paid for."""
    names = _runnable_evals(session) if every_eval else [choose_eval(session, eval_name)]
    history = session.history
    with session.reporter.progress("Checking"):
        prepared = [_prepare(session, name, request, alone=not every_eval) for name in names]
    if every_eval and request.agent and not any(item.pins.has_target for _, item in prepared):
        raise AzevalError("No eval has a target for the agent to stand in for.", "Leave out --agent.", code="usage")
    # A gate on one evaluator applies to the evals that have it, and some eval must.
    labels = [labels_of(item.pins) for _, item in prepared]
    for gate in flags.fail_on:
        if not any(on_label(gate, own) for own in labels):
            check_label(gate, {label: label for own in labels for label in own})
    return [
        check_run(history, name, item, replace(flags, fail_on=[g for g in flags.fail_on if on_label(g, own)]), repeats)
        for (name, item), own in zip(prepared, labels, strict=True)
    ]


def start_runs(session: Session, checked: Sequence[CheckedRun], *, wait: bool, timeout: float | None) -> StartedRuns:
    """Starts the runs and, with `wait`, follows them to their verdicts."""
    history = session.history
    started = _send(history, checked)
    was_interrupted = any(error.code == "interrupted" for error in started.unstarted.values())
    if was_interrupted or not wait:
        _await_listed(history, [item for item in started.runs if not item.error])
        return started
    return StartedRuns(conclude(history, started.runs, Waiter(history, timeout)), started.unstarted, waited=True)


def _runnable_evals(session: Session) -> list[str]:
    """The evals that --all runs. A preview has no copy of one that is bound by `id`."""

    def has_rows(declared: DesiredEval) -> bool:
        return not session.preview if declared.id else bool(declared.dataset or declared.source)

    names = [item.name for item in declared_evals(session).values() if has_rows(item) and not item.is_continuous]
    if not names:
        raise AzevalError("No eval with rows is declared.", f"Add one with `{command('init')}`.", code="no_eval")
    return names


def _send(history: History, checked: Sequence[CheckedRun]) -> StartedRuns:
    """An eval that the project refuses does not stop the others."""
    runs: list[TrackedRun] = []
    unstarted: dict[str, AzevalError] = {}
    for item in checked:
        pins = item.prepared.pins
        name = pins.answered_by if pins.side_by_side else item.eval_name
        try:
            for request in item.regrades:
                start_regrade(history, request)
            started = send_each(history, [item.prepared.with_pins(repeat=pin) for pin in repeat_pins(item.repeats)])
        except AzevalError as error:
            unstarted[name] = error
        except KeyboardInterrupt:
            fix = f"See `{command('run', 'list', '--eval', item.eval_name)}` before you start another."
            unstarted[name] = AzevalError("Interrupted. The run may have started.", fix, code="interrupted")
        else:
            pins = pins.model_copy(update={"repeat": started[0].pins.repeat})
            build = Build(item.eval_name, pins, item.prepared.eval, started)
            runs.append(TrackedRun(build, started[0], item.flags, item.gating, item.prepared))
        if name in unstarted and unstarted[name].code == "interrupted":
            return StartedRuns(stopped(history, runs, AzevalError("Interrupted.", code="interrupted")), unstarted)
    return StartedRuns(runs, unstarted)


def _await_listed(history: History, runs: Sequence[TrackedRun]) -> None:
    """The runs have started whatever happens here, so Ctrl-C still leads to their ids."""
    with suppress(KeyboardInterrupt), history.reporter.progress("Waiting until the run is listed"):
        for item in runs:
            if not history.project.runs.await_listed(item.found.eval_id, [found.run.id for found in item.runs]):
                history.reporter.warn(
                    f"{item.found.run.id} is not listed yet, so name it by its id in the next command."
                )


def _prepare(session: Session, name: str, request: Request, *, alone: bool) -> tuple[str, Prepared]:
    """With the name that azeval.yaml knows the eval by."""
    history, preflight = session.history, preflight_of(session.history)
    declared = history.declared.get(name)
    git = history.repository
    recorded = {
        "commit": git.commit or None,
        "branch": git.branch or None,
        "edits": git.edits or None,
        "labels": dict(request.labels),
    }
    if not alone and not (declared and declared.agent):
        request = replace(request, agent_version=None)
    if not alone and not (declared and declared.target and declared.grades_rows):
        request = replace(request, agent=None)
    if declared and (declared.dataset or declared.source or not declared.id):
        return name, prepare(session.planner, declared, request, preflight).with_pins(**recorded)
    runs = history.catalog.runs_of(history.revisions(name)[0])
    last: Found | None = next((found for found in runs if found.stands_alone and not found.pins.selection), None)
    if last is None:
        message = f"`{name}` has no rows in the config, and no earlier run whose rows could be used again."
        raise AzevalError(message, "Declare it under `evals`, with a `dataset` or a `source`.", code="no_rows")
    history.reporter.say(f"Using the data source of {last.run.id}, the last run of {name}.")
    prepared = prepare_rerun(history.catalog.reread(last), request, preflight).with_pins(**recorded)
    return name if declared else history.name_of(last), prepared
