"""The one function that judges a run, for every command and format. Missing evidence never counts in its favour."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.runs.comparison.collect import Collector
from azeval.reconciler.runs.comparison.compare import compare, compare_slices, extra_runs
from azeval.reconciler.runs.comparison.repeats import summarise
from azeval.reconciler.runs.comparison.sides import RunData
from azeval.reconciler.runs.comparison.wording import gone_text
from azeval.reconciler.runs.gates.measure import Finding, on_comparison, on_figures, over_slices
from azeval.reconciler.runs.gates.parse import ALLOW, NO_VALUE_NAME, Gate
from azeval.reconciler.runs.gates.rules import Gating
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.results.slices import NO_VALUE
from azeval.reconciler.runs.results.tally import MOST_SLICES, RowTally, SliceTally
from azeval.schemas.comparison import Comparison, Look
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import (
    GateOutcome,
    Pins,
    Row,
    RunReport,
    Summary,
)

COMPLETE = "complete"
BREACHED = "gate_breached"
_OTHER_BASELINE = f"Name another baseline, or pass {ALLOW}."


@dataclass(frozen=True)
class Candidate:
    """The completed runs that are judged together: repeats, and any that were made to confirm them."""

    runs: Sequence[Results]
    shown: int = 0  # the one whose report this is
    expected: int = 1  # how many repeats were started
    chosen_by: str = ""
    each_complete: bool = True  # False for a monitor's many small runs, of which one may be empty or have errored


@dataclass(frozen=True)
class Baseline:
    builds: Sequence[RunData] = ()  # newest first
    missing: str = ""  # why there are none
    regrade_fix: str | None = None  # set where a regrade would fill the gaps, which no flag then excuses


@dataclass(frozen=True)
class Judgement:
    report: RunReport
    runs: Sequence[tuple[Results, RunReport]]  # each run that was judged, and its own counts
    extra_runs: int = 0  # that --confirm still needs


def judge(candidate: Candidate, gating: Gating, baseline: Baseline | None = None) -> Judgement:
    """Reads the candidate's rows, and nothing else."""
    if not (gating.rules.confirm and gating.baseline_gates and baseline and baseline.builds):
        return _Judge(candidate, gating, baseline, "only").judgement()
    first_runs = [results for results in candidate.runs if not results.pins.confirms] or candidate.runs
    shown = candidate.shown if candidate.shown < len(first_runs) else 0
    first = _Judge(replace(candidate, runs=first_runs, shown=shown), gating, baseline, "first")
    confirming = len(candidate.runs) - len(first_runs)
    is_lost = first.is_breached  # more runs could not save it
    if first.extra_runs and gating.at_start and not (is_lost or confirming):
        is_lost = _Judge(first.candidate, gating.at_start, baseline, "first").is_breached
    if is_lost:
        return (_Judge(first.candidate, gating, baseline, "only") if first.extra_runs else first).judgement()
    if not confirming or confirming < first.extra_runs:
        return replace(first.judgement(), extra_runs=first.extra_runs - confirming)
    return _Judge(candidate, gating, baseline, "second").judgement()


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
    if not any(item.counts.passed + item.counts.failed for item in binding):
        return f"none of the {count(counts.total, 'row')} was graded"
    if not summary.size_known:
        return "the service did not say how many rows the run has, so some may be missing"
    return None


def gate_error(outcomes: Sequence[GateOutcome]) -> AzevalError | None:
    """Not knowing outranks a breach. Scripts written for azd look for a breach's first words."""
    failed = [item for item in outcomes if item.status in ("breached", "unjudged")]
    details = ". ".join(f"{item.gate}: {item.detail}" for item in failed)
    fix = " ".join(dict.fromkeys(item.fix for item in failed if item.fix)) or None
    if any(item.status == "unjudged" for item in failed):
        return AzevalError(f"The gate could not be judged. {details}.", fix, code="gate_unjudged")
    return AzevalError(f"evaluation quality gate not met. {details}.", fix, code=BREACHED) if failed else None


class _Judge:
    """One look at the candidate."""

    def __init__(self, candidate: Candidate, gating: Gating, baseline: Baseline | None, look: Look) -> None:
        self.candidate, self._gating, self._baseline, self._look = candidate, gating, baseline or Baseline(), look
        self._pins = pins = candidate.runs[candidate.shown].pins
        self._noun = "row" if len(candidate.runs) == 1 else "attempt"
        self._is_repeated = len(candidate.runs) > 1 and any(
            run.pins.repeat or run.pins.confirms for run in candidate.runs
        )
        collector = Collector(pins) if self._baseline.builds or self._is_repeated else None
        tallies, slices = [results.tally(gating.advisory) for results in candidate.runs], _slice_tallies(gating, pins)
        across = RowTally(pins, gating.advisory) if len(tallies) > 1 else None
        readers: list[Callable[[Row], None]] = [sink.add for sink in (across, *slices.values(), collector) if sink]

        def read(row: Row) -> None:
            for reader in readers:
                reader(row)

        self._reports = [run.report_with(tally, read) for run, tally in zip(candidate.runs, tallies, strict=True)]
        self._whole = (across or tallies[0].rows).figures([report.summary for report in self._reports])
        self._groups = {column: tally.groups() for column, tally in slices.items()}
        self._data = collector.side(self._reports, candidate.chosen_by) if collector else None
        self._slice_comparisons = cache(self._compare_slices)

    def judgement(self) -> Judgement:
        repeats = None
        if self._data and self._is_repeated:
            repeats = summarise(self._data, self._reports, self._gating.advisory)
        judged = {
            "gates": self.outcomes,
            "repeats": repeats,
            "comparison": self._comparison,
            "no_baseline": self._baseline.missing or None,
            "gated": self._whole,
            "groups": self._groups.get(self._gating.rules.group_by or ""),
        }
        report = self._reports[self.candidate.shown].model_copy(update=judged)
        return Judgement(report, list(zip(self.candidate.runs, self._reports, strict=True)))

    @cached_property
    def outcomes(self) -> list[GateOutcome]:
        gates = sorted(self._gating.gates, key=lambda gate: gate.needs_baseline)
        return [*self._completeness(), *map(self._outcome, gates)] if gates else []

    @property
    def is_breached(self) -> bool:
        return any(outcome.status == "breached" for outcome in self.outcomes)

    @cached_property
    def extra_runs(self) -> int:
        gates = [gate for gate in self._gating.baseline_gates if gate.measure == "regression"]
        wanted = (_extra_runs(gate, each) for gate in gates for each in self._comparisons(gate).values())
        return max(wanted, default=0)

    def _completeness(self) -> Iterator[GateOutcome]:
        advisory = not self._gating.binds
        read, expected = sum(not run.pins.confirms for run in self.candidate.runs), self.candidate.expected
        if read < expected:
            detail, fix = f"only {read} of its {expected} repeats can be read", "Start the repeats again."
            yield GateOutcome(gate=COMPLETE, held=False, unjudged=True, detail=detail, advisory=advisory, fix=fix)
        reports = self._reports
        if not self.candidate.each_complete and self._whole.counts.passed + self._whole.counts.failed:
            reports = [report for report in reports if report.summary.counts.missing or report.summary.conflicting]
        for report in reports:
            if gap := gap_in(report.summary):
                detail = gap if len(self._reports) == 1 else f"in {report.run.get('id')}, {gap}"
                fix = f"Run the missing rows again with `{self._retry}`."
                can_retry = report.summary.counts.missing and report.pins.has_rows
                yield GateOutcome(
                    gate=COMPLETE, held=False, detail=detail, advisory=advisory, fix=fix if can_retry else None
                )
                return

    @property
    def _retry(self) -> str:
        return command("run", "retry", self.candidate.runs[0].run.id)

    def _outcome(self, gate: Gate) -> GateOutcome:
        finding = self._finding(gate)
        detail = finding.detail
        if gate.needs_baseline and self._comparison:
            if removed := _removed(gate, self._comparison):
                detail += f", leaving out {listed(removed)}, which this run lacks"
            detail += f"; {gone_text(self._comparison)}"
        elif len(self._reports) > 1 and not gate.needs_baseline:
            detail = f"over {len(self._reports)} runs, {detail}"
        return GateOutcome(
            gate=gate.text,
            held=finding.held,
            figure=None if finding.figure is None else float(finding.figure),
            limit=None if gate.measure == "regression" else float(gate.limit),
            detail=detail,
            advisory=gate.advisory,
            unjudged=finding.unjudged,
            fix=finding.fix,
            caveats=list(self._caveats(gate, finding)) if finding.held and gate.needs_baseline else [],
        )

    def _caveats(self, gate: Gate, finding: Finding) -> Iterator[str]:
        """The ways in which a change to the files, and not to the agent, can make a gate hold."""
        if finding.unjudged:
            yield f"`{gate.text}` was waived"
        if not (comparison := self._comparison):
            return
        if comparison.rows.gone:
            yield gone_text(comparison)
        if edited := comparison.rows.edited:
            yield f"{count(edited, 'row')} {'was' if edited == 1 else 'were'} edited"
        yield from (f"`{name}` was removed" for name in _removed(gate, comparison))
        for item in comparison.evaluators:
            if item.advisory and item.conclusion == "regressed" and not gate.evaluator:
                yield f"the advisory `{item.name}` regressed"

    def _finding(self, gate: Gate) -> Finding:
        figures = {"": self._whole}
        if gate.column:
            groups = self._groups[gate.column]
            if gate.value is None and not groups.complete:
                detail = f"`{gate.column}` has more than {MOST_SLICES:,} values"
                return Finding(False, detail, unjudged=True, fix="Slice by a column with fewer values.")
            figures = {value: each for value, each in groups.values.items() if gate.value in (None, value)}
            if not figures or (gate.value is None and list(figures) == [NO_VALUE]):
                wanted = "a value" if gate.value is None else f"`{gate.value or NO_VALUE_NAME}`"
                return Finding(False, f"the slice is empty: no row has {wanted} in `{gate.column}`")
        if not gate.needs_baseline:
            findings = {value: on_figures(gate, each, self._pins, self._noun) for value, each in figures.items()}
        elif gate.evaluator and gate.evaluator not in (pin.name for pin in self._pins.evaluators):
            return Finding(False, f"this run has no evaluator `{gate.evaluator}`")
        elif comparisons := self._comparisons(gate):
            findings = {value: self._against_baseline(gate, each) for value, each in comparisons.items()}
        else:
            return self._excusable(self._baseline.missing or "there is no baseline")
        return (
            over_slices(gate.column, findings) if gate.column and gate.value is None else next(iter(findings.values()))
        )

    @cached_property
    def _comparison(self) -> Comparison | None:
        if not (self._baseline.builds and self._data):
            return None
        newest, *older = self._baseline.builds
        group_by = self._gating.rules.group_by
        return compare(newest, self._data, self._gating.advisory, older=older, look=self._look, group_by=group_by)

    def _comparisons(self, gate: Gate) -> dict[str, Comparison]:
        if self._comparison is None:
            return {}
        return self._slice_comparisons(gate.column, gate.value) if gate.column else {"": self._comparison}

    def _compare_slices(self, column: str, value: str | None) -> dict[str, Comparison]:
        assert self._data
        newest, *older = self._baseline.builds
        return compare_slices(newest, self._data, self._gating.advisory, column, value, older=older, look=self._look)

    def _against_baseline(self, gate: Gate, comparison: Comparison) -> Finding:
        """A breach stands whatever else is missing. Nothing holds while a gated evaluator lacks evidence."""
        items = [item for item in comparison.evaluators if item.name == gate.evaluator and not item.removed]
        items = items if gate.evaluator else comparison.binding
        finding = on_comparison(gate, comparison, items)
        if finding and not finding.held:
            return finding
        gaps = {item.name: item.gap for item in items if item.gap}
        if gaps or finding is None:
            why = not_comparable({name: gap.detail for name, gap in gaps.items()})
            if not all(gap.waivable for gap in gaps.values()):
                return Finding(False, why, unjudged=True)
            if self._baseline.regrade_fix and any(gap.kind in ("changed", "added") for gap in gaps.values()):
                return Finding(False, why, unjudged=True, fix=self._baseline.regrade_fix)
            if not self._is_suspicious(gate, comparison):
                return self._excusable(why)
        if finding is None or self._is_suspicious(gate, comparison):
            fix = f"Make the runs that would confirm it with `{self._retry}`."
            return Finding(False, "a regression is suspected, and not yet confirmed", unjudged=True, fix=fix)
        return finding

    def _is_suspicious(self, gate: Gate, comparison: Comparison) -> bool:
        return gate.measure == "regression" and not gate.advisory and bool(_extra_runs(gate, comparison))

    def _excusable(self, why: str) -> Finding:
        if self._gating.rules.allow_missing_baseline:
            return Finding(True, f"not checked, as allowed: {why}", unjudged=True)
        return Finding(False, why, unjudged=True, fix=_OTHER_BASELINE)


def not_comparable(reasons: Mapping[str, str]) -> str:
    why = "; ".join(f"for `{name}`, {reason}" for name, reason in reasons.items()) or "nothing was graded in both runs"
    return f"the scores are not comparable with the baseline's: {why}"


def _slice_tallies(gating: Gating, pins: Pins) -> dict[str, SliceTally]:
    columns = filter(None, (gating.rules.group_by, *(gate.column for gate in gating.gates)))
    named = [gate.value for gate in gating.gates if gate.value is not None]
    return {column: SliceTally(column, pins, gating.advisory, named) for column in columns}


def _removed(gate: Gate, comparison: Comparison) -> list[str]:
    """The baseline's evaluators that this gate would have judged."""
    return [item.name for item in comparison.evaluators if item.removed and not (item.advisory or gate.evaluator)]


def _extra_runs(gate: Gate, comparison: Comparison) -> int:
    return extra_runs(comparison, [gate.evaluator] if gate.evaluator else None)
