"""A comparison, and what repeats showed."""

from collections.abc import Iterator

from azeval.reconciler.views import comparison_words as words
from azeval.reconciler.views.blocks import Block, Facts, Items, Section, Table, notes
from azeval.reconciler.views.changed_rows import changed_sections
from azeval.reconciler.views.terminal import Line, Style, Styled, excerpt, quoted
from azeval.schemas.comparison import Comparison, Conclusion, EvaluatorComparison, Repeats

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
    for table in (slices_table(comparison), usage_table(comparison)):
        yield from ("", table) if table.rows else ()
    yield from (*changed_sections(comparison, limit, limit), "", caveat_notes(comparison))


def slices_table(comparison: Comparison) -> Table:
    groups = words.group_rows(comparison)
    rows: list[list[Line]] = [[excerpt(value, 40), *cells] for value, *cells in groups[: words.MOST_GROUPS]]
    return Table(words.group_columns(comparison), rows, len(groups))


def usage_table(comparison: Comparison) -> Table:
    return Table(("Per row", "Before", "After", "Change"), words.usage_rows(comparison))


def caveat_notes(comparison: Comparison) -> Items:
    return notes([Styled("Note: ", "info"), caveat] for caveat in words.caveats(comparison))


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


def repeats_blocks(repeats: Repeats, *, lists_failures: bool = True) -> Iterator[Block]:
    each_run = [[run_id, f"{rate or 0:.1%}"] for run_id, rate in zip(repeats.run_ids, repeats.pass_rates, strict=True)]
    tables: list[Block] = [Table(("Run", "Rate"), each_run, is_header_obvious=True)]
    failing = repeats.always_failing if lists_failures else []
    for title, rows in (("Always failed", failing), ("Flaky", repeats.flaky), ("Errored", repeats.errored)):
        cells = [
            (
                excerpt(row.row, 40),
                f"{row.passes} of {row.tries}",
                quoted(", ".join(row.evaluators)),
                excerpt(words.input_text(row.input), 80),
            )
            for row in rows[:SHOWN_ROWS]
        ]
        if rows:
            tables += ["", Table((title, "Passed", "Evaluators", "Input"), cells, len(rows))]
    yield Section(words.repeats_headline(repeats), tables, is_folded=True)
