"""Paired tests and intervals. The unit is always the row: its repeats only make its value more exact."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

from azeval.schemas.comparison import TestName

POWER = 0.8
_NEGLIGIBLE = 1e-30
_Z95 = NormalDist().inv_cdf(0.975)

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
    from scipy.stats import binom

    moved = [difference for difference in differences(pairs) if difference]
    if any(abs(difference) != 1 for difference in moved):
        return score_test(pairs)
    fixed, broke = moved.count(1), moved.count(-1)
    worse, better = binom.cdf([fixed, broke], len(moved), 0.5)
    return _for_unequal_repeats(PValues("mcnemar", float(worse), float(better)), pairs)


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
    return NormalDist().cdf(sum(capped) / math.hypot(*capped))


def _permutation_test(pairs: Sequence[Pair]) -> tuple[float, float]:
    """The chance of so few passes in the candidate, and of so many, if each row's results were dealt at random.

    Exact, with half of the observed value's own chance (mid-p).
    """
    import numpy

    chances, observed = numpy.ones(1), 0
    for before, after in pairs:
        total, passes = len(before) + len(after), round(sum(before) + sum(after))
        if 0 < passes < total:
            chances = numpy.convolve(chances, _hypergeometric(total, passes, len(after)))
            negligible = int(numpy.argmax(chances > _NEGLIGIBLE))
            chances = chances[negligible : len(chances) - int(numpy.argmax(chances[::-1] > _NEGLIGIBLE))]
            observed += round(sum(after)) - negligible
    outcomes = numpy.arange(len(chances))
    tie = float(chances[outcomes == observed].sum()) / 2
    return float(chances[outcomes < observed].sum()) + tie, float(chances[outcomes > observed].sum()) + tie


@lru_cache(maxsize=4096)
def _hypergeometric(total: int, passes: int, drawn: int) -> list[float]:
    ways = math.comb(total, drawn)
    return [math.comb(passes, count) * math.comb(total - passes, drawn - count) / ways for count in range(drawn + 1)]


def _signed_rank(moved: Sequence[float]) -> tuple[float, float]:
    from scipy.stats import rankdata, wilcoxon

    if len(moved) > 50:
        worse, better = (wilcoxon(moved, alternative=side, correction=True).pvalue for side in ("less", "greater"))
        return float(worse), float(better)
    # Judges' scores tie all the time, and then scipy is exact only up to 13 rows. Doubled ranks are whole numbers.
    ranks = [round(2 * rank) for rank in rankdata([abs(difference) for difference in moved])]
    ways = [1]
    for rank in ranks:
        ways = [low + high for low, high in zip(ways + [0] * rank, [0] * rank + ways, strict=True)]
    seen = sum(rank for rank, difference in zip(ranks, moved, strict=True) if difference > 0)
    return sum(ways[: seen + 1]) / 2 ** len(ranks), sum(ways[seen:]) / 2 ** len(ranks)


def _for_unequal_repeats(p_values: PValues, pairs: Sequence[Pair]) -> PValues:
    """Five attempts meet a rare failure more often than one does, which a test of signs would take for a drop.

    So the total difference must also stand out when each row's values are dealt to the two sides at random.
    """
    if all(len(before) == len(after) for before, after in pairs):
        return p_values
    variance = sum(_variance([*before, *after]) * (1 / len(before) + 1 / len(after)) for before, after in pairs)
    worse = NormalDist().cdf(sum(differences(pairs)) / math.sqrt(variance)) if variance else 0.5
    return PValues(p_values.method, max(p_values.worse, worse), max(p_values.better, 1 - worse))


def _variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    adjusted, floor = {}, 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[name] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[name]))
    return adjusted


def rate_interval(moved: Sequence[float]) -> tuple[float, float]:
    """95%, by Bonett and Price: with a row added each way, so that no flips is not certainty."""
    padded = [*moved, 1, -1]
    centre = fmean(padded)
    margin = _Z95 * math.sqrt((fmean(value * value for value in padded) - centre**2) / len(padded))
    return max(centre - margin, -1.0), min(centre + margin, 1.0)


def mean_interval(moved: Sequence[float]) -> tuple[float, float] | None:
    """95%, by Student's t."""
    from scipy.stats import t

    if len(moved) < 2:
        return None
    margin = float(t.ppf(0.975, len(moved) - 1)) * stdev(moved) / math.sqrt(len(moved))
    return fmean(moved) - margin, fmean(moved) + margin


def detectable_drop(moved: Sequence[float], baseline_rate: float, level: float) -> float | None:
    """The smallest drop in the pass rate, in whole points, that would be caught four times in five. None if none would.

    The rows that moved are taken for noise.
    """
    noise = sum(difference**2 for difference in moved) / len(moved) / 2
    return _detectable_drop(len(moved), round(noise, 3), int(100 * min(baseline_rate, 1 - 2 * noise) + 1e-6), level)


@lru_cache(maxsize=4096)
def _detectable_drop(rows: int, noise: float, most_points: int, level: float) -> float | None:
    from scipy.stats import binom

    flips = range(rows + 1)
    enough = binom.isf(level, flips, 0.5)  # more than this many of the flips must be for the worse

    def is_caught(points: int) -> bool:
        flipping = min(2 * noise + points / 100, 1)
        worse = min((noise + points / 100) / flipping, 1)
        return bool(binom.pmf(flips, rows, flipping) @ binom.sf(enough, flips, worse) >= POWER)

    drops = range(1, most_points + 1)
    found = bisect_left(drops, True, key=is_caught)
    return drops[found] / 100 if found < len(drops) else None
