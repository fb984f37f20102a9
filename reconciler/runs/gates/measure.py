"""Measures one set of rows against one gate's limit, and words the result. `verdict.py` decides what that means."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, assert_never

from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.comparison.wording import no_regression_text, proof_text
from azeval.reconciler.runs.gates.parse import NO_VALUE_NAME, Gate
from azeval.schemas.comparison import Comparison, EvaluatorComparison
from azeval.schemas.results import (
    DimensionTotal,
    EvaluatorSummary,
    Figures,
    Pins,
    Scale,
)

_SLICES_NAMED = 5


class Finding(NamedTuple):
    """What one gate makes of one set of rows."""

    held: bool
    detail: str
    figure: Fraction | None = None
    margin: Fraction = Fraction(0)  # from the limit, and negative on its wrong side
    unjudged: bool = False
    fix: str | None = None
    is_final: bool = True  # False while more runs would decide it


def over_slices(column: str, findings: Mapping[str, Finding]) -> Finding:
    """The worst slice speaks for the gate: a breach, then one that is unjudged."""

    def severity(finding: Finding) -> int:
        return 2 if finding.held else int(finding.unjudged)

    ranked = sorted(findings.items(), key=lambda entry: (severity(entry[1]), entry[1].margin, entry[0]))
    worst = ranked[0][1]
    alike = [
        f"{column}={value or NO_VALUE_NAME}: {each.detail}"
        for value, each in ranked
        if severity(each) == severity(worst)
    ]
    if worst.held:
        return worst._replace(detail=f"held for {count(len(ranked), 'value')}; the closest is {alike[0]}")
    more = f"; and {len(alike) - _SLICES_NAMED:,} more" if len(alike) > _SLICES_NAMED else ""
    return worst._replace(detail="; ".join(alike[:_SLICES_NAMED]) + more)


def on_figures(gate: Gate, figures: Figures, pins: Pins, noun: str) -> Finding:
    """Measures a gate that needs no baseline."""
    summary = next((item for item in figures.evaluators if item.name == gate.evaluator), None)
    if gate.evaluator and summary is None:
        return Finding(False, f"this run has no evaluator `{gate.evaluator}`")
    if summary and not summary.counts.graded:
        return Finding(False, f"`{gate.evaluator}` graded no row")
    counts, total = (summary.counts, summary.applicable) if summary else (figures.counts, figures.counts.checked)
    match gate.measure:
        case "any-failure" | "pass-rate":
            return _rate(gate, counts.passed, total, "passed", at_most=False)
        case "error-rate":
            return _rate(gate, counts.without_result, total, "errored", at_most=True)
        case "mean":
            assert summary  # a mean is only parsed with an evaluator
            return _mean(gate, summary, next(pin.scale for pin in pins.evaluators if pin.name == summary.name), noun)
        case "tokens-per-row":
            return _tokens(gate, figures)
        case "latency-p95":
            return _latency(gate, figures)
        case "regression" | "max-broke" | "max-drop":
            raise ValueError(f"{gate.text} needs a comparison")
        case unknown:
            assert_never(unknown)


def _rate(gate: Gate, part: int, total: int, what: str, *, at_most: bool) -> Finding:
    if not total:
        return Finding(False, "there is no row to count")
    after = f"% {what} ({part:,} of {total:,})"
    return _limited(Fraction(part, total), gate.limit, "", after, at_most=at_most, factor=100, unit="%")


def _tokens(gate: Gate, figures: Figures) -> Finding:
    if figures.tokens_per_row is None:
        return Finding(False, "the target's tokens are not reported")
    return _limited(_exact(figures.tokens_per_row), gate.limit, "the target used ", " tokens a row", at_most=True)


def _latency(gate: Gate, figures: Figures) -> Finding:
    if figures.latency_p95_ms is None:
        return Finding(False, "the target's latency is not reported")
    latency, seconds = _exact(figures.latency_p95_ms), Fraction(1, 1000)
    return _limited(
        latency, gate.limit, "the target's p95 is ", " s", at_most=True, factor=seconds, unit=" s", decimals=3
    )


def _mean(gate: Gate, summary: EvaluatorSummary, scale: Scale | None, noun: str) -> Finding:
    """A row with no score counts as the worst one, or a crash on every hard row would raise the mean."""
    if scale is None:
        return Finding(False, "the evaluator could not be read, so its direction is unknown")
    totals: DimensionTotal | EvaluatorSummary = summary
    rows, worst, lower_is_better = summary.applicable, scale.worst, scale.lower_is_better
    if gate.dimension:
        totals = summary.dimension_totals.get(gate.dimension, DimensionTotal())
        rows -= totals.not_applicable
        worst, lower_is_better = scale.dimension_range[0] if scale.dimension_range else None, False
    elif not scale.direction_known:
        return Finding(False, "it is not certain which of its scores are the good ones")
    unscored = rows - totals.scored
    if not totals.scored:
        return Finding(False, f"no {noun} has a score")
    if unscored and worst is None:
        return Finding(False, f"there is no score for {unscored:,} of {count(rows, noun)}")
    mean = (Fraction(totals.score_sum) + unscored * Fraction(repr(worst or 0))) / rows
    assumed = f", with {unscored:,} unscored counted as {worst:g}" if unscored else ""
    return _limited(
        mean, gate.limit, "mean ", f" over {count(rows, noun)}{assumed}", at_most=lower_is_better, decimals=3
    )


def on_comparison(gate: Gate, comparison: Comparison, items: Sequence[EvaluatorComparison]) -> Finding | None:
    """Measures a gate against the baseline, by the evaluators that could be compared. None where there are none."""
    if gate.measure == "regression" and (regressed := [item for item in items if item.conclusion == "regressed"]):
        return Finding(False, "; ".join(_regression_text(item, comparison) for item in regressed))
    compared = [item for item in items if item.pass_rate]
    whole = compared[0] if gate.evaluator and compared else comparison
    if not compared or not whole.pass_rate:
        return None
    before, after = whole.pass_rate.baseline, whole.pass_rate.candidate
    match gate.measure:
        case "max-broke":
            shared = f" of {count(comparison.rows.shared, 'shared row')} broke"
            return _limited(Fraction(whole.broke), gate.limit, "", shared, at_most=True)
        case "max-drop":
            drop = max(_exact(before - after), Fraction(0))
            went = f"the pass rate went from {before:.1%} to {after:.1%}, a drop of "
            return _limited(drop, gate.limit, went, " points", at_most=True, factor=100)
        case "regression":
            return Finding(True, no_regression_text(comparison, compared), margin=-Fraction(whole.broke))
        case "any-failure" | "pass-rate" | "error-rate" | "mean" | "latency-p95" | "tokens-per-row":
            raise ValueError(f"{gate.text} needs no comparison")
        case unknown:
            assert_never(unknown)


def _regression_text(item: EvaluatorComparison, comparison: Comparison) -> str:
    parts = []
    if item.decided_by == "level":
        parts.append("is below the level that was accepted")
    elif item.decided_by == "mean":
        moved = f", mean {item.mean.baseline:.2f} -> {item.mean.candidate:.2f}" if item.mean else ""
        errors = f", with errors on {count(item.candidate_errors, 'row')}" if item.candidate_errors else ""
        parts.append(f"scores worse{moved}{errors}")
    elif item.decided_by == "pass_rate" and item.pass_rate:
        parts.append(f"fell from {item.pass_rate.baseline:.1%} to {item.pass_rate.candidate:.1%}")
    match [row for row in comparison.broken if row.evaluator == item.name]:
        case [row]:
            parts.append(f"now fails row `{row.row}` ({proof_text(row)})")
        case [_, *_] as rows:
            parts.append(f"now fails {count(len(rows), 'row')} that it used to pass")
    return f"`{item.name}` {' and '.join(parts)}"


def _limited(
    figure: Fraction,
    limit: Fraction,
    before: str,
    after: str,
    *,
    at_most: bool,
    factor: Fraction | int = 1,
    unit: str = "",
    decimals: int = 1,
) -> Finding:
    """The figure is shown with enough digits that a near miss does not read as a tie, or as a pass."""
    margin = limit - figure if at_most else figure - limit
    shown, shown_limit = figure * factor, limit * factor
    while margin and (round(shown, decimals) - shown_limit) * (shown - shown_limit) <= 0 and decimals < 12:
        decimals += 1
    number = float(round(shown, decimals) if margin else shown)
    side = "most" if at_most else "least"
    detail = f"{before}{number:.15g}{after}; the limit is at {side} {float(shown_limit):.15g}{unit}"
    return Finding(margin >= 0, detail, figure, margin)


def _exact(number: float) -> Fraction:
    """Without the error of binary arithmetic, so that 0.9 - 0.88 meets a limit of 0.02."""
    return round(Fraction(number), 12)
