"""The probability distributions behind the tests, in plain Python. The test suite checks each against scipy."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from operator import mul
from statistics import NormalDist
from typing import NamedTuple

Z95 = NormalDist().inv_cdf(0.975)
_NEGLIGIBLE = 1e-30


class Distribution(NamedTuple):
    """The chances of a count. Negligible tails are left off, so its length grows with the square root of the rows."""

    first: int
    chances: Sequence[float]

    @property
    def counts(self) -> range:
        return range(self.first, self.first + len(self.chances))

    def between(self, start: int, stop: int) -> float:
        """The chance that start <= count < stop."""
        return math.fsum(self.chances[max(start - self.first, 0) : max(stop - self.first, 0)])

    def plus(self, other: "Distribution") -> "Distribution":
        """The distribution of the sum of two independent counts."""
        short, long = sorted((self.chances, other.chances), key=len)
        padded, backwards = [0.0] * (len(short) - 1) + list(long), short[::-1]
        chances = [sum(map(mul, backwards, padded[start : start + len(short)])) for start in range(len(padded))]
        kept = [index for index, chance in enumerate(chances) if chance > _NEGLIGIBLE]
        return Distribution(self.first + other.first + kept[0], chances[kept[0] : kept[-1] + 1])


ZERO = Distribution(0, (1.0,))


def normal_cdf(z: float) -> float:
    """By erfc, which keeps its precision far into the lower tail."""
    return math.erfc(-z / math.sqrt(2)) / 2


@lru_cache(maxsize=1024)
def t95(degrees: int) -> float:
    """The 97.5th percentile of Student's t, by Newton's method from the normal one."""
    log_peak = math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2) - math.log(degrees * math.pi) / 2
    t, step = Z95, 1.0
    while step > 1e-9:
        density = math.exp(log_peak - (degrees + 1) / 2 * math.log1p(t * t / degrees))
        # The area from 0 to t is t * density * 2F1((degrees + 1) / 2, 1; 3 / 2; t^2 / (degrees + t^2)).
        series = term = 1.0
        for index in count():
            term *= (degrees + 1 + 2 * index) / (3 + 2 * index) * t * t / (degrees + t * t)
            series += term
            if term < 1e-17:
                break
        step = 0.475 / density - t * series
        t += step
    return t


def binomial(trials: int, chance: float) -> Distribution:
    mean = trials * chance
    reach = 8 * math.sqrt(mean * (1 - chance)) + 20  # beyond this lies less than 1e-13
    counts = range(max(int(mean - reach), 0), min(int(mean + reach), trials) + 1)
    return Distribution(counts.start, [_binomial_chance(successes, trials, chance) for successes in counts])


def _binomial_chance(successes: int, trials: int, chance: float) -> float:
    if chance == 1:
        return float(successes == trials)
    failures = trials - successes
    log_ways = math.lgamma(trials + 1) - math.lgamma(successes + 1) - math.lgamma(failures + 1)
    return math.exp(log_ways + successes * math.log(chance) + failures * math.log1p(-chance))


@lru_cache(maxsize=4096)
def hypergeometric_sum(total: int, passes: int, drawn: int, rows: int) -> Distribution:
    """The passes that are drawn in all, when each row has `total` results, of which `passes` passed."""
    if rows > 1:
        half = rows // 2
        return hypergeometric_sum(total, passes, drawn, half).plus(
            hypergeometric_sum(total, passes, drawn, rows - half)
        )
    ways = [math.comb(passes, got) * math.comb(total - passes, drawn - got) for got in range(drawn + 1)]
    return Distribution(0, [way / math.comb(total, drawn) for way in ways])


def sign_test(heads: int, tosses: int) -> tuple[float, float]:
    """The chance that a fair coin gives at most so many heads, and at least so many."""
    if 2 * heads > tosses:
        at_least, at_most = sign_test(tosses - heads, tosses)
        return at_most, at_least
    exactly = ways = math.comb(tosses, heads)
    fewer = 0
    for left in range(heads, 0, -1):
        ways = ways * left // (tosses - left + 1)
        fewer += ways
        if ways < exactly >> 80:  # the rest is beyond a float's precision
            break
    outcomes = 1 << tosses
    return (fewer + exactly) / outcomes, (outcomes - fewer) / outcomes


def sign_test_power(tosses: Distribution, chance: float, level: float) -> float:
    """How often a coin with this chance of heads gives enough heads for the sign test to reach `level`."""
    fair = binomial(tosses.first, 0.5)
    needed, false_alarm = tosses.first + 1, 0.0
    for heads, fair_chance in zip(reversed(fair.counts), reversed(fair.chances), strict=True):
        if false_alarm + fair_chance > level:
            break
        needed, false_alarm = heads, false_alarm + fair_chance
    caught = binomial(tosses.first, chance).between(needed, tosses.first + 1)

    power = 0.0
    for tossed, weight in zip(tosses.counts, tosses.chances, strict=True):
        power += weight * caught
        # Each tail follows from the last: one more toss adds those that were one head short.
        false_alarm += 0.5 * _binomial_chance(needed - 1, tossed, 0.5)
        caught += chance * _binomial_chance(needed - 1, tossed, chance)
        if false_alarm > level:
            false_alarm -= _binomial_chance(needed, tossed + 1, 0.5)
            caught -= _binomial_chance(needed, tossed + 1, chance)
            needed += 1
    return power


def subset_sum_tails(numbers: Sequence[int], seen: int) -> tuple[float, float]:
    """The chance that a random subset of the numbers adds up to at most `seen`, and to at least that."""
    # One long integer is the table: its digit N, of `width` bits, counts the subsets that add up to N.
    width, ways = len(numbers) + 2, 1
    for number in numbers:
        ways += ways << (width * number)
    largest_digit, subsets = (1 << width) - 1, 1 << len(numbers)
    from_seen = ways >> (width * seen)
    at_least = from_seen % largest_digit  # the sum of its digits, as in casting out nines
    exactly = from_seen & largest_digit
    return (subsets - at_least + exactly) / subsets, at_least / subsets
