"""Follows builds to their verdict: waits for their runs, retries errors, and runs what the gates still ask for."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from azeval.providers.events import log
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.comparison.looks import Ask
from azeval.reconciler.runs.gates.rules import GateFlags, Gating, gating_for, like_the_start
from azeval.reconciler.runs.gates.verdict import Judge, Judgement, gate_error, judge
from azeval.reconciler.runs.history.baselines import Wait
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.evidence import candidate_of
from azeval.reconciler.runs.history.green import baseline_of
from azeval.reconciler.runs.pins.run import Build, Found, failure_of
from azeval.reconciler.runs.results.rows import shortfall_in
from azeval.reconciler.runs.start.preflight import preflight_of
from azeval.reconciler.runs.start.prepare import Prepared, prepare_same
from azeval.reconciler.runs.start.retry import is_worth_retrying, prepare_recheck, prepare_retry, rows_without_result
from azeval.reconciler.runs.start.send import send_each
from azeval.reconciler.runs.start.waiting import RunGone
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import GateOutcome, GateRules, GateVerdict, Pins, RunReport

MOST_ROUNDS = 5  # in which one command runs what a gate asks for


@dataclass(frozen=True)
class TrackedRun:
    """A build, its gates, and in the end what became of it."""

    build: Build
    found: Found  # the run of it that was named
    flags: GateFlags
    gating: Gating
    again: Prepared | None = None  # its run, where this command started it
    started_with: GateRules | None = None  # other gates to report, which do not decide the exit code
    judgement: Judgement | None = None
    error: AzevalError | None = None

    @property
    def report(self) -> RunReport | None:
        return self.judgement.report if self.judgement else None

    @property
    def gate(self) -> GateVerdict:
        return self.report.gate if self.report else "unjudged" if self.gating.binds else "none"

    @property
    def gates_not_applied(self) -> set[str]:
        """Those that the run was started with, and this command only reports."""
        recorded = {*self.started_with.fail_on, *self.started_with.flags} if self.started_with else set()
        return recorded - {gate.text for gate in self.gating.gates}

    @property
    def reattach(self) -> str:
        return command("run", "show", self.found.run.id, "--wait", *self.flags.words)

    @property
    def eval_name(self) -> str:
        return self.build.name

    @property
    def pins(self) -> Pins:
        return self.build.pins

    @property
    def runs(self) -> Sequence[Found]:
        return self.build.runs

    def updated(self, latest: Sequence[Found]) -> "TrackedRun":
        by_id = {found.run.id: found for found in (*self.runs, *latest)}
        build = replace(self.build, runs=[by_id[found.run.id] for found in self.runs])
        return replace(self, found=by_id[self.found.run.id], build=build)


def track(history: History, found: Found, flags: GateFlags, *, as_started: bool = False) -> TrackedRun:
    """A run that exists, under the rules of azeval.yaml, or with `as_started` under those that it recorded."""
    build, recorded = history.build_of(found), history.recorded_rules(found)
    if as_started and recorded and recorded.has_gates:
        rules = flags.over(recorded)
    else:
        rules = flags.over(history.rules_for(build.name))
        if not flags.no_gate:
            warn_if_undeclared(history, build.name)
    gating = like_the_start(gating_for(build.pins, rules), recorded)
    gating = gating.with_rules(loosened=recorded.loosened if recorded else [])
    started_with = None if as_started or flags.no_gate else recorded
    return TrackedRun(build, found, flags, gating, started_with=started_with)


def warn_if_undeclared(history: History, name: str) -> None:
    """After a rename that was not applied, its gates stand under the new name."""
    gated = any(section.fail_on for section in history.settings.evals.values())
    if gated and history.declared and name not in history.declared:
        history.reporter.warn(
            f"`{name}` is not declared, so no gate in azeval.yaml applies. If it was renamed, apply that first."
        )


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
            if wait and (retry or item.gating.binds) and _are_completed(item):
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
                runs = [
                    prepare_recheck(preflight_of(history), history.kept_results(item.runs[0]), self._same, ask.rows)
                ]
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


def judged(history: History, item: TrackedRun, wait: Wait | None = None) -> TrackedRun:
    """With its judgement, or with the reason why a run that had to complete has none."""
    must_complete = wait is not None or item.gating.binds
    if not item.found.completed or (must_complete and not _are_completed(item)):
        return replace(item, error=_incomplete(item, waited=wait is not None)) if must_complete else item
    reads_again = bool(item.flags.junit_file or item.gates_not_applied or (item.gating.binds and wait))
    item = judge_completed(history, item, wait, keep=reads_again)
    assert item.report
    error = gate_error(item.report.gates) or shortfall_in(item.report)
    return replace(item, error=error or (_never_answered(item) if wait else None))


def _never_answered(item: TrackedRun) -> AzevalError | None:
    """Even with no gate, a run whose target answered no row has not done its job."""
    assert item.judgement
    counts = item.judgement.report.summary.counts
    if not item.pins.has_target or counts.errored < counts.total:
        return None
    errors = [row.error for results, _ in item.judgement.runs for row in results.rows()]
    if not errors or not all(errors):
        return None
    message = f"The target answered none of the {count(counts.total, 'row')}. {errors[0]}"
    return AzevalError(message, "Check that the target runs, and its address.", code="agent_failed")


def _are_completed(item: TrackedRun) -> bool:
    """A confirming run that failed is one that is still needed, which the verdict says."""
    needed = [found for found in item.runs if not (found.pins.confirms and found.run.finished)]
    return item.found.completed and all(found.completed for found in needed)


def judge_completed(history: History, item: TrackedRun, wait: Wait | None = None, *, keep: bool = True) -> TrackedRun:
    """On those of its repeats that completed. A gate does not hold if some did not."""
    gating, baseline = baseline_of(history, item.gating, item.build, wait)
    candidate = candidate_of(history, item.found, item.build, gating, keep=keep, patient=wait is not None)
    judgement = judge(candidate, gating, baseline)
    if baseline and baseline.missing and not gating.needs_baseline:
        history.reporter.say(f"There is nothing to compare with: {baseline.missing}.")
    if others := [each for each in _gates_started_with(history, item) if each not in judgement.report.gates]:
        judgement = replace(judgement, report=judgement.report.model_copy(update={"started_with": others}))
    return replace(item, gating=gating, judgement=judgement)


def _gates_started_with(history: History, item: TrackedRun) -> list[GateOutcome]:
    rules = item.started_with
    if rules is None or not item.gates_not_applied:
        return []
    try:
        gating = gating_for(item.pins, rules)
        gating, baseline = baseline_of(history, gating, item.build) if gating.needs_baseline else (gating, None)
    except AzevalError as error:  # these gates must not change the exit code
        history.reporter.warn(f"The gates that the run was started with could not be judged. {error.message}")
        return []
    return Judge(candidate_of(history, item.found, item.build, gating), gating, baseline).outcomes


def _incomplete(item: TrackedRun, *, waited: bool) -> AzevalError:
    if ended := next((found for found in item.runs if found.run.finished and not found.completed), None):
        return failure_of(ended, f"The repeat `{ended.run.id}`" if len(item.runs) > 1 else "The run")
    fix = f"To wait for it: {item.reattach}"
    if waited:
        return AzevalError("The time limit passed, and the run goes on.", fix, code="timeout")
    return AzevalError("The run has not finished, so it cannot be gated.", fix, code="run_unfinished")
