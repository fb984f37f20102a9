"""A run as Markdown: the verdict, the figures, and the rest folded away."""

from collections.abc import Iterable, Iterator

from azeval.reconciler.core.lenient_json import as_map
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.gates.verdict import gap_in
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.views.comparison_words import input_text, row_label
from azeval.reconciler.views.markdown.comparison import comparison_page, gates_table, repeats_page
from azeval.reconciler.views.markdown.inline import code, link, prose
from azeval.reconciler.views.markdown.page import Block, Mood, bullets, heading, mark, table
from azeval.reconciler.views.run import (
    caveats_text,
    counts_text,
    direction_text,
    group_columns,
    group_rows,
    groups_note,
    interval_text,
    part_text,
    percent,
    pin_facts,
    usage_facts,
)
from azeval.reconciler.views.run_rows import score_text
from azeval.schemas.remote import Run
from azeval.schemas.results import EvaluatorSummary, Pins, Row, RunReport, worst_verdict

_MOODS: dict[str, Mood] = {"passed": "good", "breached": "bad", "unjudged": "warn", "none": "info"}


def runs_page(runs: Iterable[TrackedRun]) -> Iterator[Block]:
    for item in runs:
        yield from run_page(item.found.run, item.pins, item.report)


def compared_page(report: RunReport) -> Iterator[Block]:
    if report.comparison:
        yield from comparison_page(report.comparison, gates=report.gates, caveats=report.caveats)
    else:
        yield heading(_MOODS[report.gate], prose(f"There is nothing to compare with: {report.no_baseline}."))
        yield gates_table(report.gates)


def run_page(run: Run, pins: Pins, report: RunReport | None) -> Iterator[Block]:
    if report is None:
        yield heading("warn" if run.finished else "info", f"{code(pins.eval)}: {prose(run.state.replace('_', ' '))}")
    else:
        yield from _results(report)
    facts = [("Run", run.id), *pin_facts(pins), *(usage_facts(report.summary, pins) if report else ())]
    yield table(("Pin", "Value"), ((name, code(value)) for name, value in facts), fold="What it graded")
    yield link("Open in the portal", run.report_url)


def overview_page(runs: Iterable[TrackedRun], unstarted: Iterable[str]) -> Iterator[Block]:
    """Goes before the pages of several evals, so that their verdict is first too."""
    evals = [*((item.eval_name, item.report) for item in runs), *((name, None) for name in unstarted)]
    gates = [report.gate if report else "unjudged" for _, report in evals]
    worst = worst_verdict(gates)
    words = {"passed": "passed", "breached": "breached", "unjudged": "unjudged", "none": "without a gate"}
    totals = ", ".join(f"{gates.count(gate)} {word}" for gate, word in words.items() if gate in gates)
    has_caveats = worst == "passed" and any(report and report.caveats for _, report in evals)
    yield heading("warn" if has_caveats else _MOODS[worst], f"{count(len(evals), 'eval')}: {totals}")
    rows = []
    for (name, report), gate in zip(evals, gates, strict=True):
        caveats = prose(caveats_text(report)) if report else ""
        verdict = f"{mark('warn' if caveats else _MOODS[gate])} {words[gate]}{caveats}"
        rows.append((code(name), verdict, percent(report.summary.pass_rate if report else None)))
    yield table(("Eval", "Gate", "Pass rate"), rows)


def _results(report: RunReport) -> Iterator[Block]:
    summary = report.summary
    verdict = f"{percent(summary.pass_rate)} passed" if report.gate == "none" else f"gate {report.gate}"
    part = f", on only {code(part_text(report.pins))}" if part_text(report.pins) else ""
    mood = "warn" if report.caveats else _MOODS[report.gate]
    yield heading(mood, f"{code(report.pins.eval)}: {verdict}{part}{prose(caveats_text(report))}")
    yield gates_table(report.gates)
    if report.started_with:
        yield from ("**It was also started with these gates:**", gates_table(report.started_with))
    yield f"**{'Rows of this run' if report.repeats else 'Rows'}:** {counts_text(summary.counts, summary.interval)}"
    scales = {pin.name: pin.scale for pin in report.pins.evaluators}
    cells = (_evaluator_cells(item, direction_text(scales[item.name])) for item in summary.evaluators)
    yield table(("Evaluator", "Passed", "Rate", "95% interval", "Mean", "Errors"), cells)
    if report.groups:
        column, *fixed = group_columns(report.groups)
        header = (code(column), *(title.capitalize() for title in fixed[:3]), *map(code, fixed[3:]))
        yield table(header, ((code(value), *figures) for value, *figures in group_rows(report.groups)))
        yield bullets(filter(None, [groups_note(report.groups)]))
    gap = None if report.gates else gap_in(summary)
    notice = as_map(report.run.get("properties")).get("notice")
    yield bullets(prose(str(text)) for text in (gap and f"Warning: {gap}.", *summary.discrepancies, notice) if text)
    if report.repeats:
        yield from repeats_page(report.repeats)
    if report.comparison:
        yield from comparison_page(report.comparison, titled=False)
    yield table(("Row", "Input", "Answer", "Why"), map(failure_cells, report.failures), fold="Worst failures")
    yield table(("Rows", "Error"), ((f"{rows:,}", code(text)) for text, rows in summary.errors.items()), fold="Errors")


def _evaluator_cells(item: EvaluatorSummary, direction: str) -> tuple[str, ...]:
    return (
        f"{code(item.name)} (advisory)" if item.advisory else code(item.name),
        f"{item.counts.passed:,} of {item.applicable:,}",
        percent(item.pass_rate),
        interval_text(item.interval),
        f"{score_text(item.mean)} ({direction})" if direction else score_text(item.mean),
        f"{item.counts.errored + item.counts.missing:,}",
    )


def failure_cells(row: Row) -> tuple[str, ...]:
    reasons = (
        f"{code(name)} {score_text(verdict.score)} {code(verdict.error or verdict.reason or '')}".strip()
        for name, verdict in row.verdicts.items()
        if verdict.outcome in ("failed", "errored")
    )
    return code(row_label(row), 80), code(input_text(row.input)), code(row.answer or ""), "<br>".join(reasons)
