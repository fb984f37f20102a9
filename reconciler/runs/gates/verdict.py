"""The one function that judges a run, for every command and format. Missing evidence never counts in its favour."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.runs.comparison.compare import Comparer, Terms
from azeval.reconciler.runs.comparison.evidence import BACKGROUND_ERRORS
from azeval.reconciler.runs.comparison.looks import Ask, ask_for, look_at, together, tries_for, unless_fixed
from azeval.reconciler.runs.comparison.repeats import summarise
from azeval.reconciler.runs.comparison.row_history import with_history
from azeval.reconciler.runs.comparison.sides import RunData
from azeval.reconciler.runs.comparison.wording import gone_text
from azeval.reconciler.runs.gates.candidate import Baseline, Candidate, CountedRows
from azeval.reconciler.runs.gates.measure import Finding, on_comparison, on_figures, over_slices
from azeval.reconciler.runs.gates.parse import NO_VALUE_NAME, Gate
from azeval.reconciler.runs.gates.rules import Gating
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.results.slices import NO_VALUE
from azeval.reconciler.runs.results.tally import MOST_SLICES
from azeval.schemas.comparison import Comparison, FailingRow, Gap
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import Figures, GateOutcome, RunReport, Summary

COMPLETE = "complete"
BREACHED = "gate_breached"
_ACCEPTABLE = ("any-failure", "regression", "max-broke", "max-drop")


@dataclass(frozen=True)
class Judgement:
    report: RunReport
    runs: Sequence[tuple[Results, RunReport]]  # each run that was judged, and its own counts
    ask: Ask = Ask()  # noqa: RUF009


def judge(candidate: Candidate, gating: Gating, baseline: Baseline | None = None) -> Judgement:
    """The evidence in, and a verdict out, with what must be run if it is not final. It reads the candidate's rows."""
    return Judge(candidate, gating, baseline).judgement()


def gap_in(summary: Summary) -> str | None:
    """Why no gate can pass on this run, whatever its limit."""
    counts = summary.counts
    if not counts.total:
        return "the run has no rows"
    if counts.missing:
        return f"no result came back for {counts.missing:,} of {count(counts.total, 'row')}"
    if summary.conflicting:
        return f"the service has two different results for {count(summary.conflicting, 'row')}"
    binding = [item for item in summary.evaluators if not item.advisory] or summary.evaluators
    if not any(item.counts.graded for item in binding):
        return f"none of the {count(counts.total, 'row')} was graded"
    if not summary.size_known:
        return "the service did not say how many rows the run has, so some may be missing"
    return None


def gate_error(outcomes: Sequence[GateOutcome]) -> AzevalError | None:
    """The error to end with. Not knowing outranks a breach. Scripts for azd look for a breach's first words."""
    failed = [item for item in outcomes if item.fails_the_command]
    details = ". ".join(f"{item.gate}: {item.detail}" for item in failed)
    fix = " ".join(dict.fromkeys(item.fix for item in failed if item.fix)) or None
    if any(item.status == "unjudged" for item in failed):
        return AzevalError(f"The gate could not be judged. {details}.", fix, code="gate_unjudged")
    return AzevalError(f"evaluation quality gate not met. {details}.", fix, code=BREACHED) if failed else None


class Judge:
    """Counts the candidate's rows, and then answers for each gate."""

    def __init__(self, candidate: Candidate, gating: Gating, baseline: Baseline | None) -> None:
        self.candidate, self._gating, self._baseline = candidate, gating, baseline or Baseline()
        self._pins = candidate.pins
        self._noun = "row" if len(candidate.runs) == 1 else "attempt"
        self._counted = CountedRows(candidate, gating, is_compared=bool(self._baseline.builds))
        self._comparisons: dict[Gate | None, dict[str, Comparison]] = {}

    def judgement(self) -> Judgement:
        repeats = None
        if self._counted.data and self.candidate.is_repeated:
            repeats = summarise(self._counted.data, self._counted.reports, self._gating.advisory)
        judged = {
            "gates": self.outcomes,
            "repeats": repeats,
            "comparison": self._with_history(),
            "no_baseline": self._baseline.missing or None,
            "gated": self._counted.whole,
            "groups": self._counted.groups.get(self._gating.rules.group_by or ""),
            "accepted": self._counted.excused.found() if self._counted.excused else [],
            "loosened": self._gating.rules.loosened,
        }
        report = self._counted.reports[self.candidate.shown].model_copy(update=judged)
        return Judgement(report, list(zip(self.candidate.runs, self._counted.reports, strict=True)), self.ask)

    @cached_property
    def outcomes(self) -> list[GateOutcome]:
        gates = sorted(self._gating.gates, key=lambda gate: gate.needs_baseline)
        return [*self._completeness(), *map(self._outcome, gates)] if gates else []

    @cached_property
    def findings(self) -> dict[Gate, Finding]:
        return {gate: self._finding(gate) for gate in self._gating.gates}

    @cached_property
    def ask(self) -> Ask:
        """Once another gate has decided the verdict, only failing rows are tried, for their proof and their history."""
        if not self.candidate.can_run_again or self._is_incomplete:
            return Ask()
        rows_only, gates = self._is_breached_by_another, self._gating.regression_gates
        return together(self._ask(gate, each, rows_only) for gate in gates for each in self.comparisons(gate).values())

    @cached_property
    def _is_incomplete(self) -> bool:
        return any(outcome.status == "breached" for outcome in self._completeness())

    @cached_property
    def _is_breached_by_another(self) -> bool:
        others = [found for gate, found in self.findings.items() if gate.measure != "regression" and not gate.advisory]
        return self._is_incomplete or any(not each.held and not each.unjudged for each in others)

    def _ask(self, gate: Gate, comparison: Comparison, rows_only: bool = False) -> Ask:
        labels = self._gating.labels_of(gate, self._pins)
        ask = tries_for(comparison, labels) if rows_only else ask_for(comparison, self._judged_data, labels)
        return ask if self._pins.has_rows else Ask(runs=ask.runs)

    def _completeness(self) -> Iterator[GateOutcome]:
        advisory = not self._gating.binds
        read, expected = sum(not run.pins.confirms for run in self.candidate.runs), self.candidate.expected
        if read < expected:
            detail, fix = f"only {read} of its {expected} repeats can be read", "Start the repeats again."
            yield GateOutcome(gate=COMPLETE, held=False, unjudged=True, detail=detail, advisory=advisory, fix=fix)
        reports, counts = self._counted.reports, self._counted.whole.counts
        if not self.candidate.each_complete and counts.graded:
            reports = [report for report in reports if report.summary.counts.missing or report.summary.conflicting]
        for report in reports:
            if gap := gap_in(report.summary):
                detail = gap if len(self._counted.reports) == 1 else f"in {report.run.get('id')}, {gap}"
                can_retry = report.summary.counts.missing and report.pins.has_rows
                retry = f"Run the missing rows again with `{self._retry}`." if can_retry else None
                yield GateOutcome(gate=COMPLETE, held=False, detail=detail, advisory=advisory, fix=retry)
                return

    @property
    def _retry(self) -> str:
        return command("run", "retry", self.candidate.runs[0].run.id)

    def _command(self, gate: Gate, name: str, *flags: str) -> str:
        """A `run` command for this build. It names the gate if the build did not record it."""
        first = self.candidate.runs[0]
        recorded, rules = first.pins.rules, self._gating.rules
        is_recorded = recorded and gate.text in recorded.gate_texts and recorded.baseline == rules.baseline
        if not is_recorded:
            for text in rules.flags:
                flags += ("--fail-on", text)
            if rules.baseline and rules.baseline != "previous":
                flags += ("--baseline", rules.baseline)
        return command("run", name, first.run.id, *flags)

    def _accept(self, gate: Gate, when: str) -> str | None:
        if not self.candidate.can_run_again or not self.candidate.each_complete:
            return None
        return f"{when}, run `{self._command(gate, 'accept', '--reason', 'TEXT')}` and commit azeval.yaml."

    def _outcome(self, gate: Gate) -> GateOutcome:
        finding = self.findings[gate]
        detail, fix = finding.detail, finding.fix
        if gate.needs_baseline and (comparison := self.whole_comparison):
            if removed := _removed(gate, comparison):
                detail += f", leaving out {listed(removed)}, which this run lacks"
            if comparison.rows.gone:
                detail += f"; {gone_text(comparison)}"
        elif len(self._counted.reports) > 1 and not gate.needs_baseline:
            detail = f"over {len(self._counted.reports)} runs, {detail}"
        if gate.measure in _ACCEPTABLE and not (finding.held or finding.unjudged or fix):
            fix = self._accept(gate, "If this is meant")
            broken = [row for each in self.comparisons(gate).values() for row in each.broken]
            if fix and broken and all(row.only_errors for row in broken):
                fix = f"If this was an outage, run `{self._command(gate, 'retry')}`. {fix}"
        is_moot = not finding.is_final and self._is_breached_by_another
        return GateOutcome(
            gate=gate.text,
            held=finding.held,
            figure=None if finding.figure is None else float(finding.figure),
            limit=None if gate.measure == "regression" else float(gate.limit),
            detail=f"{detail}; nothing more was run, since another gate is breached" if is_moot else detail,
            advisory=gate.advisory or is_moot,
            unjudged=finding.unjudged,
            fix=None if is_moot else fix,
            caveats=list(self._caveats(gate)) if finding.held and gate.needs_baseline else [],
        )

    def _caveats(self, gate: Gate) -> Iterator[str]:
        """The ways in which a change to the files, and not to the agent, can make a gate hold."""
        if not (comparison := self.whole_comparison):
            return
        if comparison.rows.gone:
            yield gone_text(comparison)
        if edited := comparison.rows.edited:
            yield f"{count(edited, 'row')} {'was' if edited == 1 else 'were'} edited"
        yield from (f"`{name}` was removed" for name in _removed(gate, comparison))
        for item in comparison.evaluators:
            if item.advisory and item.conclusion == "regressed" and not gate.evaluator:
                yield f"the advisory `{item.name}` regressed"
        if unproved := {row.row for each in self.comparisons(gate).values() for row in self._unproved(gate, each)}:
            yield f"{count(len(unproved), 'row')} that used to pass failed, and could not be tried again"

    def _finding(self, gate: Gate) -> Finding:
        figures = {"": self._counted.whole}
        if gate.column:
            groups = self._counted.groups[gate.column]
            if gate.value is None and not groups.complete:
                detail = f"`{gate.column}` has more than {MOST_SLICES:,} values"
                return Finding(False, detail, unjudged=True, fix="Slice by a column with fewer values.")
            figures = {value: each for value, each in groups.values.items() if gate.value in (None, value)}
            if not figures or (gate.value is None and list(figures) == [NO_VALUE]):
                wanted = "a value" if gate.value is None else f"`{gate.value or NO_VALUE_NAME}`"
                return Finding(False, f"the slice is empty: no row has {wanted} in `{gate.column}`")
        if not gate.needs_baseline:
            findings = {value: self._on_figures(gate, value, each) for value, each in figures.items()}
        elif gate.evaluator and gate.evaluator not in (pin.name for pin in self._pins.evaluators):
            return Finding(False, f"this run has no evaluator `{gate.evaluator}`")
        elif comparisons := self.comparisons(gate):
            findings = {value: self._against_baseline(gate, each) for value, each in comparisons.items()}
        else:
            return self._without_baseline(gate)
        if gate.column and gate.value is None:
            return over_slices(gate.column, findings)
        return next(iter(findings.values()))

    def _on_figures(self, gate: Gate, value: str, figures: Figures) -> Finding:
        finding = on_figures(gate, figures, self._pins, self._noun)
        if gate.measure != "any-failure" or finding.held or not self._counted.excused:
            return finding
        excused = self._counted.excused.figures(gate.column, value, self._counted.summaries)
        finding = on_figures(gate, excused, self._pins, self._noun)
        return finding._replace(detail=f"with the accepted rows as passes, {finding.detail}")

    def _without_baseline(self, gate: Gate) -> Finding:
        """A first build passes if its rows were graded. Any other needs builds to be compared with."""
        if not self._baseline.is_first:
            why = self._baseline.missing or "there is no baseline"
            return Finding(False, why, unjudged=True, fix="Name another baseline with --baseline.")
        counted = self._counted
        figures = counted.excused.figures(None, "", counted.summaries) if counted.excused else counted.whole
        for item in figures.evaluators:
            errors = item.counts.without_result
            if item.name in self._gating.labels_of(gate, self._pins) and errors > BACKGROUND_ERRORS * item.counts.total:
                rows = f"{errors:,} of {count(item.counts.total, self._noun)}"
                fix = f"Fix the errors, and run `{self._retry}` or start a new run."
                if accept := self._accept(gate, "If they are known"):
                    fix += f" {accept}"
                detail = f"this first build cannot be the baseline: `{item.name}` errored on {rows}"
                return Finding(False, detail, fix=fix)
        return Finding(True, "this is the first build, so it is now the baseline")

    @cached_property
    def _judged_data(self) -> RunData:
        assert self._counted.data
        confirming = sum(bool(run.pins.confirms) for run in self.candidate.runs)
        more = replace(self._counted.data, rechecks=self.candidate.rechecks, earlier=self.candidate.earlier)
        return unless_fixed(replace(more, confirming=confirming))

    @cached_property
    def _comparer(self) -> Comparer:
        gates = [gate for gate in self._gating.gates if gate.measure == "regression"]
        checked = {label for gate in gates for label in self._gating.labels_of(gate, self._pins)}
        can_confirm = self.candidate.can_run_again and self._gating.regression_gates
        accepted = self._gating.rules.accepted if self._gating.needs_baseline else ()
        terms = Terms(look_at(self._judged_data) if can_confirm else "only", checked, accepted)
        return Comparer.of(self._baseline.builds, self._judged_data, self._gating.advisory, terms)

    def comparers(self, gate: Gate | None) -> dict[str, Comparer]:
        """For each of the gate's slices, by its value. All the rows are under the empty string."""
        if not self._baseline.builds:
            return {}
        return self._comparer.slices(gate.column, gate.value) if gate and gate.column else {"": self._comparer}

    def comparisons(self, gate: Gate | None) -> dict[str, Comparison]:
        gate = gate if gate and gate.column else None
        if gate not in self._comparisons:
            group_by = None if gate else self._gating.rules.group_by
            self._comparisons[gate] = {value: each.comparison(group_by) for value, each in self.comparers(gate).items()}
        return self._comparisons[gate]

    @property
    def whole_comparison(self) -> Comparison | None:
        """Of all the rows. None without a baseline."""
        return self.comparisons(None).get("")

    def _with_history(self) -> Comparison | None:
        comparison = self.whole_comparison
        if not (comparison and comparison.broken) or self.ask:
            return comparison
        builds = chain(self._baseline.red_since(), self._baseline.builds)
        return comparison.model_copy(update={"broken": with_history(comparison.broken, self._judged_data, builds)})

    def _against_baseline(self, gate: Gate, comparison: Comparison) -> Finding:
        """A breach stands whatever else is missing. Nothing holds while a gated evaluator lacks evidence."""
        labels = self._gating.labels_of(gate, self._pins)
        items = [item for item in comparison.evaluators if item.name in labels and not item.removed]
        finding = on_comparison(gate, comparison, items)
        if finding and not finding.held:
            return finding
        if gaps := {item.name: item.gap for item in items if item.gap}:
            return self._not_comparable(gate, gaps)
        if any(item.decided_by == "level" for item in items):
            return Finding(False, "the results are below the level that was accepted")
        if gate.measure == "regression" and not gate.advisory and (unsettled := self._unsettled(gate, comparison)):
            return unsettled
        if not finding and any(item.accepted_level or item.accepted_rows for item in items):
            return Finding(True, "nothing can be compared, and the results are as they were accepted")
        return finding or self._not_comparable(gate, {})

    def _not_comparable(self, gate: Gate, gaps: Mapping[str, Gap]) -> Finding:
        fix = None
        if self._baseline.regrade_fix and any(gap.kind in ("changed", "added") for gap in gaps.values()):
            fix = self._baseline.regrade_fix
        elif gaps and all(gap.waivable for gap in gaps.values()):
            fix = self._accept(gate, "To start a new baseline from this build")
        return Finding(False, not_comparable({name: gap.detail for name, gap in gaps.items()}), unjudged=True, fix=fix)

    def _unsettled(self, gate: Gate, comparison: Comparison) -> Finding | None:
        """Why a regression gate that has found nothing cannot pass yet."""
        unproved = self._unproved(gate, comparison)
        rows = count(len({row.row for row in unproved}), "row")
        if not self.candidate.can_run_again:
            noisy = {item.name for item in comparison.evaluators if item.noisy}
            if self._pins.has_rows and any(row.evaluator not in noisy for row in unproved):
                detail = f"{rows} that used to pass failed, and only more tries could tell that from noise"
                fix = "Gate the run itself, or use `max-broke`."
                return Finding(False, detail, unjudged=True, fix=fix, is_final=False)
            return None
        if self.candidate.failed_rechecks > 1 and any(row.only_errors for row in unproved):
            return Finding(False, f"{rows} that used to pass errored, and so did each run that tried again")
        if not (ask := self._ask(gate, comparison)):
            return None
        why = "a regression is suspected" if ask.runs else f"{rows} that used to pass failed, in too few tries to tell"
        fix = f"To finish it: `{self._command(gate, 'retry')}`"
        return Finding(False, f"the verdict is not final: {why}", unjudged=True, fix=fix, is_final=False)

    def _unproved(self, gate: Gate, comparison: Comparison) -> list[FailingRow]:
        labels = self._gating.labels_of(gate, self._pins) if gate.measure == "regression" else ()
        return [row for row in comparison.unproved if row.evaluator in labels]


def not_comparable(reasons: Mapping[str, str]) -> str:
    why = "; ".join(f"for `{name}`, {reason}" for name, reason in reasons.items()) or "nothing was graded in both runs"
    return f"the scores are not comparable with the baseline's: {why}"


def _removed(gate: Gate, comparison: Comparison) -> list[str]:
    """The baseline's evaluators that this gate would have judged."""
    return [item.name for item in comparison.evaluators if item.removed and not (item.advisory or gate.evaluator)]
