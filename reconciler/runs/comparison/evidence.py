"""What the shared rows say about one evaluator, before the correction for there being several."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

from azeval.reconciler.runs.comparison import statistics
from azeval.reconciler.runs.comparison.pairing import PairedRow
from azeval.reconciler.runs.comparison.sides import Attempt, Grader, Score
from azeval.reconciler.runs.comparison.statistics import Pair, PValues
from azeval.schemas.comparison import Measure

# Up to this share of errors in the baseline is background, and counts as it does in the candidate: leaving it out
# would make a steady trickle of errors look like a drop. More is an outage, and counting that would hide one.
BACKGROUND_ERRORS = 0.05
# An evaluator's two tests share its chance of a false alarm. A shift in scores is much the easier to see.
VERDICT_SHARE = 0.9
FLIP = 0.5  # with repeats, a row flips when the share of its attempts that pass moves this far

Direction = Literal["worse", "better"]


class RowScores(NamedTuple):
    row: PairedRow
    baseline_attempts: list[Attempt]  # those that `baseline` is from
    baseline: list[Score]
    candidate: list[Score]


@dataclass(frozen=True)
class Evidence:
    name: str
    grader: Grader
    labels: Mapping[int, str]  # its label in each build of the baseline that has it
    shared: Sequence[PairedRow]
    outages: frozenset[int]  # the builds whose errors are left out
    pooled: bool = False

    @cached_property
    def rows(self) -> list[RowScores]:
        """The rows that are compared."""
        rows = []
        for row in self.shared:
            attempts = [
                attempt
                for attempt in row.baseline
                if attempt.build in self.labels
                and (attempt.build not in self.outages or self.baseline_score(attempt).status != "errored")
            ]
            before = [self.baseline_score(attempt) for attempt in attempts]
            after = [attempt.result(self.name) for attempt in row.candidate]
            if before and any(score.status != "skipped" for score in (*before, *after)):
                rows.append(RowScores(row, attempts, before, after))
        return rows if any(_is_graded(score) for row in rows for score in row.baseline) else []

    def baseline_score(self, attempt: Attempt) -> Score:
        return attempt.result(self.labels[attempt.build])

    @cached_property
    def baseline_errors(self) -> int:
        return sum(
            any(item.build in self.labels and self.baseline_score(item).status == "errored" for item in row.baseline)
            for row in self.shared
        )

    @property
    def candidate_errors(self) -> int:
        return sum(any(item.result(self.name).status == "errored" for item in row.candidate) for row in self.shared)

    @property
    def candidate_graded(self) -> int:
        return sum(any(map(_is_graded, row.candidate)) for row in self.rows)

    @property
    def skipped_once(self) -> int:
        """An agent that stops calling its tools is skipped by a tool evaluator, so a skip is not a pass."""
        return sum(any(score.status == "skipped" for score in (*row.baseline, *row.candidate)) for row in self.rows)

    @cached_property
    def unchanged(self) -> bool:
        return not any(self.moved) and all(set(row.baseline) == set(row.candidate) for row in self.rows)

    @cached_property
    def passes(self) -> list[Pair]:
        return [(_passes(row.baseline), _passes(row.candidate)) for row in self.rows]

    @cached_property
    def moved(self) -> list[float]:
        """For each row, the change in the share of its attempts that passed."""
        return statistics.differences(self.passes)

    @cached_property
    def broke(self) -> set[str]:
        return {scores.row.label for scores, moved in zip(self.rows, self.moved, strict=True) if moved <= -FLIP}

    @cached_property
    def fixed(self) -> set[str]:
        return {scores.row.label for scores, moved in zip(self.rows, self.moved, strict=True) if moved >= FLIP}

    @cached_property
    def pass_rate(self) -> Measure:
        return _measure(self.passes, statistics.rate_interval(self.moved), self._verdict_test)

    @cached_property
    def mean(self) -> Measure | None:
        """The figures are of real scores alone. It is the test that takes an error for the worst score."""
        pairs = [(_numbers(row.baseline), _numbers(row.candidate)) for row in self.rows]
        if not (scored := [(before, after) for before, after in pairs if before and after]):
            return None
        interval = statistics.mean_interval(statistics.differences(scored))
        return _measure(scored, interval, self._score_test)

    @cached_property
    def verdict_share(self) -> float:
        """Only real scores decide it, so that an error cannot weaken the test of verdicts."""
        only_verdicts = len(self._seen) == len({score.status for score in self._seen})
        return 1.0 if only_verdicts or self.grader.verdicts_only else VERDICT_SHARE

    def p_value(self, direction: Direction) -> tuple[float, Literal["pass_rate", "mean"]]:
        by_verdicts: float = getattr(self._verdict_test, direction) / self.verdict_share
        by_scores: float = getattr(self._score_test, direction) / (1 - VERDICT_SHARE) if self._score_test else 1.0
        return min(by_verdicts, by_scores, 1.0), "mean" if by_scores < by_verdicts else "pass_rate"

    @cached_property
    def merits(self) -> list[Pair] | None:
        """Each row's scores, turned so that higher is better. None where they only repeat the verdicts."""
        if self.grader.lower_is_better is None or self.grader.verdicts_only or not self._seen:
            return None
        sign = -1 if self.grader.lower_is_better else 1
        worst = min(sign * score for score in (*_numbers(self._seen), self.grader.worst_score) if score is not None)

        def merit(score: Score) -> float:
            return sign * score.score if score.score is not None and _is_graded(score) else worst

        results = {score for row in self.rows for score in (*row.baseline, *row.candidate)}
        not_passed = {merit(score) for score in results if score.status != "passed"}
        if self.verdict_share == 1 and len(not_passed) <= 1:
            return None
        return [(list(map(merit, row.baseline)), list(map(merit, row.candidate))) for row in self.rows]

    @cached_property
    def _seen(self) -> set[Score]:
        results = {score for row in self.rows for score in (*row.baseline, *row.candidate)}
        return {score for score in results if score.score is not None and _is_graded(score)}

    @cached_property
    def _verdict_test(self) -> PValues:
        return statistics.pooled_verdict_test(self.passes) if self.pooled else statistics.verdict_test(self.passes)

    @cached_property
    def _score_test(self) -> PValues | None:
        return statistics.score_test(self.merits) if self.merits else None


def outages_in(shared: Sequence[PairedRow], labels: Mapping[int, str]) -> frozenset[int]:
    """The builds of the baseline in which more than a background share of an evaluator's results are errors."""
    results = Counter(
        (attempt.build, attempt.result(labels[attempt.build]).status == "errored")
        for row in shared
        for attempt in row.baseline
        if attempt.build in labels
    )
    return frozenset(
        build
        for build in labels
        if results[build, True] > BACKGROUND_ERRORS * (results[build, True] + results[build, False])
    )


def overall_pass_rate(evidence: Sequence[Evidence]) -> Measure | None:
    """An attempt passes when it passes each of the evaluators that compare its row."""
    by_row: dict[str, list[RowScores]] = {}
    for item in evidence:
        for scores in item.rows:
            by_row.setdefault(scores.row.label, []).append(scores)
    pairs: list[Pair] = []
    for results in by_row.values():
        before: dict[int, list[Score]] = {}
        for scores in results:
            for attempt, score in zip(scores.baseline_attempts, scores.baseline, strict=True):
                before.setdefault(id(attempt), []).append(score)
        # An attempt that lacks an evaluator would pass more easily than the rest, so use the fullest.
        most = max(map(len, before.values()))
        after = zip(*(scores.candidate for scores in results), strict=True)
        pairs.append(([_all_pass(each) for each in before.values() if len(each) == most], list(map(_all_pass, after))))
    return _measure(pairs, statistics.rate_interval(statistics.differences(pairs)), None) if pairs else None


def _all_pass(scores: Iterable[Score]) -> float:
    return float(all(score.status == "passed" for score in scores))


def _passes(scores: list[Score]) -> list[float]:
    return [float(score.status == "passed") for score in scores]


def _is_graded(score: Score) -> bool:
    return score.status in ("passed", "failed")


def _numbers(scores: Iterable[Score]) -> list[float]:
    return [score.score for score in scores if score.score is not None and _is_graded(score)]


def _measure(pairs: Sequence[Pair], interval: tuple[float, float] | None, test: PValues | None) -> Measure:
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
