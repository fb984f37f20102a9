"""The rows behind a conclusion."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from reconciler.runs.comparison import statistics
from reconciler.runs.comparison.evidence import Evidence
from reconciler.runs.comparison.pairing import PairedRow
from reconciler.runs.comparison.sides import Attempt, RunData
from schemas.comparison import Flip, FlippedRow, Seen

FLIP = 0.5  # with repeats, a row flips when the share of its tries that pass moves this far
_WORST_SCORES = 20

Change = Literal["broke", "scored_worse", "fixed"]
_ORDER: tuple[Change, ...] = ("broke", "scored_worse", "fixed")


def flipped_rows(
    evidence: Iterable[Evidence], regressed: Collection[str], baseline: RunData, candidate: RunData
) -> list[FlippedRow]:
    """Those that broke an evaluator that regressed come first, and the fixed ones last."""
    found: dict[int, tuple[PairedRow, list[Flip]]] = {}
    for item in evidence:
        for row, change in _changes(item, with_scores=item.name in regressed):
            is_fix = change == "fixed"
            before = _seen(baseline, row.baseline, item.name, passing=not is_fix)
            after = _seen(candidate, row.candidate, item.name, passing=is_fix)
            flip = Flip(evaluator=item.name, change=change, baseline=before, candidate=after)
            found.setdefault(id(row), (row, []))[1].append(flip)

    def weight(flip: Flip) -> tuple[bool, bool, int]:
        return flip.change == "fixed", flip.evaluator not in regressed, _ORDER.index(flip.change)

    rows = [
        FlippedRow(
            row=row.label,
            input=candidate.text_of(row.candidate[0]).input or baseline.text_of(row.baseline[0]).input,
            flips=sorted(flips, key=weight),
        )
        for row, flips in found.values()
    ]
    return sorted(rows, key=lambda row: weight(row.flips[0]))


def _changes(evidence: Evidence, *, with_scores: bool) -> Iterator[tuple[PairedRow, Change]]:
    for marks, moved in zip(evidence.rows, evidence.moved, strict=True):
        if abs(moved) >= FLIP:
            yield marks.row, "broke" if moved < 0 else "fixed"
    if with_scores and evidence.merits:  # scores can regress while no verdict flips
        drops = enumerate(statistics.differences(evidence.merits))
        worst = sorted((drop, index) for index, drop in drops if drop < 0 and abs(evidence.moved[index]) < FLIP)
        yield from ((evidence.rows[index].row, "scored_worse") for _, index in worst[:_WORST_SCORES])


def _seen(side: RunData, tries: list[Attempt], evaluator: str, *, passing: bool) -> Seen:
    passed = [item.mark(evaluator).status == "passed" for item in tries]
    typical = tries[passed.index(passing) if passing in passed else 0]
    mark, text = typical.mark(evaluator), side.text_of(typical)
    return Seen(
        status=mark.status,
        passes=sum(passed),
        tries=len(tries),
        score=mark.score,
        reason=text.reasons.get(evaluator) if typical.marks else "The run returned no result for this row.",
        answer=text.answer,
    )
