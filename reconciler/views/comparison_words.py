"""The sentences and figures of a comparison, shared by the text, Markdown and HTML views."""

import json
from collections.abc import Iterator
from typing import Any, Literal

from reconciler.core.wording import count, listed
from reconciler.kinds.evals.templates import column_for
from reconciler.runs.lenient_json import last_said
from schemas.comparison import (
    ComparedRuns,
    Comparison,
    Conclusion,
    EvaluatorComparison,
    Measure,
    Repeats,
    Seen,
    UnsteadyRow,
)
from schemas.results import Row

CHANGES = {"broke": "broke", "scored_worse": "scored worse", "fixed": "fixed"}
TONES: dict[Conclusion, Literal["good", "bad", "warn"]] = {
    "regressed": "bad",
    "improved": "good",
    "inconclusive": "good",
    "incomparable": "warn",
}
COLUMNS = ("Evaluator", "Pass rate", "Points (95%)", "Mean", "Change (95%)", "Broke", "Fixed", "p", "Conclusion")


def headline(comparison: Comparison) -> str:
    if comparison.conclusion == "incomparable":
        return "Nothing is comparable."
    if comparison.conclusion == "inconclusive":
        return f"No regression found in {count(comparison.rows.shared, 'shared row')}."
    return f"{comparison.conclusion.capitalize()}: {listed(comparison.named(comparison.conclusion))}."


def runs_text(runs: ComparedRuns) -> str:
    repeats = f" and {count(len(runs.run_ids) - 1, 'repeat')}" if len(runs.run_ids) > 1 else ""
    labels = [f"{key}={value}" for key, value in runs.labels.items()]
    facts = ", ".join(filter(None, (runs.name, time_text(runs.created_at), *labels)))
    chosen = f", chosen by `{runs.chosen_by}`" if runs.chosen_by not in ("", *runs.run_ids) else ""
    return f"{runs.run_ids[0]}{repeats}{f' ({facts})' if facts else ''}{chosen}"


def time_text(moment: str | None) -> str:
    return f"{moment[:16].replace('T', ' ')} UTC" if moment and moment.endswith("Z") else moment or ""


def changes_text(comparison: Comparison) -> str:
    return "; ".join(change.detail for change in comparison.changed) or "nothing that the runs pin"


def pairing_text(comparison: Comparison) -> str:
    rows = comparison.rows
    parts = [f"{rows.shared:,} shared, paired by {f'`{rows.id_column}`' if rows.id_column else 'their input'}"]
    parts += [f"{rows.only_baseline:,} only in the baseline"] * bool(rows.only_baseline)
    parts += [f"{rows.only_candidate:,} only in the candidate"] * bool(rows.only_candidate)
    return "; ".join(parts)


def figures(item: EvaluatorComparison) -> list[str]:
    """The cells between the first and the last of `COLUMNS`."""
    if item.pass_rate is None:
        return [""] * 7
    rate, mean = item.pass_rate, item.mean
    return [
        f"{rate.baseline:.1%} -> {rate.candidate:.1%}",
        _difference(rate, 100, 1),
        f"{mean.baseline:.2f} -> {mean.candidate:.2f}" if mean else "",
        _difference(mean, 1, 2) if mean else "",
        f"{item.broke:,}",
        f"{item.fixed:,}",
        p_text(item.p_value),
    ]


def _difference(measure: Measure, factor: int, digits: int) -> str:
    difference, *ends = (f"{value * factor:+z.{digits}f}" for value in (measure.difference, *(measure.interval or ())))
    return f"{difference} ({' to '.join(ends)})" if ends else difference


def p_text(p_value: float | None) -> str:
    return "" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def conclusion_text(item: EvaluatorComparison) -> str:
    words = "not comparable" if item.conclusion == "incomparable" else item.conclusion
    remarks = ["scores"] * (item.decided_by == "mean") + ["advisory"] * item.advisory
    return f"{words} ({', '.join(remarks)})" if remarks else words


def caveats(comparison: Comparison) -> Iterator[str]:
    """What the table alone would mislead about."""
    rows = comparison.rows
    if not rows.shared:
        yield "The runs share no row."
        return
    for item in comparison.evaluators:
        yield from _evaluator_caveats(item)
    yield from _sensitivity([item for item in comparison.evaluators if item.conclusion == "inconclusive"])
    if comparison.unpinned:
        yield f"A run does not say which version of {listed(comparison.unpinned)} graded it, so it may have changed."
    if rows.lost:
        yield f"The candidate lacks results for {count(rows.lost, 'row')}; they count as errors."
    if rows.baseline_missing:
        yield f"The baseline lacks results for {count(rows.baseline_missing, 'row')}; they are not compared."
    if rows.edited:
        yield f"The input of {count(rows.edited, 'shared row')} was edited, which may explain a flip."


def _evaluator_caveats(item: EvaluatorComparison) -> Iterator[str]:
    if item.reason:
        yield f"The scores of `{item.name}` are not comparable, and are kept out of the verdict: {item.reason}."
    if item.candidate_errors:
        counted = "They count as failures" + ", on the rows that are not left out" * bool(item.left_out)
        yield f"`{item.name}` has errors on {count(item.candidate_errors, 'candidate row')}. {counted}."
    if item.baseline_errors:
        yield f"`{item.name}` has errors on {count(item.baseline_errors, 'baseline row')}."
    if item.left_out:
        yield f"`{item.name}` leaves out {count(item.left_out, 'row')} on which the baseline has no verdict."
    if item.skipped_once:
        yield f"`{item.name}` skipped {count(item.skipped_once, 'row')} in only some runs. A skip is not a pass."
    if item.lower_is_better and item.mean:
        yield f"For `{item.name}`, a lower score is better."


def _sensitivity(unsure: list[EvaluatorComparison]) -> Iterator[str]:
    if drops := [f"{item.detectable_drop * 100:.0f} for `{item.name}`" for item in unsure if item.detectable_drop]:
        yield f"The smallest drop that these rows would reliably detect, in points of pass rate: {', '.join(drops)}."
    if blind := [item.name for item in unsure if not item.detectable_drop]:
        yield f"Too few rows pass to detect a drop of any size in the pass rate of {listed(blind)}. Add rows."


def seen_text(seen: Seen) -> str:
    score = "" if seen.score is None else f" ({seen.score:.3g})"
    return f"passed {seen.passes} of {seen.tries}" if seen.tries > 1 else seen.status + score


def row_label(row: Row) -> str:
    return row.key or (row.id if row.index is None else str(row.index + 1))


def question_of(columns: dict[str, Any]) -> str | None:
    asked = columns.get(column_for("query", columns)) or columns.get("messages") or columns.get("test_case_description")
    return last_said(asked, "user")


def input_text(columns: dict[str, Any]) -> str:
    """The question if the row has one, else all of it."""
    return question_of(columns) or json.dumps(columns, ensure_ascii=False)


def unsteady(repeats: Repeats) -> list[tuple[str, list[UnsteadyRow]]]:
    return [("Always failed", repeats.always_failing), ("Flaky", repeats.flaky), ("Errored", repeats.errored)]


def repeats_headline(repeats: Repeats) -> str:
    parts = [
        f"{repeats.always_passing:,} always passed",
        f"{len(repeats.flaky):,} flaky",
        f"{len(repeats.always_failing):,} always failed",
        *[f"{len(repeats.errored):,} errored"] * bool(repeats.errored),
    ]
    return f"{count(repeats.rows, 'row')} over {count(len(repeats.run_ids), 'run')}: {', '.join(parts)}."
