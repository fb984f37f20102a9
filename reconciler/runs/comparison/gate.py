"""`--fail-on regression`."""

from collections.abc import Iterable

from reconciler.core.wording import count, listed
from reconciler.runs.gate_syntax import Gate
from reconciler.runs.gates import COMPLETE
from schemas.comparison import Comparison, EvaluatorComparison
from schemas.results import GateOutcome

ALLOW = "--allow-missing-baseline"


def judge_regression(gate: Gate, comparison: Comparison, *, allowed: bool) -> GateOutcome:
    """`allowed` excuses a baseline that cannot be compared, and never a candidate."""
    items = [
        item for item in comparison.evaluators if (item.name == gate.evaluator if gate.evaluator else not item.advisory)
    ]
    compared = [item for item in items if item.conclusion != "incomparable"]
    if regressed := [_drop(item) for item in compared if item.conclusion == "regressed"]:
        return GateOutcome(gate=gate.text, held=False, detail="; ".join(regressed), advisory=gate.advisory)
    if not compared:
        reasons = {item.name: item.reason for item in items} if comparison.rows.shared else {}
        return without_baseline(gate, nothing_comparable(reasons.items()), allowed=allowed)
    if ungraded := [item.name for item in compared if not item.candidate_graded]:
        detail = f"{listed(ungraded)} graded none of the shared rows"
        return GateOutcome(gate=gate.text, held=False, unjudged=True, detail=detail, advisory=gate.advisory)
    thin = [item for item in compared if _is_thin(item, comparison)]
    if thin == compared:
        most, rows = max(map(_rows_compared, thin)), comparison.rows.shared + comparison.rows.only_candidate
        why = f"the baseline has a verdict on only {most:,} of this run's {count(rows, 'row')}, too few to show a drop"
        return without_baseline(gate, why, allowed=allowed)
    detail = f"no regression found in {count(comparison.rows.shared, 'shared row')}"
    if all(item.conclusion == "inconclusive" and not item.detectable_drop for item in compared):
        detail += ", of which too few pass to show a drop in the pass rate"
    if left := [item.name for item in items if item.conclusion == "incomparable" or item in thin]:
        detail += f", leaving out {listed(left)}"
    return GateOutcome(gate=gate.text, held=True, detail=detail, advisory=gate.advisory)


def _is_thin(item: EvaluatorComparison, comparison: Comparison) -> bool:
    """Whether the baseline lacks most of the rows, and the rest could not fail the gate. A small dataset is not."""
    lacking = comparison.rows.only_candidate + min(item.left_out, item.baseline_errors)
    return item.conclusion == "inconclusive" and not item.detectable_drop and lacking > _rows_compared(item)


def _rows_compared(item: EvaluatorComparison) -> int:
    return item.pass_rate.rows if item.pass_rate else 0


def lacking_repeats(found: int, expected: int, *, advisory: bool = False) -> list[GateOutcome]:
    detail = f"only {found} of its {expected} repeats can be read"
    outcome = GateOutcome(gate=COMPLETE, held=False, unjudged=True, detail=detail, advisory=advisory)
    return [outcome] if found < expected else []


def nothing_comparable(reasons: Iterable[tuple[str, str | None]]) -> str:
    why = "; ".join(f"for `{name}`, {reason}" for name, reason in reasons) or "the runs share no row"
    return f"the scores are not comparable with the baseline's: {why}"


def without_baseline(gate: Gate, why: str, *, allowed: bool) -> GateOutcome:
    detail = f"not checked, as allowed: {why}" if allowed else why
    return GateOutcome(gate=gate.text, held=allowed, unjudged=True, detail=detail, advisory=gate.advisory)


def _drop(item: EvaluatorComparison) -> str:
    if item.decided_by == "mean" or not item.pass_rate:
        moved = f", mean {item.mean.baseline:.2f} -> {item.mean.candidate:.2f}" if item.mean else ""
        errors = f", with errors on {count(item.candidate_errors, 'row')}" if item.candidate_errors else ""
        return f"`{item.name}` scores worse{moved}{errors}"
    return f"`{item.name}` fell from {item.pass_rate.baseline:.1%} to {item.pass_rate.candidate:.1%}"
