"""A comparison, and what repeats showed, as Markdown."""

from collections.abc import Iterator

from reconciler.views import comparison_words as words
from reconciler.views.markdown.inline import code, prose, table_row
from reconciler.views.markdown.page import Block, Listing, Mood, bullets, heading, table
from reconciler.wording import count
from schemas.comparison import Comparison, Conclusion, EvaluatorComparison, FlippedRow, Repeats, Seen

_MOST_ROWS = 50
_MOODS: dict[Conclusion, Mood] = {
    "regressed": "bad",
    "improved": "good",
    "inconclusive": "good",
    "incomparable": "warn",
}


def comparison_page(comparison: Comparison, *, titled: bool = True) -> Iterator[Block]:
    headline = prose(words.headline(comparison))
    yield heading(_MOODS[comparison.conclusion], headline) if titled else f"#### Against the baseline. {headline}"
    yield table(words.COLUMNS, map(_evaluator_cells, comparison.evaluators))
    changed = (f"**Changed:** {prose(words.change_text(item))}" for item in comparison.changed)
    yield bullets(
        [
            f"**Baseline:** {prose(words.runs_text(comparison.baseline))}",
            f"**Candidate:** {prose(words.runs_text(comparison.candidate))}",
            *changed,
            f"**Rows:** {prose(words.pairing_text(comparison))}",
            *map(prose, words.caveats(comparison)),
        ]
    )
    flipped = comparison.flipped
    items = [_flipped_row(row) for row in flipped[:_MOST_ROWS]]
    yield Listing(items, fold=f"{count(len(flipped), 'row')} that changed", separator="\n\n", total=len(flipped))


def _evaluator_cells(item: EvaluatorComparison) -> list[str]:
    figures = [cell.replace("->", "&rarr;").replace("<", "&lt;") for cell in words.figures(item)]
    conclusion = words.conclusion_text(item)
    return [code(item.name), *figures, f"**{conclusion}**" if item.conclusion == "regressed" else conclusion]


def _flipped_row(row: FlippedRow) -> str:
    def judged(seen: Seen) -> str:
        return f"{words.seen_text(seen)} {code(seen.reason or '')}".strip()

    first = row.flips[0]
    cells = [("Answer", code(first.baseline.answer or ""), code(first.candidate.answer or ""))]
    cells += [
        (f"{code(flip.evaluator)} {words.CHANGES[flip.change]}", judged(flip.baseline), judged(flip.candidate))
        for flip in row.flips
    ]
    title = f"**Row** {code(row.row, 80)}: {code(words.input_text(row.input))}"
    return "\n".join((title, "", "| | Baseline | Candidate |", "|---|---|---|", *map(table_row, cells)))


def repeats_page(repeats: Repeats) -> Iterator[Block]:
    yield f"#### {words.repeats_headline(repeats)}"
    rates = (
        (code(item.evaluator), f"{item.pass_rate:.1%}", f"{item.interval[0]:.1%} to {item.interval[1]:.1%}")
        for item in repeats.evaluators
    )
    yield table(("Evaluator", "Pass rate", "95% interval"), rates)
    for title, rows in words.unsteady(repeats):
        cells = (
            (
                code(row.row, 80),
                f"{row.passes} of {row.tries}",
                " ".join(map(code, row.evaluators)),
                code(words.input_text(row.input)),
            )
            for row in rows[:_MOST_ROWS]
        )
        yield table(("Row", "Passed", "Evaluators", "Input"), cells, fold=f"{title}: {len(rows):,}", total=len(rows))
