"""What the shared rows say about one evaluator, before the correction for there being several."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

from reconciler.runs.comparison import statistics
from reconciler.runs.comparison.pairing import PairedRow
from reconciler.runs.comparison.sides import Grader, Score
from reconciler.runs.comparison.statistics import Pair, Tested
from schemas.comparison import Measure

# Up to this share of errors in the baseline is background, and counts as it does in the candidate: leaving it out
# would make a steady trickle of errors look like a drop. More is an outage, and counting that would hide one.
BACKGROUND_ERRORS = 0.05
# An evaluator's two tests share its chance of a false alarm. A shift in scores is much the easier to see.
VERDICT_SHARE = 0.9

Direction = Literal["worse", "better"]


class Marks(NamedTuple):
    row: PairedRow
    baseline: list[Score]
    candidate: list[Score]


@dataclass(frozen=True)
class Evidence:
    name: str
    grader: Grader
    shared: Sequence[PairedRow]

    @cached_property
    def _all(self) -> list[Marks]:
        name = self.name
        return [
            Marks(row, [item.mark(name) for item in row.baseline], [item.mark(name) for item in row.candidate])
            for row in self.shared
        ]

    @cached_property
    def rows(self) -> list[Marks]:
        """The rows that are compared."""
        rows, statuses = self._all, [mark.status for row in self._all for mark in row.baseline]
        if not {"passed", "failed"} & set(statuses):
            return []
        if statuses.count("errored") > BACKGROUND_ERRORS * len(statuses):
            rows = [row._replace(baseline=[mark for mark in row.baseline if mark.status != "errored"]) for row in rows]
        return [
            row
            for row in rows
            if row.baseline and any(mark.status != "skipped" for mark in (*row.baseline, *row.candidate))
        ]

    def errors(self, side: Literal["baseline", "candidate"]) -> int:
        return sum(any(mark.status == "errored" for mark in getattr(row, side)) for row in self._all)

    @property
    def skipped_once(self) -> int:
        """An agent that stops calling its tools is skipped by a tool evaluator, so a skip is not a pass."""
        return sum(any(mark.status == "skipped" for mark in (*row.baseline, *row.candidate)) for row in self.rows)

    @cached_property
    def passes(self) -> list[Pair]:
        return [(_passes(row.baseline), _passes(row.candidate)) for row in self.rows]

    @cached_property
    def moved(self) -> list[float]:
        """For each row, the change in the share of its tries that passed."""
        return statistics.differences(self.passes)

    @cached_property
    def pass_rate(self) -> Measure:
        interval = statistics.rate_interval(self.moved)
        return _measure(self.passes, interval, self._verdict_test)

    @cached_property
    def mean(self) -> Measure | None:
        """The figures are of real scores alone. It is the test that takes an error for the worst score."""
        pairs = [(_scores(row.baseline), _scores(row.candidate)) for row in self.rows]
        if not (scored := [(before, after) for before, after in pairs if before and after]):
            return None
        interval = statistics.mean_interval(statistics.differences(scored))
        return _measure(scored, interval, self._score_test)

    @property
    def verdict_share(self) -> float:
        return VERDICT_SHARE if self._score_test else 1.0

    def p_value(self, direction: Direction) -> tuple[float, Literal["pass_rate", "mean"]]:
        by_verdicts: float = getattr(self._verdict_test, direction) / self.verdict_share
        by_scores: float = getattr(self._score_test, direction) / (1 - VERDICT_SHARE) if self._score_test else 1.0
        return min(by_verdicts, by_scores, 1.0), "mean" if by_scores < by_verdicts else "pass_rate"

    @cached_property
    def merits(self) -> list[Pair] | None:
        """Each row's scores, turned so that higher is better. None where they only repeat the verdicts."""
        seen = {mark for row in self.rows for mark in (*row.baseline, *row.candidate) if _has_score(mark)}
        if len(seen) == len({mark.status for mark in seen}):
            return None
        sign = -1 if self.grader.lower_is_better else 1
        worst = min(sign * score for score in (*_scores(list(seen)), self.grader.worst_score) if score is not None)

        def merit(marks: list[Score]) -> list[float]:
            return [sign * (mark.score or 0) if _has_score(mark) else worst for mark in marks]

        return [(merit(row.baseline), merit(row.candidate)) for row in self.rows]

    @cached_property
    def _verdict_test(self) -> Tested:
        return statistics.verdict_test(self.passes)

    @cached_property
    def _score_test(self) -> Tested | None:
        return statistics.score_test(self.merits) if self.merits else None


def _passes(marks: list[Score]) -> list[float]:
    return [float(mark.status == "passed") for mark in marks]


def _has_score(mark: Score) -> bool:
    return mark.score is not None and mark.status in ("passed", "failed")


def _scores(marks: list[Score]) -> list[float]:
    return [mark.score or 0 for mark in marks if _has_score(mark)]


def _measure(pairs: Sequence[Pair], interval: tuple[float, float] | None, test: Tested | None) -> Measure:
    before, after = (fmean([fmean(pair[side]) for pair in pairs]) for side in (0, 1))
    return Measure(
        baseline=before,
        candidate=after,
        difference=round(after - before, 9),
        interval=interval,
        rows=len(pairs),
        test=test.method if test else None,
        p_worse=test.worse if test else None,
        p_better=test.better if test else None,
    )
