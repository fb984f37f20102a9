"""Paired tests and intervals. The unit is always the row: its repeats only make its value more exact.

Rows come counted by their values, as in `{((1,), (0,)): 5}` for five that broke. So 100,000 rows cost little more than
100.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

from azeval.reconciler.runs.comparison import distributions
from azeval.reconciler.runs.comparison.distributions import Z95, normal_cdf
from azeval.schemas.comparison import TestName

POWER = 0.8
_MOST_EXACT_RANKS = 50

Pair = tuple[tuple[float, ...], tuple[float, ...]]
"""One row's values in the baseline's repeats and in the candidate's. Higher is better."""
Pairs = Mapping[Pair, int]
Differences = Mapping[float, int]


class PValues(NamedTuple):
    """One-sided."""

    method: TestName
    worse: float
    better: float


def difference(pair: Pair) -> float:
    """Rounded, so that equal differences tie."""
    before, after = pair
    return round(sum(after) / len(after) - sum(before) / len(before), 9)


def differences(pairs: Pairs) -> Counter[float]:
    moved: Counter[float] = Counter()
    for pair, rows in pairs.items():
        moved[difference(pair)] += rows
    return moved


def means(pairs: Pairs) -> tuple[float, float]:
    """Of the baseline and of the candidate."""
    before, after = (
        _mean((math.fsum(pair[side]) / len(pair[side]), rows) for pair, rows in pairs.items()) for side in (0, 1)
    )
    return before, after


def verdict_test(pairs: Pairs) -> PValues:
    """Values are 1 for a pass and 0 for anything else. Exact McNemar, unless repeats left a row part-way."""
    moved = differences(pairs)
    if moved.keys() - {-1, 0, 1}:
        return score_test(pairs)
    worse, better = distributions.sign_test(moved[1], moved[1] + moved[-1])
    return _for_unequal_repeats(PValues("mcnemar", worse, better), pairs, moved)


def score_test(pairs: Pairs) -> PValues:
    """Wilcoxon's signed-rank test."""
    moved = differences(pairs)
    return _for_unequal_repeats(PValues("wilcoxon", *_signed_rank(moved)), pairs, moved)


def pooled_verdict_test(pairs: Pairs) -> PValues:
    """For a baseline of several builds, or a second look. A change must pass two tests.

    The permutation test asks whether the runs differ by more than each row's own noise. The test over rows asks
    whether they differ in one direction, so that a rewrite which helps some rows and hurts others is no regression.
    """
    moved = differences(pairs)
    worse, better = _permutation_test(pairs)
    return PValues(
        "permutation",
        max(worse, _paired_score_test(moved)),
        max(better, _paired_score_test({-size: rows for size, rows in moved.items()})),
    )


def _paired_score_test(moved: Differences) -> float:
    """The paired t-test with the variance taken about zero, so that rows which did not move do not matter.

    One large drop among small ones adds more to the variance than to the sum, and would make a worse candidate
    look better. So drops are capped at the size which gives the strongest evidence.
    """
    if not any(moved):
        return 1.0
    cap, previous = -1.0, None
    while cap != previous:  # each step caps more rows, until the best cap is found
        previous = cap
        rest = [(size, rows) for size, rows in moved.items() if size > cap]
        total = sum(size * rows for size, rows in rest)
        if total < 0:
            cap = max(cap, sum(size**2 * rows for size, rows in rest) / total)
    capped = [(max(size, cap), rows) for size, rows in moved.items()]
    squares = sum(size**2 * rows for size, rows in capped)
    return normal_cdf(sum(size * rows for size, rows in capped) / math.sqrt(squares))


def _permutation_test(pairs: Pairs) -> tuple[float, float]:
    """The chance of so few passes in the candidate, and of so many, if each row's results were dealt at random.

    Exact, with half of the observed value's own chance (mid-p).
    """
    alike: Counter[tuple[int, int, int]] = Counter()
    observed = 0
    for (before, after), rows in pairs.items():
        total, passes = len(before) + len(after), round(sum(before) + sum(after))
        if 0 < passes < total:
            alike[total, passes, len(after)] += rows
            observed += round(sum(after)) * rows
    dealt = distributions.ZERO
    for shape, rows in alike.items():
        dealt = dealt.plus(distributions.hypergeometric_sum(*shape, rows))
    tie = dealt.between(observed, observed + 1) / 2
    return dealt.between(0, observed) + tie, dealt.between(observed + 1, dealt.counts.stop) + tie


def _signed_rank(moved: Differences) -> tuple[float, float]:
    """Exact for a few rows, even with the ties that judges' scores are full of. For more, the normal approximation."""
    ranks: list[int] = []
    seen = 0
    for size in sorted({abs(size) for size in moved if size}):
        rose, fell = moved.get(size, 0), moved.get(-size, 0)
        rank = 2 * len(ranks) + rose + fell + 1  # twice the mean rank of the ties, which is a whole number
        ranks += [rank] * (rose + fell)
        seen += rank * rose
    if len(ranks) <= _MOST_EXACT_RANKS:
        return distributions.subset_sum_tails(ranks, seen)
    excess, spread = seen - sum(ranks) / 2, math.hypot(*ranks) / 2
    continuity = 1  # half a rank
    return normal_cdf((excess + continuity) / spread), normal_cdf((continuity - excess) / spread)


def _for_unequal_repeats(p_values: PValues, pairs: Pairs, moved: Differences) -> PValues:
    """Five attempts meet a rare failure more often than one does, which a test of signs would take for a drop.

    So the total difference must also stand out when each row's values are dealt to the two sides at random.
    """
    if all(len(before) == len(after) for before, after in pairs):
        return p_values
    variance = sum(
        _variance(before + after) * (1 / len(before) + 1 / len(after)) * rows for (before, after), rows in pairs.items()
    )
    total = sum(size * rows for size, rows in moved.items())
    worse = normal_cdf(total / math.sqrt(variance)) if variance else 0.5
    return PValues(p_values.method, max(p_values.worse, worse), max(p_values.better, 1 - worse))


def _mean(counted: Iterable[tuple[float, int]]) -> float:
    values, rows = zip(*counted, strict=True)
    return fmean(values, rows)


def _mean_square(counted: Iterable[tuple[float, int]], about: float = 0) -> float:
    return _mean(((value - about) ** 2, rows) for value, rows in counted)


def _variance(values: Sequence[float]) -> float:
    mean = math.fsum(values) / len(values)
    return math.dist(values, [mean] * len(values)) ** 2 / (len(values) - 1)


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    adjusted, floor = {}, 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[name] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[name]))
    return adjusted


def rate_interval(moved: Differences) -> tuple[float, float]:
    """95%, by Bonett and Price: with a row added each way, so that no flips is not certainty."""
    padded = [*moved.items(), (1, 1), (-1, 1)]
    centre = _mean(padded)
    margin = Z95 * math.sqrt(_mean_square(padded, centre) / (sum(moved.values()) + 2))
    return max(centre - margin, -1.0), min(centre + margin, 1.0)


def mean_interval(moved: Differences) -> tuple[float, float] | None:
    """95%, by Student's t."""
    degrees = sum(moved.values()) - 1
    if degrees < 1:
        return None
    centre = _mean(moved.items())
    margin = distributions.t95(degrees) * math.sqrt(_mean_square(moved.items(), centre) / degrees)
    return centre - margin, centre + margin


def detectable_drop(moved: Differences, baseline_rate: float, level: float) -> float | None:
    """The smallest drop in the pass rate, in whole points, that would be caught four times in five. None if none would.

    The rows that moved are taken for noise.
    """
    noise = _mean_square(moved.items()) / 2
    points = _detectable_points(sum(moved.values()), round(noise, 3), level)
    room_to_fall = 100 * min(baseline_rate, 1 - 2 * noise) + 1e-6
    return points / 100 if points <= room_to_fall else None


@lru_cache(maxsize=4096)
def _detectable_points(rows: int, noise: float, level: float) -> int:
    """From 1 to 100, or 101 if no drop is enough."""

    def is_caught(points: int) -> bool:
        flipping = min(2 * noise + points / 100, 1)
        worse = min((noise + points / 100) / flipping, 1)
        return distributions.sign_test_power(distributions.binomial(rows, flipping), worse, level) >= POWER

    return bisect_left(range(1, 101), True, key=is_caught) + 1
