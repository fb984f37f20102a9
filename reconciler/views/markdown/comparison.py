"""A comparison, and what repeats showed, as Markdown."""

from collections.abc import Iterator, Sequence

from azeval.reconciler.core.wording import count
from azeval.reconciler.views import comparison_words as words
from azeval.reconciler.views.markdown.inline import code, prose, table_row
from azeval.reconciler.views.markdown.page import Block, Listing, Mood, bullets, heading, mark, table
from azeval.schemas.comparison import Comparison, EvaluatorComparison, FlippedRow, Repeats, Seen
from azeval.schemas.results import GateOutcome, verdict_of

_MOST_ROWS = 50


def comparison_page(
    comparison: Comparison, *, titled: bool = True, gates: Sequence[GateOutcome] = (), caveats: Sequence[str] = ()
) -> Iterator[Block]:
    headline = prose(words.headline(comparison))
    mood = "bad" if verdict_of(gates) in ("breached", "unjudged") else words.tone(comparison)
    if caveats:
        mood, headline = "warn", f"{headline} But {prose('; '.join(caveats))}."
    yield heading(mood, headline) if titled else f"#### Against the baseline. {headline}"
    yield gates_table(gates)
    yield table(words.COLUMNS, map(_evaluator_cells, comparison.evaluators))
    yield _groups_table(comparison)
    yield table(words.USAGE_COLUMNS, words.usage_rows(comparison))
    facts = [f"**{label}:** {prose(text)}" for label, text in words.facts(comparison)]
    yield bullets([*facts, *map(prose, words.caveats(comparison))])
    flipped = comparison.flipped
    items = [_flipped_row(row) for row in flipped[:_MOST_ROWS]]
    yield Listing(items, fold=f"{count(len(flipped), 'row')} that changed", separator="\n\n", total=len(flipped))


def gates_table(gates: Sequence[GateOutcome]) -> Block:
    moods: dict[str, Mood] = {"held": "good", "breached": "bad"}
    rows = (
        (f"{mark(moods.get(gate.status, 'warn'))} {gate.status}", code(gate.gate), prose(gate.detail)) for gate in gates
    )
    return table(("Result", "Gate", "Detail"), rows)


def _groups_table(comparison: Comparison) -> Block:
    column, *titles = words.group_columns(comparison)
    header = [code(column), *titles[:5], *map(code, titles[5:])]  # the rest are evaluators' labels
    rows = words.group_rows(comparison)
    cells = ([code(value, 80), *map(_figure, figures)] for value, *figures in rows[: words.MOST_GROUPS])
    return table(header, cells, total=len(rows))


def _figure(cell: str) -> str:
    return cell.replace("->", "&rarr;").replace("<", "&lt;")


def _evaluator_cells(item: EvaluatorComparison) -> list[str]:
    figures = map(_figure, words.figures(item))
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
