"""Judges what a monitor graded in a window, with the same verdict as any other run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from azeval.reconciler.core.lenient_json import as_map, as_text, error_text
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.kinds.monitors.timing import timer_of
from azeval.reconciler.runs.gates.candidate import Candidate
from azeval.reconciler.runs.gates.parse import labels_of, on_label, parse_gate
from azeval.reconciler.runs.gates.rules import GateFlags, gating_for
from azeval.reconciler.runs.gates.verdict import COMPLETE, gate_error, judge
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.monitoring.health import health_of, run_counts, started_at
from azeval.reconciler.runs.monitoring.window import MonitorRuns
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.results.rows import missing_results
from azeval.schemas.errors import AzevalError
from azeval.schemas.monitor_status import FailedRow, MonitorStatus, RevisionResults, RunCounts, StatusReport
from azeval.schemas.remote import version_order
from azeval.schemas.results import GateOutcome, GateRules, Pins, Row, RunReport, Verdict

_FAILURES_SHOWN = 5


class _MonitorResults(ProjectResults):
    def __init__(self, history: History, found: Found) -> None:
        super().__init__(history.reader, found, quiet=True)
        self.agent_versions: set[str] = set()

    def rows(self, after: str | None = None) -> Iterator[Row]:
        for row in self._own_rows(after):
            if version := as_text(as_map(row.item.get("datasource_item")).get("agent_version")):
                self.agent_versions.add(version)
            yield row

    def _own_rows(self, after: str | None) -> Iterable[Row]:
        """A run of one response that failed is that response with an error."""
        if self.found.completed:
            return super().rows(after)
        error = error_text(self.run.error) or f"The run ended as {self.run.state}."
        verdicts = {pin.name: Verdict(outcome="errored", error=error) for pin in self.pins.evaluators}
        return [Row(id=self.run.id, outcome="errored", input={}, error=error, verdicts=verdicts)]


def status_of(history: History, monitor: MonitorRuns, flags: GateFlags) -> MonitorStatus:
    declared, rule = monitor.declared, monitor.rule
    rules = flags.over(history.rules_for(declared.eval.name))
    skipped = [text for text in rules.fail_on if parse_gate(text).needs_baseline]
    rules = rules.model_copy(update={"fail_on": [text for text in rules.fail_on if text not in skipped]})
    by_revision: dict[str, list[Found]] = defaultdict(list)
    for found in monitor.runs:
        if found.completed or (found.run.finished and declared.watches == "responses"):
            by_revision[found.eval.id].append(found)
    results = []
    reports: dict[str, RunReport] = {}
    with_rows: list[Pins] = []
    for eval_id, runs in by_revision.items():
        judged, own_reports = _judged(history, runs, rules, is_current=rule is not None and eval_id == rule.eval_id)
        results.append(judged)
        reports |= own_reports
        if judged.figures.counts.total:
            with_rows.append(runs[0].pins)
    if with_rows and not (rule and any(pins.eval_id == rule.eval_id for pins in with_rows)):
        results[0] = _with_first(results[0], _never_judged(rules, with_rows))
    graded = {run_id for run_id, report in reports.items() if _has_verdicts(report)}
    ungraded = (reports[each.run.id] for each in monitor.runs if each.run.id in reports.keys() - graded)
    health = health_of(monitor, graded, next((error for report in ungraded for error in report.summary.errors), None))
    timer = timer_of(rule.schedule) if rule and rule.enabled is not False else None
    counts = run_counts(monitor)
    gaps = list(_gaps(monitor, counts)) if results else []
    if gaps and any(not gate.advisory for each in results for gate in each.gates):
        fix = "To judge only what came after, pass a shorter --since."
        unjudged = GateOutcome(gate=COMPLETE, held=False, unjudged=True, detail="; ".join(gaps), fix=fix)
        results[0] = _with_first(results[0], [unjudged])
    return MonitorStatus(
        name=declared.name,
        eval=declared.eval.name,
        watches=declared.watches,
        rule_id=rule.id if rule else None,
        health=health,
        last_run_at=started_at(monitor.runs[0]) if monitor.runs else None,
        next_run_at=timer.next_after(monitor.until) if timer else None,
        runs=counts,
        results=results,
        notes=list(_notes(monitor, gaps, skipped if results else ())),
    )


def status_error(report: StatusReport) -> AzevalError | None:
    """The error to end with. Not knowing outranks a breach, and silence is never a pass."""
    watching = [monitor for monitor in report.monitors if monitor.health.state != "off"]
    if not watching:
        message = f"Nothing is graded while {listed(monitor.name for monitor in report.monitors)} stays off."
        return AzevalError(message, "Set `enabled`, and apply.", code="monitor_not_grading")
    if broken := [monitor for monitor in watching if monitor.health.state != "grading"]:
        message = f"{listed(monitor.name for monitor in broken)} {'is' if len(broken) == 1 else 'are'} not grading."
        return AzevalError(message, code="monitor_not_grading")
    named = [gate.model_copy(update={"gate": f"{each.name}: {gate.gate}"}) for each in watching for gate in each.gates]
    counts = ((each.name, results.figures.counts) for each in watching for results in each.results)
    shortfalls = (missing_results(name, rows.missing, rows.total) for name, rows in counts)
    return gate_error(named) or next(filter(None, shortfalls), None)


def _judged(
    history: History, runs: Sequence[Found], rules: GateRules, *, is_current: bool
) -> tuple[RevisionResults, dict[str, RunReport]]:
    results = [_MonitorResults(history, found) for found in runs]
    ProjectResults.read_side_by_side(results)
    pins = results[0].pins
    gating = gating_for(pins, rules if is_current else _for_earlier_revision(rules, pins))
    judgement = judge(Candidate(results, each_complete=False), gating)
    reports = {each.run.id: report for each, report in judgement.runs}
    failures: dict[str, FailedRow] = {}  # a dataset's bad row fails in every run, and is shown once
    for run_id, report in reports.items():
        for row in report.failures:
            failures.setdefault(row.key or repr((row.input, row.answer)), FailedRow(run_id=run_id, row=row))
    with_rows = [report.summary for report in reports.values() if report.summary.counts.total]
    assert judgement.report.gated
    judged = RevisionResults(
        eval_id=pins.eval_id,
        revision=pins.revision,
        run_ids=list(reports),
        figures=judgement.report.gated,
        groups=judgement.report.groups,
        # Runs that all found nothing are silence, which the monitor's health reports.
        gates=judgement.report.gates if with_rows else [],
        failures=list(islice(failures.values(), _FAILURES_SHOWN)),
        agent_versions=sorted({version for each in results for version in each.agent_versions}, key=version_order),
        judge_tokens=_total(summary.judge_tokens for summary in with_rows),
        target_tokens=_total(summary.target_tokens for summary in with_rows),
    )
    return judged, reports


def _for_earlier_revision(rules: GateRules, pins: Pins) -> GateRules:
    """The rules, without the gates on evaluators that were added since."""

    def applicable(texts: Iterable[str]) -> list[str]:
        return [text for text in texts if on_label(parse_gate(text), labels_of(pins))]

    return rules.model_copy(update={"fail_on": applicable(rules.fail_on), "flags": applicable(rules.flags)})


def _never_judged(rules: GateRules, earlier: Sequence[Pins]) -> Iterator[GateOutcome]:
    """Until the rule's own revision has rows, a gate that fits no earlier one must not pass by being left out."""
    binding = [text for text in rules.fail_on if parse_gate(text).evaluator not in rules.advisory]
    for text in dict.fromkeys((*binding, *rules.flags)):
        if not any(on_label(parse_gate(text), labels_of(pins)) for pins in earlier):
            detail = "no run in this time has that evaluator"
            fix = "Check its name. If it is new, wait for the monitor's next run."
            yield GateOutcome(gate=text, held=False, unjudged=True, detail=detail, fix=fix)


def _with_first(results: RevisionResults, gates: Iterable[GateOutcome]) -> RevisionResults:
    return results.model_copy(update={"gates": [*gates, *results.gates]})


def _has_verdicts(report: RunReport) -> bool:
    return any(each.counts.graded for each in report.summary.evaluators)


def _total(numbers: Iterable[int | None]) -> int | None:
    listed_numbers = list(numbers)
    return None if None in listed_numbers or not listed_numbers else sum(filter(None, listed_numbers))


def _gaps(monitor: MonitorRuns, counts: RunCounts) -> Iterator[str]:
    """The runs whose rows are in no figure. No gate passes without them."""
    if counts.failed and monitor.declared.watches != "responses":
        yield f"{count(counts.failed, 'run')} failed"
    if monitor.unattributed:
        yield f"{count(monitor.unattributed, 'run')} could be another rule's"


def _notes(monitor: MonitorRuns, gaps: Sequence[str], skipped_gates: Sequence[str]) -> Iterator[str]:
    yield from (f"The figures are incomplete: {gap}." for gap in gaps)
    if skipped_gates:
        yield f"A monitor has no baseline, so it is not gated on {listed(skipped_gates)}."
    if monitor.rule and monitor.rule.enabled is not False and not monitor.declared.enabled:
        yield "It is on in the project, but off in these files. An apply from here would turn it off."
