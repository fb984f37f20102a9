"""Judges a finished run. Missing evidence always counts against it."""

from fractions import Fraction

from reconciler.core.wording import count
from reconciler.runs.gate_syntax import REGRESSION, Gate
from reconciler.runs.gating import Gating
from schemas.results import Counts, EvaluatorSummary, GateOutcome, RunReport, Scale, Summary

COMPLETE = "complete"


def judged(report: RunReport, gating: Gating) -> RunReport:
    """By the gates that need no baseline."""
    outcomes = [_judge(gate, report) for gate in gating.gates if gate.measure != REGRESSION]
    if gating.gates and (gap := gap_in(report.summary)):
        outcomes.insert(0, GateOutcome(gate=COMPLETE, held=False, detail=gap, advisory=not gating.binds))
    return report.model_copy(update={"gates": outcomes})


def gap_in(summary: Summary) -> str | None:
    """Why no gate can pass on this run, whatever its limit."""
    counts = summary.counts
    if not counts.total:
        return "the run has no rows"
    if counts.missing:
        return f"no result came back for {counts.missing:,} of {count(counts.total, 'row')}"
    binding = [item for item in summary.evaluators if not item.advisory] or summary.evaluators
    if not any(item.counts.passed + item.counts.failed for item in binding):
        return f"none of the {count(counts.total, 'row')} was graded"
    if not summary.size_known:
        return "the service did not say how many rows the run has, so some may be missing"
    return None


def _judge(gate: Gate, report: RunReport) -> GateOutcome:
    if gate.evaluator is None:
        counts = report.summary.gated_counts
        return _rate(gate, counts, counts.total)
    summary = next((item for item in report.summary.evaluators if item.name == gate.evaluator), None)
    if summary is None:
        return _outcome(gate, False, None, f"this run has no evaluator `{gate.evaluator}`")
    if not summary.counts.passed + summary.counts.failed:
        return _outcome(gate, False, None, f"`{gate.evaluator}` graded no row")
    if gate.measure == "mean":
        return _mean(gate, summary, next(pin.scale for pin in report.pins.evaluators if pin.name == gate.evaluator))
    return _rate(gate, summary.counts, summary.applicable)


def _rate(gate: Gate, counts: Counts, total: int) -> GateOutcome:
    if not total:
        return _outcome(gate, False, None, "there is no row to count")
    at_most = gate.measure == "error-rate"
    part = counts.errored + counts.missing if at_most else counts.passed
    figure = Fraction(part, total)
    held = figure <= gate.limit if at_most else figure >= gate.limit
    shown, limit = _apart(figure * 100, gate.limit * 100, 1)
    what = "errored" if at_most else "passed"
    detail = f"{shown}% {what} ({part:,} of {total:,}); the limit is at {'most' if at_most else 'least'} {limit}%"
    return _outcome(gate, held, figure, detail)


def _mean(gate: Gate, summary: EvaluatorSummary, scale: Scale | None) -> GateOutcome:
    """A row with no score counts as the worst one, or a crash on every hard row would raise the mean."""
    if scale is None:
        return _outcome(gate, False, None, "the evaluator could not be read, so its direction is unknown")
    if not scale.direction_known:
        return _outcome(gate, False, None, "it is not certain which of its scores are the good ones")
    unscored = summary.applicable - summary.scored
    if not summary.scored or (unscored and scale.worst is None):
        return _outcome(gate, False, None, f"there is no score for {unscored:,} of {count(summary.applicable, 'row')}")
    figure = (Fraction(summary.score_sum) + unscored * Fraction(repr(scale.worst or 0))) / summary.applicable
    held = figure <= gate.limit if scale.lower_is_better else figure >= gate.limit
    shown, limit = _apart(figure, gate.limit, 3)
    assumed = f", with {unscored:,} unscored counted as {scale.worst:g}" if unscored else ""
    side = "most" if scale.lower_is_better else "least"
    detail = f"mean {shown} over {count(summary.applicable, 'row')}{assumed}; the limit is at {side} {limit}"
    return _outcome(gate, held, figure, detail)


def _apart(figure: Fraction, limit: Fraction, decimals: int) -> tuple[str, str]:
    """With enough digits that a near miss does not read as a tie, or fall on the limit's other side."""
    while figure != limit and (round(figure, decimals) - limit) * (figure - limit) <= 0 and decimals < 12:
        decimals += 1
    return f"{float(figure if figure == limit else round(figure, decimals)):.15g}", f"{float(limit):.15g}"


def _outcome(gate: Gate, held: bool, figure: Fraction | None, detail: str) -> GateOutcome:
    measured = None if figure is None else float(figure)
    return GateOutcome(
        gate=gate.text, held=held, figure=measured, limit=float(gate.limit), detail=detail, advisory=gate.advisory
    )
