"""Each distribution against scipy, within one part in 1e8, and against the figures that textbooks tabulate."""

import itertools
import math

import numpy
import pytest
from scipy import stats

from azeval.reconciler.runs.comparison import distributions


def close(expected, floor=0.0):
    return pytest.approx(expected, rel=1e-8, abs=floor)


def test_the_normal_tail():
    for z in (-37, -20, -8.5, -1.96, 0, 0.3, 6):
        assert distributions.normal_cdf(z) == close(stats.norm.cdf(z))
    assert [round(distributions.normal_cdf(z), 4) for z in (-3, -1.96, 1, 2.33)] == [0.0013, 0.025, 0.8413, 0.9901]


def test_students_t():
    degrees = [*range(1, 130), 999, 9_999, 99_999]
    assert list(map(distributions.t95, degrees)) == close(stats.t.ppf(0.975, degrees))
    table = {1: 12.706, 2: 4.303, 3: 3.182, 5: 2.571, 10: 2.228, 20: 2.086, 30: 2.042, 60: 2.000, 100: 1.984}
    assert {degrees: round(distributions.t95(degrees), 3) for degrees in table} == table


@pytest.mark.parametrize("tosses", [0, 1, 2, 7, 50, 301, 20_000])
def test_the_sign_test(tosses):
    for heads in {0, tosses // 3, tosses * 49 // 100, tosses // 2, tosses * 3 // 5, tosses}:
        expected = stats.binom.cdf([heads, tosses - heads], tosses, 0.5)
        assert list(distributions.sign_test(heads, tosses)) == close(expected, floor=1e-300)


def test_the_sign_tests_table():
    """The most heads that are significant at 5%, one-sided."""
    for tosses, heads in {5: 0, 8: 1, 10: 1, 12: 2, 15: 3, 20: 5, 25: 7}.items():
        assert distributions.sign_test(heads, tosses)[0] <= 0.05 < distributions.sign_test(heads + 1, tosses)[0]


def test_the_signed_rank_table():
    """The largest rank sum that is significant at 5%, one-sided."""
    for rows, most in {5: 0, 6: 2, 8: 5, 10: 10, 15: 30, 20: 60, 30: 151, 50: 466}.items():
        at, above = (distributions.subset_sum_tails(range(1, rows + 1), seen)[0] for seen in (most, most + 1))
        assert at <= 0.05 < above


@pytest.mark.parametrize("numbers", [[], [2], [3, 3], [4, 4, 4, 9, 9, 12, 14]])
def test_subset_sums_equal_a_count_of_every_subset(numbers):
    sums = [sum(subset) for subset in itertools.product(*((0, number) for number in numbers))]
    for seen in set(sums):
        expected = sum(each <= seen for each in sums) / len(sums), sum(each >= seen for each in sums) / len(sums)
        assert distributions.subset_sum_tails(numbers, seen) == expected


@pytest.mark.parametrize("rows", [1, 4, 24, 100, 1_000, 30_000])
def test_the_sign_tests_power(rows):
    flips = numpy.arange(rows + 1)
    for level in (0.05, 0.015, 1e-5):
        enough = stats.binom.isf(level, flips, 0.5)
        for flipping, worse in ((0.01, 1), (0.21, 0.52), (0.3, 0.8), (0.99, 0.51), (1, 0.6), (1, 1)):
            expected = stats.binom.pmf(flips, rows, flipping) @ stats.binom.sf(enough, flips, worse)
            power = distributions.sign_test_power(distributions.binomial(rows, flipping), worse, level)
            assert power == close(expected, floor=1e-9)


def test_sums_of_draws():
    one = distributions.hypergeometric_sum(13, 9, 3, 1)
    assert one.chances == close(stats.hypergeom.pmf(one.counts, 13, 9, 3))
    many = distributions.hypergeometric_sum(11, 8, 1, 5_001)  # one draw from each row is a binomial count
    assert many.chances == close(stats.binom.pmf(many.counts, 5_001, 8 / 11), floor=1e-27)
    assert math.fsum(many.chances) == close(1)
    assert len(many.chances) < 1_000
