"""The rows behind a conclusion."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from azeval.reconciler.runs.comparison import statistics
from azeval.reconciler.runs.comparison.evidence import Evidence, PairedScores, RowScores
from azeval.reconciler.runs.comparison.pairing import PairedRow, PairedRows
from azeval.reconciler.runs.comparison.sides import Attempt, RunData, Score
from azeval.schemas.comparison import Change, Flip, FlippedRow, Seen, ToolCall

_ORDER: tuple[Change, ...] = ("broke", "scored_worse", "flaky", "fixed")
_WORST_FIRST = ("failed", "errored", "skipped", "passed")  # a wrong answer shows more than an error does


def flipped_rows(evidence: Iterable[Evidence], regressed: Collection[str], rows: PairedRows) -> list[FlippedRow]:
    """Those that broke an evaluator that regressed come first, and the fixed ones last."""
    found: dict[str, tuple[PairedRow, list[Flip]]] = {}
    for item in evidence:
        for scores, change in _changes(item, with_scores=item.name in regressed):
            found.setdefault(scores.row.label, (scores.row, []))[1].append(_flip(item, scores, change, rows))

    def weight(flip: Flip) -> tuple[bool, bool, int]:
        return flip.change == "fixed", flip.evaluator not in regressed, _ORDER.index(flip.change)

    flipped = [
        FlippedRow(
            row=row.label,
            numbers=sorted({attempt.number for attempt in row.candidate if attempt.scores}),
            input=rows.candidate.text_of(row.candidate[0]).input
            or rows.builds[row.baseline[0].build].text_of(row.baseline[0]).input,
            flips=sorted(flips, key=weight),
        )
        for row, flips in found.values()
    ]
    return sorted(flipped, key=lambda row: weight(row.flips[0]))


def _changes(evidence: Evidence, *, with_scores: bool) -> Iterator[tuple[RowScores, Change]]:
    yield from evidence.flips
    flipped = evidence.broke | evidence.fixed
    flaky = {results for results in evidence.passes if _became_flaky(results)}
    others = [scores for scores in evidence.rows if scores.row.label not in flipped]
    yield from ((scores, "flaky") for scores in others if scores.results in flaky)
    if with_scores and evidence.merits:  # scores can regress while no verdict flips
        moves = {results: statistics.difference(pair) for results, pair in evidence.merits.items()}
        dropped = [scores for scores in others if moves[scores.results] < 0 and scores.results not in flaky]
        for scores in sorted(dropped, key=lambda scores: moves[scores.results]):
            yield scores, "scored_worse"


def _became_flaky(results: PairedScores) -> bool:
    """The baseline's attempts all had one verdict, and the candidate's have both."""
    before, after = ({score.status for score in side if score.is_graded} for side in results)
    return len(before) == 1 and len(after) == 2


def _flip(evidence: Evidence, scores: RowScores, change: Change, rows: PairedRows) -> Flip:
    """Shows the worst attempt of the side that did worse, and the best attempt of the other."""
    sign = -1 if evidence.grader.lower_is_better else 1

    def rank(score: Score) -> tuple[int, float]:
        return _WORST_FIRST.index(score.status), sign * (score.score or 0)

    before, after = scores.results
    is_better = change == "fixed" or (change == "flaky" and all(score.status != "passed" for score in before))
    pick_before, pick_after = (min, max) if is_better else (max, min)
    old = scores.baseline_attempts[before.index(pick_before(before, key=rank))]
    new = scores.row.candidate[after.index(pick_after(after, key=rank))]
    return Flip(
        evaluator=evidence.name,
        change=change,
        baseline=_seen(rows.builds[old.build], old, evidence.labels[old.build], before),
        candidate=_seen(rows.candidate, new, evidence.name, after),
    )


def _seen(side: RunData, attempt: Attempt, label: str, scores: Sequence[Score]) -> Seen:
    result, text = attempt.result(label), side.text_of(attempt)
    return Seen(
        status=result.status,
        passes=sum(score.status == "passed" for score in scores),
        tries=len(scores),
        score=result.score,
        reason=text.reasons.get(label) if attempt.scores else "The run returned no result for this row.",
        answer=text.answer,
        tool_calls=[ToolCall(**call) for call in text.tool_calls],
        run_id=side.about.run_ids[attempt.run] if attempt.scores else None,
    )
