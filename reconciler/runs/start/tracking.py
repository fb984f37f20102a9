"""A build with its gates, and its verdict on the runs that it has now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.gates.rules import GateFlags, Gating, gating_for, like_the_start
from azeval.reconciler.runs.gates.verdict import Judge, Judgement, gate_error, judge
from azeval.reconciler.runs.history.baselines import Wait
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.evidence import candidate_of
from azeval.reconciler.runs.history.green import baseline_of
from azeval.reconciler.runs.pins.run import Build, Found, failure_of
from azeval.reconciler.runs.results.rows import shortfall_in
from azeval.reconciler.runs.start.prepare import Prepared
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import GateOutcome, GateRules, GateVerdict, Pins, RunReport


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
        if self.report:
            return self.report.gate
        return "unjudged" if self.gating.binds else "none"

    @property
    def gates_not_applied(self) -> set[str]:
        """Those that the run was started with, and this command only reports."""
        recorded = set(self.started_with.gate_texts) if self.started_with else set()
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


def judged(history: History, item: TrackedRun, wait: Wait | None = None) -> TrackedRun:
    """With its judgement, or with the reason why a run that had to complete has none."""
    must_complete = wait is not None or item.gating.binds
    if not item.found.completed or (must_complete and not are_completed(item)):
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


def are_completed(item: TrackedRun) -> bool:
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
