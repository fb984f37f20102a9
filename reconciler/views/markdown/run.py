"""A run as a pull request's comment: the verdict, what broke and what to do on one screen, and the rest folded."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.views import comparison_words as words
from azeval.reconciler.views.blocks import Block, Facts, Headline, Link, Section, Table
from azeval.reconciler.views.changed_rows import changed_sections
from azeval.reconciler.views.comparison import SHOWN_ROWS, caveat_notes, repeats_blocks, slices_table, usage_table
from azeval.reconciler.views.figures import direction_text, group_blocks, percent
from azeval.reconciler.views.gates import (
    MOODS,
    accepted_blocks,
    caveats_text,
    gates_table,
    next_steps,
    other_gate_blocks,
)
from azeval.reconciler.views.pins import part_text, pin_facts
from azeval.reconciler.views.run import (
    errors_section,
    failures_section,
    judged_evaluators,
    remark_lines,
    service_blocks,
    total_lines,
    usage_facts,
)
from azeval.reconciler.views.run_rows import score_text
from azeval.reconciler.views.terminal import Line, Styled, quoted
from azeval.schemas.comparison import EvaluatorComparison
from azeval.schemas.results import EvaluatorSummary, RunReport

_ROWS_UNFOLDED = 3


def runs_page(runs: Iterable[TrackedRun]) -> Iterator[Block]:
    for item in runs:
        run, report = item.found.run, item.report
        if report:
            yield from _results(report, _verdict(report))
            continue
        state = run.state_text
        yield Headline("warn" if run.finished else "info", [quoted(item.pins.eval), f": {state}"])
        yield Link("Portal", run.report_url)
        yield Section("Details", [Facts([("Run", run.id), *pin_facts(item.pins)])], is_folded=True)


def compared_page(report: RunReport) -> Iterator[Block]:
    if not (comparison := report.comparison):
        headline = Headline(MOODS[report.gate], f"There is nothing to compare with: {report.no_baseline}.")
    elif report.caveats:
        headline = Headline("warn", f"{words.headline(comparison)} But {'; '.join(report.caveats)}.")
    else:
        is_red = report.gate in ("breached", "unjudged")
        headline = Headline("bad" if is_red else words.tone(comparison), words.headline(comparison))
    return _results(report, headline)


def _verdict(report: RunReport) -> Headline:
    rate = (report.gated if report.gated and report.repeats else report.summary).pass_rate
    verdict = f"{percent(rate)} passed" if report.gate == "none" else f"gate {report.gate}"
    part: Line = [", on only ", quoted(part_text(report.pins))] if part_text(report.pins) else ""
    mood = "warn" if report.caveats else MOODS[report.gate]
    return Headline(mood, [quoted(report.pins.eval), f": {verdict}", part, caveats_text(report)])


def _results(report: RunReport, headline: Headline) -> Iterator[Block]:
    comparison = report.comparison
    cause, *other_rows = _row_sections(report)
    yield from (headline, gates_table(report.gates), *other_gate_blocks(report))
    yield from (cause, errors_section(report), next_steps(report.gates))
    yield from (_evaluators_table(report), *total_lines(report), *remark_lines(report))
    yield from (*other_rows, *accepted_blocks(report))
    slices = [slices_table(comparison)] if comparison and comparison.groups else list(group_blocks(report.groups))
    yield Section("Slices", slices, is_folded=True)
    yield from repeats_blocks(report.repeats, lists_failures=False) if report.repeats else ()
    yield Section("Details", list(_details(report)), is_folded=True)
    yield from service_blocks(report)


def _row_sections(report: RunReport) -> list[Block]:
    """Each row once. The first section is open, and has a few rows that explain a breach, or nothing."""
    comparison, is_breached = report.comparison, report.gate == "breached"
    if not comparison:
        failures = failures_section(report, 0, 0)
        return [replace(failures, is_folded=False)] if is_breached else ["", failures]
    explains = is_breached and not comparison.broken
    most = _ROWS_UNFOLDED if explains and comparison.broke else SHOWN_ROWS
    broken, changed = changed_sections(comparison, _ROWS_UNFOLDED, most)
    failures = failures_section(report, _ROWS_UNFOLDED, most)
    if not explains:
        return [broken, changed, failures]
    cause, other = (changed, failures) if comparison.broke else (failures, changed)
    return [replace(cause, is_folded=False), other]


def _evaluators_table(report: RunReport) -> Table:
    compared = {item.name: item for item in report.comparison.evaluators} if report.comparison else {}
    scales = {pin.name: pin.scale for pin in report.pins.evaluators}
    rows = [
        [*_own_cells(item, direction_text(scales.get(item.name))), *_compared_cells(compared.get(item.name))]
        for item in judged_evaluators(report)
    ]
    rows += [[quoted(name), "", "", *_compared_cells(item)] for name, item in compared.items() if item.removed]
    against = ("Compared rows", "Change (95% interval)", "Conclusion") if compared else ()
    return Table(("Evaluator", "Passed", "Mean", *against), rows)


def _own_cells(item: EvaluatorSummary, direction: str) -> list[Line]:
    errors = item.counts.without_result
    counts = f"{item.counts.passed:,} of {item.applicable:,}" + (f", {errors:,} errored" if errors else "")
    name: Line = [quoted(item.name), " (advisory)" if item.advisory else ""]
    mean = score_text(item.mean) + (f" ({direction})" if direction else "")
    return [name, f"{percent(item.pass_rate)} ({counts})", mean]


def _compared_cells(item: EvaluatorComparison | None) -> list[Line]:
    if item is None:
        return []
    rates, points, means, change, *_ = words.figures(item)
    moved = [f"mean {means}", change] if item.decided_by == "mean" else [rates, points]
    return [*moved, Styled(words.conclusion_text(item), "bad" if item.conclusion == "regressed" else None)]


def _details(report: RunReport) -> Iterator[Block]:
    comparison = report.comparison
    facts = [("Run", report.run["id"]), *pin_facts(report.pins), *usage_facts(report)]
    compared = [fact for fact in words.facts(comparison) if fact[0] != "Candidate"] if comparison else []
    yield Facts([*facts, *compared])
    if comparison:
        yield from (usage_table(comparison), caveat_notes(comparison))
