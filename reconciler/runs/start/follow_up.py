"""Follows builds to their verdict: waits for their runs, retries errors, and runs what the gates still ask for."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from azeval.providers.events import log
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.comparison.looks import Ask
from azeval.reconciler.runs.history.baselines import Wait
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.green import baseline_of
from azeval.reconciler.runs.pins.run import Found, failure_of
from azeval.reconciler.runs.start.preflight import preflight_of
from azeval.reconciler.runs.start.prepare import Prepared, prepare_same
from azeval.reconciler.runs.start.retry import is_worth_retrying, prepare_recheck, prepare_retry, rows_without_result
from azeval.reconciler.runs.start.send import send_each
from azeval.reconciler.runs.start.tracking import (
    TrackedRun,
    are_completed,
    judged,
)
from azeval.reconciler.runs.start.waiting import RunGone
from azeval.schemas.errors import AzevalError

MOST_ROUNDS = 5  # in which one command runs what a gate asks for


def conclude(
    history: History, runs: Sequence[TrackedRun], wait: Wait | None, *, retry: bool = False
) -> list[TrackedRun]:
    """With `wait`, it pays for what each verdict still needs, and with `retry` for one more retry in any case.

    Whatever stops it, each build comes back, with the way to pick it up again.
    """
    done = list(runs)
    try:
        if wait:
            _read_baselines(history, runs)
            latest = wait([found for item in runs for found in item.runs])
            done = [item.updated(latest) for item in runs]
        for index, item in enumerate(done):
            if wait and (retry or item.gating.binds) and are_completed(item):
                done[index] = _FollowUp(history, item, wait).settled(retry=retry)
            else:
                done[index] = judged(history, item, wait)
            if report := done[index].report:
                log("verdict", eval=item.eval_name, run=item.found.run.id, gate=report.gate)
    except KeyboardInterrupt:
        return stopped(history, done, AzevalError("Interrupted. The run was not cancelled.", code="interrupted"))
    except AzevalError as error:
        return stopped(history, done, error)
    return done


def _read_baselines(history: History, runs: Sequence[TrackedRun]) -> None:
    """While the runs that were just started are in progress. What fails now is read again for the verdict."""
    for item in runs:
        if item.again and not item.found.run.finished:
            with suppress(AzevalError):
                baseline_of(history, item.gating, item.build)


class _FollowUp:
    """The further runs of one build. Each says what it is for before it starts."""

    def __init__(self, history: History, item: TrackedRun, wait: Wait) -> None:
        self._history, self._item, self._wait = history, item, wait

    def settled(self, *, retry: bool) -> TrackedRun:
        history, failures = self._history, 0
        self._finish([each for run in self._completed for each in history.catalog.retries_of(run)])  # already paid for
        if retry and not self._retry_errors(forced=True):
            history.reporter.say("No row errored or is missing, apart from any that an evaluator failed.")
        for rounds_left in reversed(range(MOST_ROUNDS + 1)):
            while self._item.gating.binds and self._item.pins.has_rows and self._retry_errors():
                pass
            item = judged(history, self._item, self._wait)
            if not (item.judgement and item.judgement.ask and rounds_left) or failures > 1:
                break
            self._item = replace(self._item, gating=item.gating)
            try:
                failures += any(not each.completed for each in self._run(item.judgement.ask))
            except CannotRunAgain as error:
                history.reporter.warn(str(error))
                return judged(history, self._item, self._wait)
        return item

    @property
    def _completed(self) -> list[Found]:
        return [found for found in self._item.runs if found.completed]

    @cached_property
    def _same(self) -> Prepared:
        history, item = self._history, self._item
        history.check_writable(item.found.eval)
        return item.again or prepare_same(history.catalog.reread(item.runs[0]), preflight_of(history))

    def _retry_errors(self, *, forced: bool = False) -> bool:
        """Whether anything was retried. An `error-rate` gate measures the target's errors, so those stay."""
        history, gating = self._history, self._item.gating
        of_target_too = forced or not any(gate.measure == "error-rate" for gate in gating.gates)
        started: list[Found] = []
        for found in self._completed:
            results = history.kept_results(found, patient=True)
            rows = rows_without_result(results, gating, of_target_too=of_target_too)
            if rows and (forced or is_worth_retrying(rows, history.retries_of(found))):
                try:
                    retry = prepare_retry(preflight_of(history), results, self._same, rows)
                    history.reporter.say(f"Retrying {count(len(rows), 'row')} of {found.run.id} with no result.")
                    started += send_each(history, [retry])
                except AzevalError as error:
                    if forced:
                        raise
                    history.reporter.warn(f"The errors of {found.run.id} could not be retried. {error.message}")
        for each in self._finish(started):
            if forced and not each.completed:
                raise failure_of(each, f"The retry `{each.run.id}`")
        return bool(started)

    def _run(self, ask: Ask) -> list[Found]:
        history, item = self._history, self._item
        try:
            if ask.runs:
                rows = f" of {count(item.pins.rows, 'row')} each" if item.pins.rows else ""
                runs = [self._same.with_pins(confirms=item.runs[0].run.id, repeat=None, rules=None)] * ask.runs
                purpose = f"`{item.eval_name}` may have regressed. Confirming with {count(ask.runs, 'more run')}{rows}."
            else:
                preflight, results = preflight_of(history), history.kept_results(item.runs[0])
                runs = [prepare_recheck(preflight, results, self._same, ask.rows)]
                rows, tries = count(len(ask.rows), "row"), sum(ask.rows.values())
                purpose = f"{rows} that used to pass failed. Trying again, {count(tries, 'time')} in all."
            history.reporter.say(purpose)
            started = send_each(history, runs)
        except AzevalError as error:
            why = " ".join(filter(None, (error.message, error.suggestion)))
            raise CannotRunAgain(f"The gate needs more runs, which could not be started. {why}") from error
        finished = self._finish(started)
        if ask.runs:
            self._item = replace(item, build=replace(item.build, runs=[*item.runs, *finished]))
        return finished

    def _finish(self, runs: Sequence[Found]) -> list[Found]:
        latest = list(self._wait(runs)) if any(not each.run.finished for each in runs) else list(runs)
        if going := next((each for each in latest if not each.run.finished), None):
            raise AzevalError(f"The time limit passed, and {going.run.id} goes on.", code="timeout")
        return latest


class CannotRunAgain(Exception):
    """The verdict stays as it is: red, or not final."""


def stopped(history: History, runs: Sequence[TrackedRun], why: AzevalError) -> list[TrackedRun]:
    def with_error(item: TrackedRun) -> TrackedRun:
        is_gone = isinstance(why, RunGone) and why.run_id == item.found.run.id
        advice = [why.suggestion, None if is_gone else f"To pick it up again: {item.reattach}"]
        error = AzevalError(why.message, " ".join(filter(None, advice)) or None, code=why.code)
        return replace(item.updated([history.catalog.as_last_read(found) for found in item.runs]), error=error)

    return [item if item.judgement or item.error else with_error(item) for item in runs]
