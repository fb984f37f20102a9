"""Follows runs to their verdict: waits for them, confirms a suspected regression, and judges them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from azeval.reconciler.core.lenient_json import as_count, error_text
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.runs.gates.rules import GateFlags, Gating, gating_for
from azeval.reconciler.runs.gates.verdict import Candidate, Judgement, gate_error, judge
from azeval.reconciler.runs.history.baselines import Subject, Wait, read_baseline
from azeval.reconciler.runs.history.lookup import Lookup
from azeval.reconciler.runs.pins.run import Found, times_of
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.start.prepare import Prepared
from azeval.reconciler.runs.start.waiting import RunGone, wait_for
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import OUTCOMES, GateOutcome, GateRules, GateVerdict, Pins, RunReport

_LOG_EVERY_SECONDS = 30


@dataclass(frozen=True)
class TrackedRun:
    """A run, its gates, and in the end what became of it."""

    eval_name: str
    found: Found
    runs: Sequence[Found]  # `found` among its repeats, oldest first
    pins: Pins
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
    def subject(self) -> Subject:
        return Subject(self.eval_name, self.pins, self.found.eval, self.runs[0], [each.run.id for each in self.runs])

    def updated(self, latest: Sequence[Found]) -> "TrackedRun":
        by_id = {found.run.id: found for found in (*self.runs, *latest)}
        return replace(self, found=by_id[self.found.run.id], runs=[by_id[found.run.id] for found in self.runs])


def track(lookup: Lookup, found: Found, flags: GateFlags, *, as_started: bool = False) -> TrackedRun:
    """A run that exists, under the rules of azeval.yaml, or with `as_started` under those that it recorded."""
    name, recorded = lookup.name_of(found), lookup.recorded_rules(found)
    if as_started and recorded and (recorded.fail_on or recorded.flags):
        rules = flags.over(recorded)
    else:
        rules = flags.over(lookup.rules_for(name))
        if not flags.no_gate:
            warn_if_undeclared(lookup, name)
    pins = ProjectResults(lookup, found).pins
    gating = like_the_start(gating_for(pins, rules), recorded, pins)
    started_with = None if as_started or flags.no_gate else recorded
    return TrackedRun(name, found, lookup.catalog.with_repeats(found), pins, flags, gating, started_with=started_with)


def like_the_start(gating: Gating, recorded: GateRules | None, pins: Pins) -> Gating:
    """Against the baseline that a run was started with, it is judged on the same runs and in the same steps."""
    rules = gating.rules
    if recorded and (recorded.baseline, recorded.baseline_runs) == (rules.baseline, rules.baseline_runs):
        same = {"baseline_ids": recorded.baseline_ids, "confirm": recorded.confirm, "regrade": recorded.regrade}
        at_start = gating_for(pins, recorded) if recorded.confirm else None
        return replace(gating, rules=rules.model_copy(update=same), at_start=at_start)
    return replace(gating, rules=rules.model_copy(update={"confirm": False}))


def warn_if_undeclared(lookup: Lookup, name: str) -> None:
    """After a rename that was not applied, its gates stand under the new name."""
    gated = any(section.fail_on for section in lookup.session.settings.evals.values())
    if gated and lookup.declared and name not in lookup.declared:
        lookup.reporter.warn(
            f"`{name}` is not declared, so no gate in azeval.yaml applies. If it was renamed, apply that first."
        )


class Waiter:
    """Waits for runs, with one time limit for all that a command waits for."""

    def __init__(self, lookup: Lookup, timeout: float | None) -> None:
        self._lookup, self._timeout = lookup, timeout
        self._started = lookup.project.clock.now()
        self._logged = 0.0

    def __call__(self, runs: Sequence[Found]) -> list[Found]:
        """Each state that is read goes to the catalog, so that it is known even if the wait is cut short."""
        lookup, clock = self._lookup, self._lookup.project.clock
        left = None if self._timeout is None else max(self._timeout - (clock.now() - self._started), 0)
        with lookup.reporter.progress("Waiting") as update:

            def on_poll(latest: Sequence[Found]) -> None:
                waited = clock.now() - self._started
                minutes, seconds = divmod(int(waited), 60)
                if for_log := waited - self._logged >= _LOG_EVERY_SECONDS:
                    self._logged = waited
                for found in latest:
                    lookup.catalog.remember(found)
                update(f"{progress_text(latest)} ({minutes}:{seconds:02})", for_log)

            latest = wait_for(lookup.project, runs, left, lookup.reporter.say, on_poll)
        for found in latest:
            lookup.catalog.remember(found)
        return latest


def progress_text(runs: Sequence[Found]) -> str:
    def one(found: Found) -> str:
        counts = found.run.result_counts
        done = sum(as_count(counts.get(key)) or 0 for key in OUTCOMES)
        total = found.pins.rows or as_count(counts.get("total"))
        rows = f", {done:,} of {count(total, 'row')}" if total and counts and not found.run.finished else ""
        return f"{found.pins.eval}: {found.run.state.replace('_', ' ')}{rows}"

    return "; ".join(map(one, runs))


def conclude(lookup: Lookup, runs: Sequence[TrackedRun], wait: Wait | None) -> list[TrackedRun]:
    """Whatever stops it, each run comes back, with the way to pick it up again."""
    done = list(runs)
    try:
        if wait:
            latest = wait([found for item in runs for found in item.runs])
            done = [item.updated(latest) for item in runs]
        for index in range(len(done)):
            item = judged(lookup, done[index], wait)
            if wait and item.again and item.judgement and item.judgement.extra_runs:
                done[index] = item = _with_confirming_runs(lookup, done[index], item.again, item.judgement.extra_runs)
                item = judged(lookup, item.updated(wait(item.runs)), wait)
            done[index] = item
    except KeyboardInterrupt:
        return stopped(lookup, done, AzevalError("Interrupted. The run was not cancelled.", code="interrupted"))
    except AzevalError as error:
        return stopped(lookup, done, error)
    return done


def stopped(lookup: Lookup, runs: Sequence[TrackedRun], why: AzevalError) -> list[TrackedRun]:
    def with_error(item: TrackedRun) -> TrackedRun:
        is_gone = isinstance(why, RunGone) and why.run_id == item.found.run.id
        advice = [why.suggestion, None if is_gone else f"To pick it up again: {item.reattach}"]
        error = AzevalError(why.message, " ".join(filter(None, advice)) or None, code=why.code)
        return replace(item.updated([lookup.catalog.as_last_read(found) for found in item.runs]), error=error)

    return [item if item.judgement or item.error else with_error(item) for item in runs]


def judged(lookup: Lookup, item: TrackedRun, wait: Wait | None = None) -> TrackedRun:
    """With its judgement, or with the reason why a run that had to complete has none."""
    must_complete = wait is not None or item.gating.binds
    # A confirming run that failed is one that is still needed, which the verdict says.
    needed = [found for found in item.runs if not (found.pins.confirms and found.run.finished)]
    if not item.found.completed or (must_complete and not all(found.completed for found in needed)):
        return replace(item, error=_incomplete(item, waited=wait is not None)) if must_complete else item
    reads_again = bool(item.flags.junit_file or item.gating.rules.confirm or item.gates_not_applied)
    judgement = judge_completed(lookup, item, wait, keep=reads_again)
    return replace(item, judgement=judgement, error=gate_error(judgement.report.gates))


def judge_completed(lookup: Lookup, item: TrackedRun, wait: Wait | None = None, *, keep: bool = True) -> Judgement:
    """On those of its repeats that completed. A gate does not hold if some did not."""
    candidate = candidate_of(lookup, item.found, item.runs, keep=keep, patient=wait is not None)
    baseline = read_baseline(lookup, item.gating, item.subject, wait) if item.gating.rules.baseline else None
    judgement = judge(candidate, item.gating, baseline)
    if baseline and baseline.missing and not any(gate.needs_baseline for gate in item.gating.gates):
        lookup.reporter.say(f"There is nothing to compare with: {baseline.missing}.")
    if others := [each for each in _gates_started_with(lookup, item, candidate) if each not in judgement.report.gates]:
        return replace(judgement, report=judgement.report.model_copy(update={"started_with": others}))
    return judgement


def candidate_of(
    lookup: Lookup, found: Found, runs: Sequence[Found], *, keep: bool = True, patient: bool = False
) -> Candidate:
    completed = [each for each in runs if each.completed]
    return Candidate(
        [ProjectResults(lookup, each, keep=keep, patient=patient) for each in completed],
        shown=[each.run.id for each in completed].index(found.run.id),
        expected=times_of(runs[0].pins),
    )


def _gates_started_with(lookup: Lookup, item: TrackedRun, candidate: Candidate) -> list[GateOutcome]:
    rules = item.started_with
    if rules is None or not item.gates_not_applied:
        return []
    try:
        gating = gating_for(item.pins, rules)
        baseline = read_baseline(lookup, gating, item.subject) if gating.baseline_gates else None
    except AzevalError as error:  # these gates must not change the exit code
        lookup.reporter.warn(f"The gates that the run was started with could not be judged. {error.message}")
        return []
    return judge(candidate, gating, baseline).report.gates


def _with_confirming_runs(lookup: Lookup, item: TrackedRun, again: Prepared, times: int) -> TrackedRun:
    rows = f" of {count(item.pins.rows, 'row')} each" if item.pins.rows else ""
    lookup.reporter.say(f"`{item.eval_name}` may have regressed. Confirming with {count(times, 'more run')}{rows}.")
    confirming = again.with_pins(confirms=item.runs[0].run.id, repeat=None, rules=None)
    return replace(item, runs=[*item.runs, *start_each(lookup, [confirming] * times)])


def start_each(lookup: Lookup, runs: Sequence[Prepared]) -> list[Found]:
    started: list[Found] = []
    for prepared in runs:
        try:
            started.append(found := prepared.start(lookup.project))
        except AzevalError as error:
            if not started:
                raise
            message = f"{error.message} Of its {len(runs)} runs, {listed(item.run.id for item in started)} had started."
            raise AzevalError(message, error.suggestion, code=error.code) from error
        lookup.catalog.remember(found, just_started=True)
        lookup.reporter.say(f"Started {found.run.id} for {prepared.pins.eval}.")
    return started


def failure_of(found: Found, subject: str) -> AzevalError:
    """For a run that finished and did not complete."""
    what, reason = "failed" if found.run.state == "failed" else "was cancelled", error_text(found.run.error)
    return AzevalError(f"{subject} {what}" + (f": {reason}" if reason else "."), code=f"run_{found.run.state}")


def _incomplete(item: TrackedRun, *, waited: bool) -> AzevalError:
    if ended := next((found for found in item.runs if found.run.finished and not found.completed), None):
        return failure_of(ended, f"The repeat `{ended.run.id}`" if len(item.runs) > 1 else "The run")
    fix = f"To wait for it: {item.reattach}"
    if waited:
        return AzevalError("The time limit passed, and the run goes on.", fix, code="timeout")
    return AzevalError("The run has not finished, so it cannot be gated.", fix, code="run_unfinished")
