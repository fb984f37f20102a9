"""What the shared rows say about one evaluator, before the correction for there being several."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import Literal, NamedTuple

from azeval.reconciler.runs.comparison import statistics
from azeval.reconciler.runs.comparison.pairing import PairedRow
from azeval.reconciler.runs.comparison.sides import ERRORED, Attempt, Grader, Score
from azeval.reconciler.runs.comparison.statistics import Pair, Pairs, PValues
from azeval.schemas.comparison import Change, Measure, Status

# Up to this share of errors in the baseline is background, and counts as it does in the candidate: leaving it out
# would make a steady trickle of errors look like a drop. More is an outage, and counting that would hide one.
BACKGROUND_ERRORS = 0.05
# An evaluator's two tests share its chance of a false alarm. A shift in scores is much the easier to see.
VERDICT_SHARE = 0.9
NEGLIGIBLE = 0.03  # a smaller fall in a pass rate, or share of a scale, is no regression however certain
FLIP = 0.5  # with repeats, a row flips when the share of its attempts that pass moves this far

Direction = Literal["worse", "better"]
Scores = tuple[Score, ...]


class PairedScores(NamedTuple):
    """One evaluator's results on one row. Most rows have the same as many others, and are counted together."""

    baseline: Scores
    candidate: Scores

    @property
    def is_skipped(self) -> bool:
        return all(score.status == "skipped" for score in self.baseline + self.candidate)

    def as_numbers(self, values: Mapping[Score, float]) -> Pair:
        """A result that has no value is left out."""
        before = [value for value in map(values.get, self.baseline) if value is not None]
        after = [value for value in map(values.get, self.candidate) if value is not None]
        return tuple(before), tuple(after)


class RowScores(NamedTuple):
    row: PairedRow
    baseline_attempts: list[Attempt]  # those that `results.baseline` is from
    results: PairedScores


def scores_of(shared: Iterable[PairedRow], name: str, labels: Mapping[int, str]) -> list[RowScores]:
    """One evaluator's results on each row. `labels` is its label in each build of the baseline that has it."""
    rows = []
    results = cache(PairedScores)
    for row in shared:
        attempts = [attempt for attempt in row.baseline if attempt.build in labels]
        before = [attempt.scores.get(labels[attempt.build], ERRORED) for attempt in attempts]
        after = [attempt.result(name) for attempt in row.candidate]
        if len(attempts) == len(row.baseline):
            attempts = row.baseline  # one list serves every evaluator
        rows.append(RowScores(row, attempts, results(tuple(before), tuple(after))))
    return rows


def outages_in(shared: Sequence[RowScores]) -> frozenset[int]:
    """The builds of the baseline in which more than a background share of an evaluator's results are errors."""
    errors = Counter(
        attempt.build
        for row in shared
        if _has("errored", row.results.baseline)
        for attempt, score in zip(row.baseline_attempts, row.results.baseline, strict=True)
        if score.status == "errored"
    )
    if not errors:
        return frozenset()
    results = Counter(attempt.build for row in shared for attempt in row.baseline_attempts)
    return frozenset(build for build in errors if errors[build] > BACKGROUND_ERRORS * results[build])


@dataclass(frozen=True)
class Evidence:
    name: str
    grader: Grader
    labels: Mapping[int, str]  # its label in each build of the baseline that has it
    shared: Sequence[RowScores]
    outages: frozenset[int]  # the builds whose errors are left out
    pooled: bool = False
    accepted_rows: int = 0  # that are left out of `shared`

    @cached_property
    def rows(self) -> list[RowScores]:
        """The rows that are compared."""
        kept = map(self._without_outages, self.shared) if self.outages else self.shared
        rows = [row for row in kept if row.results.baseline and not row.results.is_skipped]
        return rows if any(score.is_graded for row in rows for score in row.results.baseline) else []

    def _without_outages(self, row: RowScores) -> RowScores:
        kept = [
            (attempt, score)
            for attempt, score in zip(row.baseline_attempts, row.results.baseline, strict=True)
            if score.status != "errored" or attempt.build not in self.outages
        ]
        results = row.results._replace(baseline=tuple(score for _, score in kept))
        return RowScores(row.row, [attempt for attempt, _ in kept], results)

    @cached_property
    def baseline_errors(self) -> int:
        return sum(rows for results, rows in self._all_shared.items() if _has("errored", results.baseline))

    @property
    def candidate_errors(self) -> int:
        return sum(rows for results, rows in self._all_shared.items() if _has("errored", results.candidate))

    @cached_property
    def candidate_graded(self) -> int:
        return sum(rows for (_, after), rows in self._compared.items() if any(score.is_graded for score in after))

    @property
    def skipped_once(self) -> int:
        """An agent that stops calling its tools is skipped by a tool evaluator, so a skip is not a pass."""
        return sum(rows for (before, after), rows in self._compared.items() if _has("skipped", before + after))

    @cached_property
    def unchanged(self) -> bool:
        return not any(self.moved) and all(set(before) == set(after) for before, after in self._compared)

    @cached_property
    def passes(self) -> dict[PairedScores, Pair]:
        return self._as_numbers({score: float(score.status == "passed") for score in self._distinct})

    @cached_property
    def moved(self) -> Counter[float]:
        """How many rows had each change in the share of their attempts that passed."""
        return statistics.differences(self._passes)

    @cached_property
    def flips(self) -> list[tuple[RowScores, Change]]:
        moves = {results: statistics.difference(pair) for results, pair in self.passes.items()}
        return [(row, "broke" if move < 0 else "fixed") for row in self.rows if abs(move := moves[row.results]) >= FLIP]

    @cached_property
    def broke(self) -> set[str]:
        return {scores.row.label for scores, change in self.flips if change == "broke"}

    @cached_property
    def fixed(self) -> set[str]:
        return {scores.row.label for scores, change in self.flips if change == "fixed"}

    @cached_property
    def pass_rate(self) -> Measure:
        return _measure(self._passes, statistics.rate_interval(self.moved), self._verdict_test)

    @cached_property
    def mean(self) -> Measure | None:
        """The figures are of real scores alone. It is the test that takes an error for the worst score."""
        pairs = self._counted(self._as_numbers(self._numbers))
        if not (scored := {(before, after): rows for (before, after), rows in pairs.items() if before and after}):
            return None
        return _measure(scored, statistics.mean_interval(statistics.differences(scored)), self._score_test)

    @cached_property
    def verdict_share(self) -> float:
        """Only real scores decide it, so that an error cannot weaken the test of verdicts."""
        only_verdicts = len(self._numbers) == len({score.status for score in self._numbers})
        return 1.0 if only_verdicts or self.grader.verdicts_only else VERDICT_SHARE

    def p_value(self, direction: Direction) -> tuple[float, Literal["pass_rate", "mean"]]:
        """Of a change that is large enough to matter."""
        by_verdicts = by_scores = 1.0
        if abs(self.pass_rate.difference) >= NEGLIGIBLE:
            by_verdicts = getattr(self._verdict_test, direction) / self.verdict_share
        if self.merits and self._score_test:
            before, after = statistics.means(self._counted(self.merits))
            if round(abs(after - before), 9) >= NEGLIGIBLE * (self.grader.span or abs(before)):
                by_scores = getattr(self._score_test, direction) / (1 - VERDICT_SHARE)
        return min(by_verdicts, by_scores, 1.0), "mean" if by_scores < by_verdicts else "pass_rate"

    @cached_property
    def merits(self) -> dict[PairedScores, Pair] | None:
        """Each row's scores, turned so that higher is better. None where they only repeat the verdicts."""
        if self.grader.lower_is_better is None or self.grader.verdicts_only or not self._numbers:
            return None
        sign = -1 if self.grader.lower_is_better else 1
        worst = min(sign * score for score in (*self._numbers.values(), self.grader.worst_score) if score is not None)
        merits = dict.fromkeys(self._distinct, worst)
        merits |= {score: sign * number for score, number in self._numbers.items()}
        not_passed = {merit for score, merit in merits.items() if score.status != "passed"}
        if self.verdict_share == 1 and len(not_passed) <= 1:
            return None
        return self._as_numbers(merits)

    @cached_property
    def _all_shared(self) -> Counter[PairedScores]:
        return Counter(row.results for row in self.shared)

    @cached_property
    def _compared(self) -> Counter[PairedScores]:
        return Counter(row.results for row in self.rows)

    @cached_property
    def _distinct(self) -> set[Score]:
        return set(chain.from_iterable(before + after for before, after in self._compared))

    @cached_property
    def _numbers(self) -> dict[Score, float]:
        """The results that have a real score."""
        return {score: score.score for score in self._distinct if score.score is not None and score.is_graded}

    def _as_numbers(self, values: Mapping[Score, float]) -> dict[PairedScores, Pair]:
        return {results: results.as_numbers(values) for results in self._compared}

    def _counted(self, pairs: Mapping[PairedScores, Pair]) -> Pairs:
        counted: dict[Pair, int] = defaultdict(int)
        for results, pair in pairs.items():
            counted[pair] += self._compared[results]
        return counted

    @cached_property
    def _passes(self) -> Pairs:
        return self._counted(self.passes)

    @cached_property
    def _verdict_test(self) -> PValues:
        return statistics.pooled_verdict_test(self._passes) if self.pooled else statistics.verdict_test(self._passes)

    @cached_property
    def _score_test(self) -> PValues | None:
        return statistics.score_test(self._counted(self.merits)) if self.merits else None


def overall_pass_rate(evidence: Sequence[Evidence]) -> Measure | None:
    """An attempt passes when it passes each of the evaluators that compare its row."""
    by_row: dict[str, list[tuple[list[Attempt], Pair]]] = defaultdict(list)
    for item in evidence:
        for scores in item.rows:
            by_row[scores.row.label].append((scores.baseline_attempts, item.passes[scores.results]))
    pairs = Counter(map(_passes_all, by_row.values()))
    return _measure(pairs, statistics.rate_interval(statistics.differences(pairs)), None) if pairs else None


def _passes_all(evaluators: Sequence[tuple[list[Attempt], Pair]]) -> Pair:
    """Whether each attempt at one row passed every evaluator."""
    before: dict[int, list[float]] = defaultdict(list)
    for attempts, (passes, _) in evaluators:
        for attempt, passed in zip(attempts, passes, strict=True):
            before[id(attempt)].append(passed)
    # An attempt that lacks an evaluator would pass more easily than the rest, so use the fullest.
    most = max(map(len, before.values()))
    after = zip(*(passes for _, (_, passes) in evaluators), strict=True)
    return tuple(all(each) for each in before.values() if len(each) == most), tuple(map(all, after))


def _has(status: Status, scores: Iterable[Score]) -> bool:
    return status in [score.status for score in scores]


def _measure(pairs: Pairs, interval: tuple[float, float] | None, test: PValues | None) -> Measure:
    before, after = statistics.means(pairs)
    return Measure(
        baseline=before,
        candidate=after,
        difference=round(after - before, 9),
        interval=interval,
        rows=sum(pairs.values()),
        test=test.method if test else None,
        p_worse=test.worse if test else None,
        p_better=test.better if test else None,
    )
