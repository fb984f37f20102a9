"""Paired tests and intervals. The unit is always the row: its repeats only make its value more exact."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import NormalDist, fmean, stdev
from typing import Literal, NamedTuple

POWER = 0.8
_Z95 = NormalDist().inv_cdf(0.975)

Pair = tuple[Sequence[float], Sequence[float]]
"""One row's values in the baseline's repeats and in the candidate's. Higher is better."""


class Tested(NamedTuple):
    """One-sided p-values."""

    method: Literal["mcnemar", "wilcoxon"]
    worse: float
    better: float


def differences(pairs: Sequence[Pair]) -> list[float]:
    """Rounded, so that equal differences tie."""
    return [round(sum(after) / len(after) - sum(before) / len(before), 9) for before, after in pairs]


def verdict_test(pairs: Sequence[Pair]) -> Tested:
    """Values are 1 for a pass and 0 for anything else. Exact McNemar, unless repeats left a row part-way."""
    from scipy.stats import binom

    moved = [difference for difference in differences(pairs) if difference]
    if any(abs(difference) != 1 for difference in moved):
        return score_test(pairs)
    fixed, broke = moved.count(1), moved.count(-1)
    worse, better = binom.cdf([fixed, broke], len(moved), 0.5)
    return _for_unequal_repeats(Tested("mcnemar", float(worse), float(better)), pairs)


def score_test(pairs: Sequence[Pair]) -> Tested:
    """Wilcoxon's signed-rank test."""
    moved = [difference for difference in differences(pairs) if difference]
    return _for_unequal_repeats(Tested("wilcoxon", *_signed_rank(moved)), pairs)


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


def _for_unequal_repeats(tested: Tested, pairs: Sequence[Pair]) -> Tested:
    """Five tries meet a rare failure more often than one does, which a test of signs would take for a drop.

    So the total difference must also stand out when each row's values are dealt to the two sides at random.
    """
    if all(len(before) == len(after) for before, after in pairs):
        return tested
    variance = sum(_variance([*before, *after]) * (1 / len(before) + 1 / len(after)) for before, after in pairs)
    worse = NormalDist().cdf(sum(differences(pairs)) / math.sqrt(variance)) if variance else 0.5
    return Tested(tested.method, max(tested.worse, worse), max(tested.better, 1 - worse))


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
