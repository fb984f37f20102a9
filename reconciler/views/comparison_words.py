"""The sentences and figures of a comparison, shared by the text, Markdown and HTML views."""

import json
from collections.abc import Callable, Iterator
from typing import Any, Literal

from azeval.reconciler.core.lenient_json import last_said
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.runs.comparison.wording import gone_text, no_regression_text
from azeval.schemas.comparison import (
    BuildName,
    ComparedRuns,
    Comparison,
    Conclusion,
    EvaluatorComparison,
    FailingRow,
    Flip,
    GroupRate,
    Measure,
    Repeats,
    Seen,
)
from azeval.schemas.results import Row

_CHANGES = {"broke": "broke", "scored_worse": "scored worse", "flaky": "now flaky", "fixed": "fixed"}
Tone = Literal["good", "bad", "warn"]
_TONES: dict[Conclusion, Tone] = {
    "regressed": "bad",
    "improved": "good",
    "inconclusive": "good",
    "incomparable": "warn",
}
NOT_REPORTED = "not reported"
MOST_GROUPS = 30


def tone(comparison: Comparison) -> Tone:
    if comparison.conclusion == "regressed":
        return "bad"
    is_checked = any(item.rows_checked for item in comparison.binding) and not comparison.unproved
    unsure = comparison.conclusion == "inconclusive" and comparison.broke > comparison.fixed and not is_checked
    return "warn" if unsure or _unjudged(comparison) else _TONES[comparison.conclusion]


def headline(comparison: Comparison) -> str:
    if comparison.conclusion == "incomparable":
        return "Nothing is comparable."
    if comparison.conclusion != "regressed" and (unjudged := _unjudged(comparison)):
        broke = f" {count(comparison.broke, 'row')} broke." if comparison.broke else ""
        return f"Cannot tell whether {listed(unjudged)} regressed.{broke}"
    if comparison.conclusion == "inconclusive":
        text = no_regression_text(comparison)
        return f"{text[0].upper()}{text[1:]}."
    return f"{comparison.conclusion.capitalize()}: {listed(comparison.named(comparison.conclusion))}."


def _unjudged(comparison: Comparison) -> list[str]:
    return [item.name for item in comparison.binding if item.gap]


def facts(comparison: Comparison) -> list[tuple[str, str]]:
    """What was compared with what."""
    pooled = count(len(comparison.pooled), "earlier build") if comparison.pooled else ""
    found = [
        ("Baseline", runs_text(comparison.baseline)),
        ("Pooled with", pooled),
        ("Candidate", runs_text(comparison.candidate)),
        ("Changed", changes_text(comparison)),
        ("Rows", pairing_text(comparison)),
    ]
    return [(label, text) for label, text in found if text]


def runs_text(runs: ComparedRuns) -> str:
    repeats = f" and {count(len(runs.run_ids) - 1, 'repeat')}" if len(runs.run_ids) > 1 else ""
    labels = [f"{key}={value}" for key, value in runs.labels.items()]
    details = ", ".join(filter(None, (runs.name, time_text(runs.created_at), *labels)))
    chosen = f", chosen by `{runs.chosen_by}`" if runs.chosen_by not in ("", "previous", *runs.run_ids) else ""
    return f"{runs.run_ids[0]}{repeats}{f' ({details})' if details else ''}{chosen}"


def broken_rows(comparison: Comparison) -> dict[str, list[FailingRow]]:
    """By the row's label, with an entry for each evaluator that it now fails."""
    rows: dict[str, list[FailingRow]] = {}
    for failure in comparison.broken:
        rows.setdefault(failure.row, []).append(failure)
    return rows


def broken_title(rows: int) -> str:
    return f"{count(rows, 'row')} that used to pass, and now {'fails' if rows == 1 else 'fail'}"


def history_facts(row: FailingRow) -> list[tuple[str, str]]:
    """The last build that passed a broken row, the first that did not, and what changed between them."""

    def named(build: BuildName) -> str:
        details = ", ".join(filter(None, (build.commit and f"commit {build.commit[:12]}", time_text(build.created_at))))
        return f"{build.run_id} ({details})" if details else build.run_id

    if not (row.last_passed and row.first_failed):
        return []
    changed = "; ".join(change.detail for change in row.changed) or "nothing that the runs pin"
    return [("Last passed", named(row.last_passed)), ("First failed", named(row.first_failed)), ("Changed", changed)]


def time_text(moment: str | None) -> str:
    return f"{moment[:16].replace('T', ' ')} UTC" if moment and moment.endswith("Z") else moment or ""


def changes_text(comparison: Comparison) -> str:
    return "; ".join(change.detail for change in comparison.changed) or "nothing that the runs pin"


def pairing_text(comparison: Comparison) -> str:
    rows = comparison.rows
    parts = [f"{rows.shared:,} shared, paired by {f'`{rows.id_column}`' if rows.id_column else 'their input'}"]
    if rows.new_ids:
        parts[0] += (
            f" ({rows.new_ids:,} by input, under a new id)" if rows.id_column else f" ({rows.new_ids:,} new ids)"
        )
    if rows.gone:
        parts.append(gone_text(comparison))
    if rows.only_baseline > rows.gone:
        parts.append(f"{rows.only_baseline - rows.gone:,} not chosen for this run")
    if rows.only_candidate:
        parts.append(f"{rows.only_candidate:,} only in the candidate")
    return "; ".join(parts)


def usage_rows(comparison: Comparison) -> list[list[str]]:
    """Each measure, before, after and the change. There are none when neither side reports anything."""
    old, new = comparison.baseline.usage, comparison.candidate.usage
    measures: list[tuple[str, float | None, float | None, Callable[[float], str]]] = [
        ("Target latency, median", old.latency_p50_ms, new.latency_p50_ms, duration_text),
        ("Target latency, p95", old.latency_p95_ms, new.latency_p95_ms, duration_text),
        ("Target tokens", old.target_tokens, new.target_tokens, rounded),
        ("Judge tokens", old.judge_tokens, new.judge_tokens, rounded),
    ]
    if all(before is None and after is None for _, before, after, _ in measures):
        return []
    return [
        [
            label,
            *(NOT_REPORTED if figure is None else show(figure) for figure in (before, after)),
            f"{after / before - 1:+z.0%}" if before and after is not None else "",
        ]
        for label, before, after, show in measures
    ]


def duration_text(milliseconds: float) -> str:
    return f"{milliseconds / 1000:,.2f} s" if milliseconds >= 1000 else f"{rounded(milliseconds)} ms"


def rounded(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 10 else f"{figure:.2g}"


def group_columns(comparison: Comparison) -> list[str]:
    return [comparison.group_by or "", "Rows", "Gone", "Pass rate", "Broke", "Fixed", *_grouped_evaluators(comparison)]


def group_rows(comparison: Comparison) -> list[list[str]]:
    """The cells under `group_columns`, with the groups that lost the most rows first."""

    def rates(rate: GroupRate | None) -> str:
        return f"{rate.baseline:.0%} -> {rate.candidate:.0%}" if rate else ""

    evaluators = _grouped_evaluators(comparison)
    return [
        [
            group.value or "(none)",
            f"{group.shared:,}",
            f"{group.gone:,}",
            rates(group.pass_rate),
            f"{group.broke:,}",
            f"{group.fixed:,}",
            *(rates(group.evaluators.get(name)) for name in evaluators),
        ]
        for group in sorted(comparison.groups, key=lambda group: (-group.broke, -group.gone))
    ]


def _grouped_evaluators(comparison: Comparison) -> list[str]:
    """A single evaluator's column would only repeat the pass rate."""
    compared = [item for item in comparison.evaluators if item.pass_rate]
    return [item.name for item in compared] if len(compared) > 1 or not comparison.pass_rate else []


def figures(item: EvaluatorComparison) -> list[str]:
    """The pass rates and their difference, the means and theirs, the rows that broke and were fixed, and p."""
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
    if p_value is None:
        return ""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def conclusion_text(item: EvaluatorComparison) -> str:
    words: str = item.conclusion
    if item.conclusion == "incomparable":
        words = "removed" if item.removed else "not comparable"
    elif item.conclusion == "inconclusive" and item.gap:
        words = "cannot tell"
    elif item.unchanged:
        words = "unchanged"
    remarks = {
        "scores": item.decided_by == "mean",
        "rows": item.decided_by == "rows",
        "accepted": item.accepted_level,
        "regraded": item.regraded,
        "advisory": item.advisory,
    }
    shown = ", ".join(remark for remark, applies in remarks.items() if applies)
    return f"{words} ({shown})" if shown else words


def caveats(comparison: Comparison) -> Iterator[str]:
    """What the table alone would mislead about."""
    rows = comparison.rows
    if not rows.shared:
        yield "The runs share no row."
        return
    for item in comparison.evaluators:
        yield from _evaluator_caveats(item)
        if item.pass_rate and item.pooled_runs < len(comparison.pooled):
            left_out = count(len(comparison.pooled) - item.pooled_runs, "pooled run")
            yield f"`{item.name}` leaves out {left_out}, in which it was absent or different."
    if comparison.look == "second":
        runs, level = count(len(comparison.candidate.run_ids), "run"), comparison.level
        yield f"This is a second look, at {runs} of this candidate. The limit for p is {level:g}."
    suspicious = [item.name for item in comparison.binding if item.suspicious]
    if suspicious and comparison.conclusion != "regressed":
        yield f"The result of {listed(suspicious)} is suspicious, and needs more runs to confirm."
    # With no noise, a gate that checks each row would have caught any drop.
    unsure = [item for item in comparison.evaluators if item.conclusion == "inconclusive"]
    yield from _sensitivity([item for item in unsure if item.noisy or not item.rows_checked])
    if comparison.unpinned:
        yield f"A run does not say which version of {listed(comparison.unpinned)} graded it, so it may have changed."
    if rows.lost:
        yield f"The candidate lacks results for {count(rows.lost, 'row')}; they count as errors."
    if rows.baseline_missing:
        yield f"The baseline lacks results for {count(rows.baseline_missing, 'row')}; they are not compared."
    if rows.edited:
        yield f"The input of {count(rows.edited, 'shared row')} was edited, which may explain a flip."


def _evaluator_caveats(item: EvaluatorComparison) -> Iterator[str]:
    if item.removed:
        yield f"`{item.name}` is in the baseline and not in the candidate, so nothing checks what it checked."
    elif item.reason:
        yield f"The scores of `{item.name}` are not comparable: {item.reason}."
    elif item.gap:
        yield f"`{item.name}` has too little evidence to pass: {item.gap.detail}."
    if item.accepted_rows:
        yield f"`{item.name}` leaves out {count(item.accepted_rows, 'accepted row')}."
    if item.baseline_name:
        yield f"`{item.name}` is compared with the baseline's `{item.baseline_name}`, which has the same content."
    if item.regraded:
        yield f"For `{item.name}`, the baseline's stored answers were graded again with the candidate's evaluator."
    if item.candidate_errors:
        counted = "They count as failures" + (", on the rows that are not left out" if item.left_out else "")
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
        yield (
            f"Too few rows pass in both runs to reliably detect a drop in the pass rate of {listed(blind)}. Add rows."
        )


def change_text(flip: Flip) -> str:
    """An error counts as the worst score, but says nothing about the answer."""
    is_error = flip.change == "scored_worse" and flip.candidate.status == "errored"
    return "errored" if is_error else _CHANGES[flip.change]


def seen_text(seen: Seen) -> str:
    score = "" if seen.score is None else f" ({seen.score:.3g})"
    return f"passed {seen.passes} of {seen.tries}{score}" if seen.tries > 1 else seen.status + score


def row_label(row: Row) -> str:
    return row.key or (row.id if row.index is None else str(row.index + 1))


def question_of(columns: dict[str, Any]) -> str | None:
    names = (column_for("query", columns), "messages", "test_case_description", "last_query_text", "query_history_list")
    asked = next(filter(None, map(columns.get, names)), None)
    return last_said(asked, "user")


def input_text(columns: dict[str, Any]) -> str:
    """The question if the row has one, else all of it."""
    return question_of(columns) or json.dumps(columns, ensure_ascii=False)


def repeats_headline(repeats: Repeats) -> str:
    parts = [
        f"{repeats.always_passing:,} always passed",
        f"{len(repeats.flaky):,} flaky",
        f"{len(repeats.always_failing):,} always failed",
    ]
    if repeats.errored:
        parts.append(f"{len(repeats.errored):,} errored")
    return f"{count(repeats.rows, 'row')} over {count(len(repeats.run_ids), 'run')}: {', '.join(parts)}."
