"""A run as Markdown: the verdict, the figures, and the rest folded away."""

from collections.abc import Iterator, Sequence

from reconciler.core.wording import count
from reconciler.runs.gates import gap_in
from reconciler.runs.lenient_json import as_map
from reconciler.views.comparison_words import input_text, row_label
from reconciler.views.markdown.comparison import comparison_page, gates_table, repeats_page
from reconciler.views.markdown.inline import code, link, prose
from reconciler.views.markdown.page import Block, Mood, bullets, heading, mark, table
from reconciler.views.run import counts_text, interval_text, percent, pin_facts
from reconciler.views.run_rows import score_text
from schemas.remote import Run
from schemas.results import EvaluatorSummary, Pins, Row, RunReport, worst_verdict

_MOODS: dict[str, Mood] = {"passed": "good", "breached": "bad", "unjudged": "warn", "none": "info"}


def run_page(run: Run, pins: Pins, report: RunReport | None) -> Iterator[Block]:
    if report is None:
        yield heading("warn" if run.finished else "info", f"{code(pins.eval)}: {prose(run.state.replace('_', ' '))}")
    else:
        yield from _results(report)
    facts = [("Run", run.id), *pin_facts(pins)]
    yield table(("Pin", "Value"), ((name, code(value)) for name, value in facts), fold="What it graded")
    yield link("Open in the portal", run.report_url)


def overview_page(evals: Sequence[tuple[str, RunReport | None]]) -> Iterator[Block]:
    """Goes before the pages of several evals, so that their verdict is first too."""
    gates = [report.gate if report else "unjudged" for _, report in evals]
    worst = worst_verdict(gates)
    words = {"passed": "passed", "breached": "breached", "unjudged": "unjudged", "none": "without a gate"}
    totals = ", ".join(f"{gates.count(gate)} {word}" for gate, word in words.items() if gate in gates)
    yield heading(_MOODS[worst], f"{count(len(evals), 'eval')}: {totals}")
    rows = (
        (code(name), f"{mark(_MOODS[gate])} {words[gate]}", percent(report.summary.pass_rate if report else None))
        for (name, report), gate in zip(evals, gates, strict=True)
    )
    yield table(("Eval", "Gate", "Pass rate"), rows)


def _results(report: RunReport) -> Iterator[Block]:
    summary = report.summary
    verdict = f"{percent(summary.pass_rate)} passed" if report.gate == "none" else f"gate {report.gate}"
    yield heading(_MOODS[report.gate], f"{code(report.pins.eval)}: {verdict}")
    yield gates_table(report.gates)
    yield f"**Rows{' of this run' * bool(report.repeats)}:** {counts_text(summary.counts, summary.interval)}"
    lower = {pin.name for pin in report.pins.evaluators if pin.scale and pin.scale.lower_is_better}
    cells = (_evaluator_cells(item, item.name in lower) for item in summary.evaluators)
    yield table(("Evaluator", "Passed", "Rate", "95% interval", "Mean", "Errors"), cells)
    gap = None if report.gates else gap_in(summary)
    notice = as_map(report.run.get("properties")).get("notice")
    yield bullets(prose(str(text)) for text in (gap and f"Warning: {gap}.", *summary.discrepancies, notice) if text)
    if report.repeats:
        yield from repeats_page(report.repeats)
    if report.comparison:
        yield from comparison_page(report.comparison, titled=False)
    yield table(("Row", "Input", "Answer", "Why"), map(_failure_cells, report.failures), fold="Worst failures")
    yield table(("Rows", "Error"), ((f"{rows:,}", code(text)) for text, rows in summary.errors.items()), fold="Errors")


def _evaluator_cells(item: EvaluatorSummary, lower_is_better: bool) -> tuple[str, ...]:
    return (
        code(item.name) + " (advisory)" * item.advisory,
        f"{item.counts.passed:,} of {item.applicable:,}",
        percent(item.pass_rate),
        interval_text(item.interval),
        score_text(item.mean) + " (lower is better)" * lower_is_better,
        f"{item.counts.errored + item.counts.missing:,}",
    )


def _failure_cells(row: Row) -> tuple[str, ...]:
    reasons = (
        f"{code(name)} {score_text(verdict.score)} {code(verdict.error or verdict.reason or '')}".strip()
        for name, verdict in row.verdicts.items()
        if verdict.outcome in ("failed", "errored")
    )
    return code(row_label(row), 80), code(input_text(row.input)), code(row.answer or ""), "<br>".join(reasons)
