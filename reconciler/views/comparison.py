"""A comparison, and what repeats showed, as lines of text."""

from collections.abc import Iterator

from azeval.reconciler.views import comparison_words as words
from azeval.reconciler.views.terminal import Line, Part, Style, Styled, one_line, table
from azeval.schemas.comparison import Comparison, Conclusion, EvaluatorComparison, FlippedRow, Repeats

SHOWN_ROWS = 10
STYLES: dict[Conclusion, Style] = {
    "regressed": "bad",
    "improved": "good",
    "inconclusive": "bold",
    "incomparable": "warn",
}
_WIDTH = 200
_HEADER = ("EVALUATOR", "", "BEFORE", "AFTER", "CHANGE (95% INTERVAL)", "BROKE", "FIXED", "P", "CONCLUSION")


def comparison_lines(comparison: Comparison, limit: int = SHOWN_ROWS) -> Iterator[Line]:
    yield from table((), ([Styled(label, "dim"), text] for label, text in words.facts(comparison)), indent="  ")
    yield ""
    yield from table(_HEADER, [row for item in comparison.evaluators for row in _evaluator_rows(item)])
    yield ""
    yield from _group_lines(comparison)
    if usage := words.usage_rows(comparison):
        yield from table(("PER ROW", "BEFORE", "AFTER", "CHANGE"), usage)
        yield ""
    for row in comparison.flipped[:limit]:
        yield from flipped_lines(row)
        yield ""
    if (more := len(comparison.flipped) - limit) > 0:
        yield Styled(f"  and {more:,} more; `-o json` has them all", "dim")
        yield ""
    for caveat in words.caveats(comparison):
        yield [Styled("Note: ", "info"), caveat]
    yield Styled(
        words.headline(comparison), "warn" if words.tone(comparison) == "warn" else STYLES[comparison.conclusion]
    )


def _group_lines(comparison: Comparison) -> Iterator[Line]:
    rows = words.group_rows(comparison)
    if not rows:
        return
    header = [title.upper() for title in words.group_columns(comparison)]
    yield from table(header, ([excerpt(value, 40), *cells] for value, *cells in rows[: words.MOST_GROUPS]))
    if len(rows) > words.MOST_GROUPS:
        yield Styled(f"and {len(rows) - words.MOST_GROUPS:,} more; `-o json` has them all", "dim")
    yield ""


def _evaluator_rows(item: EvaluatorComparison) -> Iterator[list[Part]]:
    _, points, _, change, *tallies = words.figures(item)
    rate, mean = item.pass_rate, item.mean
    rates = ["passed", f"{rate.baseline:.1%}", f"{rate.candidate:.1%}"] if rate else [""] * 3
    yield [item.name, *rates, points, *tallies, Styled(words.conclusion_text(item), STYLES[item.conclusion])]
    if mean:
        cells = ("", "mean", f"{mean.baseline:.2f}", f"{mean.candidate:.2f}", change, "", "", "", "")
        yield [Styled(cell, "dim") if cell else "" for cell in cells]


def flipped_lines(row: FlippedRow) -> Iterator[Line]:
    first = row.flips[0]
    sign = Styled("+", "good") if first.change == "fixed" else Styled("-", "bad")
    yield ["  ", sign, " ", Styled(f"row {excerpt(row.row)}", "bold"), f": {excerpt(words.input_text(row.input))}"]
    for label, seen in (("before", first.baseline), ("after ", first.candidate)):
        if seen.answer is not None:
            yield ["      ", Styled(f"{label}  ", "dim"), excerpt(seen.answer)]
    for flip in row.flips:
        change = Styled(words.CHANGES[flip.change], "good" if flip.change == "fixed" else "bad")
        moved = f": {words.seen_text(flip.baseline)} -> {words.seen_text(flip.candidate)}"
        yield [f"      {flip.evaluator} ", change, moved]
        for label, seen in (("before", flip.baseline), ("after ", flip.candidate)):
            if seen.reason:
                yield ["        ", Styled(f"{label}  ", "dim"), excerpt(seen.reason)]


def repeats_lines(repeats: Repeats, limit: int = SHOWN_ROWS) -> Iterator[Line]:
    rates: list[list[Part]] = [
        [item.evaluator, f"{item.pass_rate:.1%}", f"{item.interval[0]:.1%} to {item.interval[1]:.1%}", f"{item.rows:,}"]
        for item in repeats.evaluators
    ]
    yield Styled(words.repeats_headline(repeats), "bold")
    each = [[run_id, f"{rate or 0:.1%}"] for run_id, rate in zip(repeats.run_ids, repeats.pass_rates, strict=True)]
    yield from table((), each, indent="  ")
    yield ""
    yield from table(("EVALUATOR", "RATE", "95% INTERVAL", "ROWS"), rates, indent="  ")
    for title, rows in words.unsteady(repeats):
        if rows:
            cells: list[list[Part]] = [
                [
                    excerpt(row.row, 40),
                    f"{row.passes} of {row.tries}",
                    ", ".join(row.evaluators),
                    excerpt(words.input_text(row.input), 80),
                ]
                for row in rows[:limit]
            ]
            yield ""
            yield from table((title.upper(), "PASSED", "EVALUATORS", "INPUT"), cells, indent="  ")
        if len(rows) > limit:
            yield Styled(f"  and {len(rows) - limit:,} more", "dim")


def excerpt(text: str, width: int = _WIDTH) -> str:
    return one_line(text[: 4 * width], width)
