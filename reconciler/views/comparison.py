"""A comparison, and what repeats showed."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.comparison.wording import proof_text
from azeval.reconciler.views import comparison_words as words
from azeval.reconciler.views.blocks import Block, Facts, Items, Section, Table, notes
from azeval.reconciler.views.terminal import Line, Style, Styled, excerpt, quoted
from azeval.schemas.comparison import Comparison, Conclusion, EvaluatorComparison, FailingRow, FlippedRow, Repeats

SHOWN_ROWS = 10
_STYLES: dict[Conclusion, Style] = {
    "regressed": "bad",
    "improved": "good",
    "inconclusive": "bold",
    "incomparable": "warn",
}
_HEADER = ("Evaluator", "", "Before", "After", "Change (95% interval)", "Broke", "Fixed", "p", "Conclusion")


def comparison_blocks(comparison: Comparison, limit: int = SHOWN_ROWS) -> Iterator[Block]:
    yield from (Facts(words.facts(comparison)), "")
    yield Table(_HEADER, [row for item in comparison.evaluators for row in _evaluator_rows(item)])
    if groups := words.group_rows(comparison):
        rows: list[list[Line]] = [[excerpt(value, 40), *cells] for value, *cells in groups[: words.MOST_GROUPS]]
        yield from ("", Table(words.group_columns(comparison), rows, len(groups)))
    if usage := words.usage_rows(comparison):
        yield from ("", Table(("Per row", "Before", "After", "Change"), usage))
    yield from broken_blocks(comparison, limit)
    flipped = Items([list(_flipped_lines(row)) for row in comparison.flipped[:limit]], len(comparison.flipped))
    yield from (Section(f"{count(flipped.total, 'row')} that changed", [flipped], is_folded=True), "")
    yield notes([Styled("Note: ", "info"), caveat] for caveat in words.caveats(comparison))


def broken_blocks(comparison: Comparison, limit: int = SHOWN_ROWS) -> Iterator[Block]:
    rows = [list(rows) for _, rows in groupby(comparison.broken, lambda each: each.row)]
    items = Items([list(_broken_lines(failures)) for failures in rows[:limit]], len(rows))
    yield Section(
        f"{count(len(rows), 'row')} that used to pass, and now {'fails' if len(rows) == 1 else 'fail'}", [items]
    )


def _broken_lines(failures: Sequence[FailingRow]) -> Iterator[Line]:
    first = failures[0]
    yield [
        Styled("- ", "bad"),
        Styled("row ", "bold"),
        excerpt(first.row, style="bold"),
        ": ",
        excerpt(words.input_text(first.input)),
    ]
    for each in failures:
        yield ["    ", quoted(each.evaluator), f": {proof_text(each)}"]
    for label, text in words.history_facts(first):
        yield ["    ", Styled(f"{label:<12}  ", "dim"), excerpt(text, 200)]


def conclusion_line(comparison: Comparison) -> Line:
    is_unsure = words.tone(comparison) == "warn"
    return Styled(words.headline(comparison), "warn" if is_unsure else _STYLES[comparison.conclusion])


def _evaluator_rows(item: EvaluatorComparison) -> Iterator[list[Line]]:
    _, points, _, change, *tallies = words.figures(item)
    rate, mean = item.pass_rate, item.mean
    rates = ["passed", f"{rate.baseline:.1%}", f"{rate.candidate:.1%}"] if rate else [""] * 3
    yield [quoted(item.name), *rates, points, *tallies, Styled(words.conclusion_text(item), _STYLES[item.conclusion])]
    if mean:
        cells = ("", "mean", f"{mean.baseline:.2f}", f"{mean.candidate:.2f}", change, "", "", "", "")
        yield [Styled(cell, "dim") if cell else "" for cell in cells]


def _flipped_lines(row: FlippedRow) -> Iterator[Line]:
    first = row.flips[0]
    sign = Styled("+", "good") if first.change == "fixed" else Styled("-", "bad")
    yield [sign, Styled(" row ", "bold"), excerpt(row.row, style="bold"), ": ", excerpt(words.input_text(row.input))]
    for label, seen in (("before", first.baseline), ("after ", first.candidate)):
        if seen.answer is not None:
            yield ["    ", Styled(f"{label}  ", "dim"), excerpt(seen.answer)]
    for flip in row.flips:
        change = Styled(words.change_text(flip), "good" if flip.change == "fixed" else "bad")
        moved = f": {words.seen_text(flip.baseline)} -> {words.seen_text(flip.candidate)}"
        yield ["    ", quoted(flip.evaluator), " ", change, moved]
        for label, seen in (("before", flip.baseline), ("after ", flip.candidate)):
            if seen.reason:
                yield ["      ", Styled(f"{label}  ", "dim"), excerpt(seen.reason)]


def repeats_blocks(repeats: Repeats) -> Iterator[Block]:
    each_run = [[run_id, f"{rate or 0:.1%}"] for run_id, rate in zip(repeats.run_ids, repeats.pass_rates, strict=True)]
    rates = [
        (quoted(item.evaluator), f"{item.pass_rate:.1%}", f"{low:.1%} to {high:.1%}", f"{item.rows:,}")
        for item in repeats.evaluators
        for low, high in [item.interval]
    ]
    tables: list[Block] = [
        Table(("Run", "Rate"), each_run, is_header_obvious=True),
        "",
        Table(("Evaluator", "Rate", "95% interval", "Rows"), rates),
    ]
    for title, rows in words.unsteady(repeats):
        cells = [
            (
                excerpt(row.row, 40),
                f"{row.passes} of {row.tries}",
                quoted(", ".join(row.evaluators)),
                excerpt(words.input_text(row.input), 80),
            )
            for row in rows[:SHOWN_ROWS]
        ]
        tables += ["", Table((title, "Passed", "Evaluators", "Input"), cells, len(rows))] if rows else []
    yield Section(words.repeats_headline(repeats), tables, is_folded=True)
