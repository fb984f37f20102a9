"""Several agents on one eval: a table, and the rows on which they differ from the first."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from azeval.reconciler.api.side_by_side import AgentResult
from azeval.reconciler.core.wording import count
from azeval.reconciler.views import comparison_words as words
from azeval.reconciler.views.blocks import Block, Headline, Items, Section, Table
from azeval.reconciler.views.comparison import SHOWN_ROWS
from azeval.reconciler.views.figures import percent
from azeval.reconciler.views.gates import MOODS, gates_section
from azeval.reconciler.views.run_documents import run_document, unstarted_document
from azeval.reconciler.views.terminal import Line, Styled, excerpt, quoted
from azeval.reconciler.views.tool_calls import calls_text
from azeval.schemas.comparison import Comparison, Seen
from azeval.schemas.results import RunReport, worst_verdict
from azeval.schemas.run_documents import Items as Document

_CONCLUSIONS: dict[str, Line] = {
    "regressed": Styled("worse", "bad"),
    "improved": Styled("better", "good"),
    "inconclusive": "no clear difference",
    "incomparable": Styled("not comparable", "warn"),
}


class DifferingRow(NamedTuple):
    label: str
    input: dict[str, Any]
    answers: dict[str, dict[str, Seen]]  # by agent and evaluator: the first agent, and those that differ from it


def agents_document(results: Sequence[AgentResult]) -> Document[dict[str, object]]:
    items = []
    for each in results:
        fields = dict(run_document(each.run, with_error=True)) if each.run else {}
        if each.error and not each.run:
            fields = dict(unstarted_document(each.eval_name, each.error))
        items.append({"agent": each.agent, **fields, "against_first": each.against_first})
    return Document(items=items, count=len(items))


def agents_blocks(results: Sequence[AgentResult]) -> Iterator[Block]:
    first = results[0]
    verdict = worst_verdict([each.run.gate if each.run else "unjudged" for each in results])
    gated = "" if verdict == "none" else f", gate {verdict}"
    yield from ("", Headline(MOODS[verdict], [quoted(first.eval_name), f": {count(len(results), 'agent')}{gated}"]), "")
    yield figures_table(results)
    rows = differing_rows(results)
    shown = Items([list(_row_lines(row)) for row in rows[:SHOWN_ROWS]], len(rows))
    yield Section(f"{count(len(rows), 'row')} on which they differ", [shown], is_folded=True)
    runs = {each.agent: each.run for each in results if each.run}
    yield from (gates_section(f"Gates of {agent}", run.report.gates) for agent, run in runs.items() if run.report)
    ids = [
        (quoted(agent), run.found.run.id, quoted(run.pins.agent_address or "deployed")) for agent, run in runs.items()
    ]
    table = Table(("Agent", "Run", "Address"), ids, is_header_obvious=True)
    yield from (Section("Runs", [table] if ids else [], is_folded=True), "")


def figures_table(results: Sequence[AgentResult]) -> Table:
    """A column for each agent, since there are few of them and many figures."""
    columns = [_figures(each) for each in results]
    names = dict.fromkeys(name for column in columns for name in column)
    rows: list[list[Line]] = [[name, *(column.get(name, "-") for column in columns)] for name in names]
    return Table(("", *(quoted(each.agent, "bold") for each in results)), rows)


def _figures(result: AgentResult) -> dict[str | Styled, Line]:
    if not (result.run and (report := result.run.report)):
        return {"Rows passed": Styled(result.run.found.run.state if result.run else "not started", "bad")}
    return _own_figures(report) | (_paired_figures(result.against_first) if result.against_first else {})


def _own_figures(report: RunReport) -> dict[str | Styled, Line]:
    """With repeats, each attempt counts as a row."""
    whole = report.gated or report.summary
    counts = whole.counts
    figures: dict[str | Styled, Line] = {
        "Rows passed": f"{percent(whole.pass_rate)} ({counts.passed:,} of {counts.checked:,})",
        "Rows errored": f"{counts.without_result:,}",
    }
    for item in whole.evaluators:
        mean = "" if item.mean is None else f", mean {item.mean:.2f}"
        figures[quoted(item.name)] = percent(item.pass_rate) + mean
    tokens = report.gated.tokens_per_row if report.gated else None
    for name, milliseconds in (("Latency, median", whole.latency_p50_ms), ("Latency, p95", whole.latency_p95_ms)):
        figures[name] = words.duration_text(milliseconds) if milliseconds else "not reported"
    figures["Tokens per row"] = words.rounded(tokens) if tokens else "not reported"
    return figures


def _paired_figures(comparison: Comparison) -> dict[str | Styled, Line]:
    figures: dict[str | Styled, Line] = {"Against the first": _CONCLUSIONS[comparison.conclusion]}
    if rate := comparison.pass_rate:
        interval = " ({:+z.1f} to {:+z.1f})".format(*(100 * end for end in rate.interval)) if rate.interval else ""
        figures["Points (95% interval)"] = f"{100 * rate.difference:+z.1f}{interval}"
    figures["Rows worse, better"] = f"{comparison.broke:,}, {comparison.fixed:,}"
    return figures


def differing_rows(results: Sequence[AgentResult]) -> list[DifferingRow]:
    rows: dict[str, DifferingRow] = {}
    for each in results:
        for row in each.against_first.flipped if each.against_first else ():
            answers = rows.setdefault(row.row, DifferingRow(row.row, row.input, {results[0].agent: {}})).answers
            answers[results[0].agent] |= {flip.evaluator: flip.baseline for flip in row.flips}
            answers[each.agent] = {flip.evaluator: flip.candidate for flip in row.flips}
    return list(rows.values())


def _row_lines(row: DifferingRow) -> Iterator[Line]:
    yield [Styled("row ", "bold"), excerpt(row.label, style="bold"), ": ", excerpt(words.input_text(row.input))]
    for agent, by_evaluator in row.answers.items():
        yield from _answer_lines(agent, by_evaluator)


def _answer_lines(agent: str, by_evaluator: dict[str, Seen]) -> Iterator[Line]:
    first = next(iter(by_evaluator.values()))
    yield ["  ", quoted(agent), ": ", excerpt(first.answer)]
    if first.tool_calls:
        yield ["    ", Styled("calls ", "dim"), excerpt(calls_text(first.tool_calls))]
    for evaluator, seen in by_evaluator.items():
        verdict = Styled(words.seen_text(seen), "good" if seen.status == "passed" else "bad")
        reason: Line = [": ", excerpt(seen.reason)] if seen.reason and seen.status != "passed" else ""
        yield ["    ", quoted(evaluator), " ", verdict, reason]
