"""Finds the run that a command names, and shows, retries, cancels or deletes it."""

from collections.abc import Collection, Generator, Mapping, Sequence
from dataclasses import dataclass, replace

from azeval.providers.foundry.errors import ServiceError
from azeval.reconciler.api.session import Session
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.row_copies import RowCopies
from azeval.reconciler.runs.gates.rules import GateFlags, rules_in
from azeval.reconciler.runs.gates.verdict import Judgement
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.last_run import check_started_here, last_run
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.start.follow_up import conclude
from azeval.reconciler.runs.start.tracking import TrackedRun, judge_completed, track
from azeval.reconciler.runs.start.waiting import Waiter
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Run
from azeval.schemas.results import GateRules, Row


@dataclass(frozen=True)
class RunName:
    """A run by its id, or else the eval's last."""

    run_id: str | None = None
    eval_name: str | None = None


def declared_evals(session: Session) -> Mapping[str, DesiredEval]:
    """Empty without a config: runs can be read from anywhere."""
    return desired.of(DesiredEval) if (desired := session.desired_if_any) else {}


def choose_eval(session: Session, given: str | None) -> str:
    """The eval that was named, or else the only one, or else the one that the user picks."""
    names = list(declared_evals(session))
    if given or len(names) == 1:
        return given or names[0]
    if not names:
        fix = f"Add one with `{command('init')}`, or name one in the project with --eval."
        raise AzevalError("No eval is declared.", fix, code="no_eval")
    if chosen := session.reporter.choose("Which eval?", names):
        return chosen
    raise AzevalError("Several evals are declared.", f"Pass --eval {listed(names, 'or')}.", code="ambiguous_eval")


def find_run(session: Session, name: RunName, *, gated: bool = False) -> Found:
    """A command that is `gated`, and names no run, only takes a run of these files."""
    if name.run_id:
        return session.history.find(name.run_id, name.eval_name)
    eval_name, history = choose_eval(session, name.eval_name), session.history
    return history.find_again(last_run(history, eval_name, gated=gated))


def find_whole_run(session: Session, name: RunName, *, gated: bool) -> Found:
    """As `find_run`, but the id of a retry gives the run that it retried."""
    found = find_run(session, name, gated=gated)
    return session.history.whole_run(found)


def read_results(session: Session, name: RunName) -> ProjectResults:
    """Its `rows()` are classified, and each has the service's output item as `item`."""
    found = find_run(session, name)
    if not found.completed:
        session.reporter.warn(f"The run's status is {found.run.state_text}, so rows may be missing.")
    return session.history.results(found)


def list_rows(
    results: ProjectResults, outcomes: Collection[str], after: str | None, *, failed: bool
) -> Generator[Row, None, None]:
    """Those with one of these outcomes and, with `failed`, those that an evaluator failed. With neither, all."""
    for row in results.rows(after):
        has_failure = failed and any(verdict.outcome == "failed" for verdict in row.verdicts.values())
        if has_failure or row.outcome in outcomes or not (failed or outcomes):
            yield row


def completed_results(session: Session, eval_name: str | None) -> list[ProjectResults]:
    """Of every completed run, oldest first."""
    name, history = choose_eval(session, eval_name), session.history
    earlier = history.runs(name)
    runs = [found for found in earlier if found.completed and not found.pins.retry_of]
    if not runs:
        raise AzevalError("The eval has no completed run.", f"See `{command('run', 'list')}`.", code="no_runs")
    return [history.results(found) for found in reversed(runs)]


def show(session: Session, name: RunName, flags: GateFlags, *, wait: bool, timeout: float | None) -> TrackedRun:
    found, history = _to_judge(session, name, flags), session.history
    item = track(history, found, flags)
    waiter = Waiter(history, timeout) if wait else None
    if waiter and name.run_id and name.run_id != item.found.run.id:  # a retry, which is judged with its run
        waiter([find_run(session, name)])
    return conclude(history, [item], waiter)[0]


def report(session: Session, name: RunName, flags: GateFlags) -> Judgement:
    """By the gates that the run was started with, against its baseline or else the previous run."""
    found = find_whole_run(session, name, gated=bool(flags.fail_on))
    if not found.completed:
        message = f"The run `{found.run.id}` did not complete: its status is {found.run.state_text}."
        fix = f"See `{command('run', 'show', found.run.id, '--wait')}`."
        raise AzevalError(message, fix, code=f"run_{found.run.state}" if found.run.finished else "run_unfinished")
    item = track(session.history, found, flags, as_started=True)
    if not item.gating.rules.baseline:
        item = replace(item, gating=item.gating.with_rules(baseline="previous"))
    judgement = judge_completed(session.history, item).judgement
    assert judgement
    return judgement


def retry(session: Session, name: RunName, flags: GateFlags, timeout: float | None) -> TrackedRun:
    """Runs the errored and missing rows again, and finishes the gates that the build was started with."""
    found, history = find_whole_run(session, name, gated=True), session.history
    history.check_writable(found.eval)
    item = track(history, found, flags, as_started=True)
    if unfinished := next((each.run for each in item.runs if not each.completed and not each.pins.confirms), None):
        message = f"Only a completed run can be retried, and `{unfinished.id}` is {unfinished.state}."
        if unfinished.finished:
            raise AzevalError(message, "Start a new run.", code=f"run_{unfinished.state}")
        raise AzevalError(message, f"To wait for it: {item.reattach}", code="run_unfinished")
    return conclude(history, [item], Waiter(history, timeout), retry=True)[0]


def rules_for(session: Session, eval_name: str) -> GateRules:
    return rules_in(session.settings, eval_name, session.workspace.settings_path.parent)


def _to_judge(session: Session, name: RunName, flags: GateFlags) -> Found:
    if name.run_id:
        return find_whole_run(session, name, gated=False)
    eval_name = choose_eval(session, name.eval_name)
    rules = flags.over(rules_for(session, eval_name))
    return find_run(session, RunName(None, eval_name), gated=rules.has_gates)


@dataclass(frozen=True)
class Cancellation:
    eval_id: str
    stopped: Sequence[Run]
    still_going: Sequence[Found]  # its repeats, when one run was named


def cancel(session: Session, name: RunName) -> Cancellation:
    """Stops the run. Without an id, that is the last run that was started from here, with its repeats and retries."""
    found, history = find_run(session, name), session.history
    history.check_writable(found.eval)
    if not name.run_id:
        check_started_here(history, found)
    members = history.catalog.with_repeats(found)
    members += [each for member in members if member.completed for each in history.catalog.retries_of(member)]
    going = [item for item in members if not item.run.finished]
    chosen = [found] if name.run_id or not going else going
    pairs = [(item, _cancelled(history, item)) for item in chosen]
    runs = [now for item, now in pairs if not item.run.finished and (now.state == "canceled" or not now.finished)]
    if not runs:
        now = pairs[-1][1]
        raise AzevalError(f"The run `{now.id}` had already finished ({now.state}).", code="run_finished")
    return Cancellation(found.eval_id, runs, [item for item in going if item not in chosen])


def delete(session: Session, found: Found) -> None:
    """With the copy of its rows, if it has one."""
    RowCopies(session.project).delete_run(found.eval_id, found.run)


def _cancelled(history: History, found: Found) -> Run:
    """The run as it is after the request."""
    now, runs = found.run, history.project.runs
    if not now.finished:
        refusal = None
        try:
            runs.cancel(found.eval_id, now.id)
        except ServiceError as error:  # it may have finished meanwhile, which only a fresh read tells
            refusal = error
        now = runs.get(found.eval_id, now.id) or now.model_copy(update={"status": "canceled"})
        if refusal and not now.finished:
            raise refusal
    return now
