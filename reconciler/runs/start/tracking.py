"""Follows runs to their verdict: waits for them, confirms a suspected regression, and judges them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.gates.rules import GateFlags, Gating, gating_for, like_the_start
from azeval.reconciler.runs.gates.verdict import Candidate, Judgement, gate_error, judge
from azeval.reconciler.runs.history.baselines import Wait, read_baseline
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.pins.run import Build, Found, failure_of, times_of
from azeval.reconciler.runs.start.prepare import Prepared
from azeval.reconciler.runs.start.send import send_each
from azeval.reconciler.runs.start.waiting import RunGone
from azeval.reconciler.runs.start.waiting import progress_text as progress_text
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import GateOutcome, GateRules, GateVerdict, Pins, RunReport


@dataclass(frozen=True)
class TrackedRun:
    """A build, its gates, and in the end what became of it."""

    build: Build
    found: Found  # the run of it that was named
    flags: GateFlags
    gating: Gating
    again: Prepared | None = None  # where this command may pay for more runs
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
    if as_started and recorded and (recorded.fail_on or recorded.flags):
        rules = flags.over(recorded)
    else:
        rules = flags.over(history.rules_for(build.name))
        if not flags.no_gate:
            warn_if_undeclared(history, build.name)
    gating = like_the_start(gating_for(build.pins, rules), recorded, build.pins)
    started_with = None if as_started or flags.no_gate else recorded
    return TrackedRun(build, found, flags, gating, started_with=started_with)


def warn_if_undeclared(history: History, name: str) -> None:
    """After a rename that was not applied, its gates stand under the new name."""
    gated = any(section.fail_on for section in history.settings.evals.values())
    if gated and history.declared and name not in history.declared:
        history.reporter.warn(
            f"`{name}` is not declared, so no gate in azeval.yaml applies. If it was renamed, apply that first."
        )


def conclude(history: History, runs: Sequence[TrackedRun], wait: Wait | None) -> list[TrackedRun]:
    """Whatever stops it, each run comes back, with the way to pick it up again."""
    done = list(runs)
    try:
        if wait:
            latest = wait([found for item in runs for found in item.runs])
            done = [item.updated(latest) for item in runs]
        for index in range(len(done)):
            item = judged(history, done[index], wait)
            if wait and item.again and item.judgement and item.judgement.extra_runs:
                done[index] = item = _with_confirming_runs(history, done[index], item.again, item.judgement.extra_runs)
                item = judged(history, item.updated(wait(item.runs)), wait)
            done[index] = item
    except KeyboardInterrupt:
        return stopped(history, done, AzevalError("Interrupted. The run was not cancelled.", code="interrupted"))
    except AzevalError as error:
        return stopped(history, done, error)
    return done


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
    # A confirming run that failed is one that is still needed, which the verdict says.
    needed = [found for found in item.runs if not (found.pins.confirms and found.run.finished)]
    if not item.found.completed or (must_complete and not all(found.completed for found in needed)):
        return replace(item, error=_incomplete(item, waited=wait is not None)) if must_complete else item
    reads_again = bool(item.flags.junit_file or item.gating.rules.confirm or item.gates_not_applied)
    judgement = judge_completed(history, item, wait, keep=reads_again)
    return replace(item, judgement=judgement, error=gate_error(judgement.report.gates))


def judge_completed(history: History, item: TrackedRun, wait: Wait | None = None, *, keep: bool = True) -> Judgement:
    """On those of its repeats that completed. A gate does not hold if some did not."""
    candidate = candidate_of(history, item.found, item.runs, keep=keep, patient=wait is not None)
    baseline = read_baseline(history, item.gating, item.build, wait) if item.gating.rules.baseline else None
    judgement = judge(candidate, item.gating, baseline)
    if baseline and baseline.missing and not any(gate.needs_baseline for gate in item.gating.gates):
        history.reporter.say(f"There is nothing to compare with: {baseline.missing}.")
    if others := [each for each in _gates_started_with(history, item, candidate) if each not in judgement.report.gates]:
        return replace(judgement, report=judgement.report.model_copy(update={"started_with": others}))
    return judgement


def candidate_of(
    history: History, found: Found, runs: Sequence[Found], *, keep: bool = True, patient: bool = False
) -> Candidate:
    completed = [each for each in runs if each.completed]
    return Candidate(
        [history.results(each, keep=keep, patient=patient) for each in completed],
        shown=[each.run.id for each in completed].index(found.run.id),
        expected=times_of(runs[0].pins),
    )


def _gates_started_with(history: History, item: TrackedRun, candidate: Candidate) -> list[GateOutcome]:
    rules = item.started_with
    if rules is None or not item.gates_not_applied:
        return []
    try:
        gating = gating_for(item.pins, rules)
        baseline = read_baseline(history, gating, item.build) if gating.baseline_gates else None
    except AzevalError as error:  # these gates must not change the exit code
        history.reporter.warn(f"The gates that the run was started with could not be judged. {error.message}")
        return []
    return judge(candidate, gating, baseline).report.gates


def _with_confirming_runs(history: History, item: TrackedRun, again: Prepared, times: int) -> TrackedRun:
    rows = f" of {count(item.pins.rows, 'row')} each" if item.pins.rows else ""
    history.reporter.say(f"`{item.eval_name}` may have regressed. Confirming with {count(times, 'more run')}{rows}.")
    confirming = again.with_pins(confirms=item.runs[0].run.id, repeat=None, rules=None)
    return replace(item, build=replace(item.build, runs=[*item.runs, *send_each(history, [confirming] * times)]))


def _incomplete(item: TrackedRun, *, waited: bool) -> AzevalError:
    if ended := next((found for found in item.runs if found.run.finished and not found.completed), None):
        return failure_of(ended, f"The repeat `{ended.run.id}`" if len(item.runs) > 1 else "The run")
    fix = f"To wait for it: {item.reattach}"
    if waited:
        return AzevalError("The time limit passed, and the run goes on.", fix, code="timeout")
    return AzevalError("The run has not finished, so it cannot be gated.", fix, code="run_unfinished")
