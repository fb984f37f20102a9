"""Paired tests and intervals. The unit is always the row: its repeats only make its value more exact."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

from azeval.reconciler.runs.comparison import distributions
from azeval.reconciler.runs.comparison.distributions import Z95, normal_cdf
from azeval.schemas.comparison import TestName

POWER = 0.8
_MOST_EXACT_RANKS = 50

Pair = tuple[Sequence[float], Sequence[float]]
"""One row's values in the baseline's repeats and in the candidate's. Higher is better."""


class PValues(NamedTuple):
    """One-sided."""

    method: TestName
    worse: float
    better: float


def differences(pairs: Sequence[Pair]) -> list[float]:
    """Rounded, so that equal differences tie."""
    return [round(sum(after) / len(after) - sum(before) / len(before), 9) for before, after in pairs]


def verdict_test(pairs: Sequence[Pair]) -> PValues:
    """Values are 1 for a pass and 0 for anything else. Exact McNemar, unless repeats left a row part-way."""
    moved = [difference for difference in differences(pairs) if difference]
    if any(abs(difference) != 1 for difference in moved):
        return score_test(pairs)
    worse, better = distributions.sign_test(moved.count(1), len(moved))
    return _for_unequal_repeats(PValues("mcnemar", worse, better), pairs)


def score_test(pairs: Sequence[Pair]) -> PValues:
    """Wilcoxon's signed-rank test."""
    moved = [difference for difference in differences(pairs) if difference]
    return _for_unequal_repeats(PValues("wilcoxon", *_signed_rank(moved)), pairs)


def pooled_verdict_test(pairs: Sequence[Pair]) -> PValues:
    """For a baseline of several builds, or a second look. A change must pass two tests.

    The permutation test asks whether the runs differ by more than each row's own noise. The test over rows asks
    whether they differ in one direction, so that a rewrite which helps some rows and hurts others is no regression.
    """
    moved = differences(pairs)
    worse, better = _permutation_test(pairs)
    return PValues(
        "permutation",
        max(worse, _paired_score_test(moved)),
        max(better, _paired_score_test([-difference for difference in moved])),
    )


def _paired_score_test(moved: Sequence[float]) -> float:
    """The paired t-test with the variance taken about zero, so that rows which did not move do not matter.

    One large drop among small ones adds more to the variance than to the sum, and would make a worse candidate
    look better. So drops are capped at the size which gives the strongest evidence.
    """
    if not any(moved):
        return 1.0
    sizes = Counter(moved)
    cap, previous = -1.0, None
    while cap != previous:  # each step caps more rows, until the best cap is found
        previous = cap
        rest = [(size, rows) for size, rows in sizes.items() if size > cap]
        total = sum(size * rows for size, rows in rest)
        if total < 0:
            cap = max(cap, sum(size**2 * rows for size, rows in rest) / total)
    capped = [max(difference, cap) for difference in moved]
    return normal_cdf(sum(capped) / math.hypot(*capped))


def _permutation_test(pairs: Sequence[Pair]) -> tuple[float, float]:
    """The chance of so few passes in the candidate, and of so many, if each row's results were dealt at random.

    Exact, with half of the observed value's own chance (mid-p).
    """
    alike: Counter[tuple[int, int, int]] = Counter()
    observed = 0
    for before, after in pairs:
        total, passes = len(before) + len(after), round(sum(before) + sum(after))
        if 0 < passes < total:
            alike[total, passes, len(after)] += 1
            observed += round(sum(after))
    dealt = distributions.ZERO
    for shape, rows in alike.items():
        dealt = dealt.plus(distributions.hypergeometric_sum(*shape, rows))
    tie = dealt.between(observed, observed + 1) / 2
    return dealt.between(0, observed) + tie, dealt.between(observed + 1, dealt.counts.stop) + tie


def _signed_rank(moved: Sequence[float]) -> tuple[float, float]:
    """Exact for a few rows, even with the ties that judges' scores are full of. For more, the normal approximation."""
    sizes = Counter(map(abs, moved))
    rank_of, smaller = {}, 0
    for size, ties in sorted(sizes.items()):
        rank_of[size] = 2 * smaller + ties + 1  # twice the mean rank of the ties, which is a whole number
        smaller += ties
    ranks = [rank_of[abs(difference)] for difference in moved]
    seen = sum(rank_of[difference] for difference in moved if difference > 0)
    if len(ranks) <= _MOST_EXACT_RANKS:
        return distributions.subset_sum_tails(ranks, seen)
    excess, spread = seen - sum(ranks) / 2, math.hypot(*ranks) / 2
    continuity = 1  # half a rank
    return normal_cdf((excess + continuity) / spread), normal_cdf((continuity - excess) / spread)


def _for_unequal_repeats(p_values: PValues, pairs: Sequence[Pair]) -> PValues:
    """Five attempts meet a rare failure more often than one does, which a test of signs would take for a drop.

    So the total difference must also stand out when each row's values are dealt to the two sides at random.
    """
    if all(len(before) == len(after) for before, after in pairs):
        return p_values
    variance = sum(_variance([*before, *after]) * (1 / len(before) + 1 / len(after)) for before, after in pairs)
    worse = normal_cdf(sum(differences(pairs)) / math.sqrt(variance)) if variance else 0.5
    return PValues(p_values.method, max(p_values.worse, worse), max(p_values.better, 1 - worse))


def _variance(values: Sequence[float]) -> float:
    mean = math.fsum(values) / len(values)
    return math.dist(values, [mean] * len(values)) ** 2 / (len(values) - 1)


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    adjusted, floor = {}, 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[name] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[name]))
    return adjusted


def rate_interval(moved: Sequence[float]) -> tuple[float, float]:
    """95%, by Bonett and Price: with a row added each way, so that no flips is not certainty."""
    padded = [*moved, 1, -1]
    centre = fmean(padded)
    margin = Z95 * math.sqrt((fmean(value * value for value in padded) - centre**2) / len(padded))
    return max(centre - margin, -1.0), min(centre + margin, 1.0)


def mean_interval(moved: Sequence[float]) -> tuple[float, float] | None:
    """95%, by Student's t."""
    if len(moved) < 2:
        return None
    margin = distributions.t95(len(moved) - 1) * math.sqrt(_variance(moved) / len(moved))
    return fmean(moved) - margin, fmean(moved) + margin


def detectable_drop(moved: Sequence[float], baseline_rate: float, level: float) -> float | None:
    """The smallest drop in the pass rate, in whole points, that would be caught four times in five. None if none would.

    The rows that moved are taken for noise.
    """
    noise = sum(difference**2 for difference in moved) / len(moved) / 2
    points = _detectable_points(len(moved), round(noise, 3), level)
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
