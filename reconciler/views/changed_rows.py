"""The rows that did otherwise than in the baseline: each once, with the proof if it is broken."""

from collections.abc import Iterator, Sequence

from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.comparison.wording import proof_text
from azeval.reconciler.views import comparison_words as words
from azeval.reconciler.views.blocks import Block, Facts, Items, Section
from azeval.reconciler.views.terminal import Line, Styled, excerpt, quoted
from azeval.reconciler.views.tool_calls import flip_differences
from azeval.schemas.comparison import Comparison, FailingRow, Flip, FlippedRow

_DIFFERENCES_SHOWN = 5


def changed_sections(comparison: Comparison, most_broken: int, most_others: int) -> tuple[Section, Section]:
    """The first rows that are proved broken, with their history, and then the others."""
    flipped, broken = {row.row: row for row in comparison.flipped}, words.broken_rows(comparison)
    first, rest = _in_order(comparison, most_broken)
    by_history: dict[tuple[tuple[str, str], ...], list[Sequence[Line]]] = {}
    for label in first:
        lines = list(_row_lines(flipped.get(label), broken[label]))
        by_history.setdefault(tuple(words.history_facts(broken[label][0])), []).append(lines)
    blocks: list[Block] = []
    for history, rows in by_history.items():
        blocks += [Items(rows), Facts(history)]
    items = [list(_row_lines(flipped.get(label), broken.get(label, ()))) for label in rest[:most_others]]
    more = count(len(rest), "more row" if first else "row")
    return (
        Section(words.broken_title(len(broken)), blocks),
        Section(f"{more} that changed", [Items(items, len(rest))], is_folded=True),
    )


def shown_numbers(comparison: Comparison, most_broken: int, most_others: int) -> set[int]:
    """Those of the candidate's rows that `changed_sections` shows."""
    first, rest = _in_order(comparison, most_broken)
    labels = {*first, *rest[:most_others]}
    numbers = {number for row in comparison.flipped if row.row in labels for number in row.numbers}
    return numbers | {row.number for row in comparison.broken if row.row in labels}


def _in_order(comparison: Comparison, most_broken: int) -> tuple[list[str], list[str]]:
    """The labels of the first broken rows, and of all the others."""
    broken = list(words.broken_rows(comparison))
    labels = list(dict.fromkeys([*broken, *(row.row for row in comparison.flipped)]))
    return broken[:most_broken], labels[len(broken[:most_broken]) :]


def _row_lines(row: FlippedRow | None, failures: Sequence[FailingRow]) -> Iterator[Line]:
    flips = {flip.evaluator: flip for flip in row.flips} if row else {}
    named = row or failures[0]
    is_fixed = not failures and next(iter(flips.values())).change == "fixed"
    sign = Styled("+", "good") if is_fixed else Styled("-", "bad")
    question = excerpt(words.input_text(named.input))
    yield [sign, Styled(" row ", "bold"), excerpt(named.row, style="bold"), ": ", question]
    if row:
        yield from (["    ", line] for line in _answer_lines(row.flips[0]))
    proofs = {each.evaluator: proof_text(each) for each in failures}
    for name in proofs | flips:
        if name in proofs:
            yield ["    ", quoted(name), " ", Styled("broke", "bad"), f": {proofs[name]}"]
        else:
            flip = flips[name]
            change = Styled(words.change_text(flip), "good" if flip.change == "fixed" else "bad")
            moved = f": {words.seen_text(flip.baseline)} -> {words.seen_text(flip.candidate)}"
            yield ["    ", quoted(name), " ", change, moved]
        if name in flips:
            worse = flips[name].baseline if flips[name].change == "fixed" else flips[name].candidate
            if worse.reason:
                yield ["      ", excerpt(worse.reason)]


def _answer_lines(flip: Flip) -> Iterator[Line]:
    before, after = flip.baseline.answer, flip.candidate.answer
    for label, answer in ({"answer": after} if before == after else {"before": before, "after ": after}).items():
        if answer is not None:
            yield [Styled(f"{label}  ", "dim"), excerpt(answer)]
    differences = flip_differences(flip)
    for text in differences[:_DIFFERENCES_SHOWN]:
        yield [Styled("calls   ", "dim"), excerpt(text)]
    if (more := len(differences) - _DIFFERENCES_SHOWN) > 0:
        yield Styled(f"        and {more:,} more", "dim")
