"""A run as a page: the verdict first, then the figures, and the rest folded away."""

from collections.abc import Iterable, Iterator

from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.views import comparison_words as words
from azeval.reconciler.views.blocks import Block, Facts, Headline, Link, Section, Table
from azeval.reconciler.views.comparison import comparison_blocks
from azeval.reconciler.views.run import MOODS, caveats_text, gate_blocks, part_text, percent, pin_facts, result_blocks
from azeval.reconciler.views.terminal import Line, quoted
from azeval.schemas.results import RunReport, worst_verdict


def runs_page(runs: Iterable[TrackedRun]) -> Iterator[Block]:
    for item in runs:
        run, report = item.found.run, item.report
        if report:
            yield from (_verdict(report), *gate_blocks(report), *result_blocks(report))
        else:
            state = run.state.replace("_", " ")
            yield Headline("warn" if run.finished else "info", [quoted(item.pins.eval), f": {state}"])
            yield Link("Portal", run.report_url)
        yield Section("What it graded", [Facts([("Run", run.id), *pin_facts(item.pins)])], is_folded=True)


def compared_page(report: RunReport) -> Iterator[Block]:
    if not (comparison := report.comparison):
        yield Headline(MOODS[report.gate], f"There is nothing to compare with: {report.no_baseline}.")
    elif report.caveats:
        yield Headline("warn", f"{words.headline(comparison)} But {'; '.join(report.caveats)}.")
    else:
        is_red = report.gate in ("breached", "unjudged")
        yield Headline("bad" if is_red else words.tone(comparison), words.headline(comparison))
    yield from gate_blocks(report)
    yield from comparison_blocks(comparison) if comparison else ()


def overview_page(runs: Iterable[TrackedRun], unstarted: Iterable[str]) -> Iterator[Block]:
    """Goes before the pages of several evals, so that their verdict is first too."""
    evals = [*((item.eval_name, item.report) for item in runs), *((name, None) for name in unstarted)]
    gates = [report.gate if report else "unjudged" for _, report in evals]
    worst = worst_verdict(gates)
    names = {"passed": "passed", "breached": "breached", "unjudged": "unjudged", "none": "without a gate"}
    totals = ", ".join(f"{gates.count(gate)} {name}" for gate, name in names.items() if gate in gates)
    has_caveats = worst == "passed" and any(report and report.caveats for _, report in evals)
    yield Headline("warn" if has_caveats else MOODS[worst], f"{count(len(evals), 'eval')}: {totals}")
    rows = []
    for (name, report), gate in zip(evals, gates, strict=True):
        caveats, rate = (caveats_text(report), report.summary.pass_rate) if report else ("", None)
        rows.append((quoted(name), names[gate] + caveats, percent(rate)))
    yield Table(("Eval", "Gate", "Pass rate"), rows)


def _verdict(report: RunReport) -> Headline:
    verdict = f"{percent(report.summary.pass_rate)} passed" if report.gate == "none" else f"gate {report.gate}"
    part: Line = [", on only ", quoted(part_text(report.pins))] if part_text(report.pins) else ""
    mood = "warn" if report.caveats else MOODS[report.gate]
    return Headline(mood, [quoted(report.pins.eval), f": {verdict}", part, caveats_text(report)])
