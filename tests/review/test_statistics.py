"""The statistics against scipy and published figures, and the promises that must hold for any two runs."""

import random

import pytest
from scipy import stats

from benchmarks import regression_gate
from reconciler.runs.comparison import statistics
from reconciler.runs.comparison.compare import compare
from reconciler.runs.comparison.sides import ERRORED, Attempt, Grader, RunData, Score
from schemas.comparison import ComparedRuns


def flips(broke, fixed, same=0):
    return [([1], [0])] * broke + [([0], [1])] * fixed + [([1], [1])] * same


@pytest.mark.parametrize(("broke", "fixed"), [(5, 0), (12, 3), (3, 12), (40, 40), (700, 620)])
def test_verdicts_get_the_exact_mcnemar_test(broke, fixed):
    tested = statistics.verdict_test(flips(broke, fixed, same=50))
    assert tested.method == "mcnemar"
    assert tested.worse == pytest.approx(stats.binomtest(broke, broke + fixed, alternative="greater").pvalue)
    assert tested.better == pytest.approx(stats.binomtest(broke, broke + fixed, alternative="less").pvalue)


def test_no_flips_prove_nothing():
    assert statistics.verdict_test(flips(0, 0, same=100))[1:] == (1, 1)
    assert statistics.score_test([([3], [3])] * 100)[1:] == (1, 1)
    low, high = statistics.rate_interval([0] * 20)
    assert low < -0.1 and high > 0.1


@pytest.mark.parametrize(
    "moved", [[-1, -1, -2, 1, -1, -3, 0], [-(n**1.5) if n % 4 else n**1.5 for n in range(1, 31)], [-1, -2, 1] * 30]
)
def test_scores_get_wilcoxons_test(moved):
    tested = statistics.score_test([([0], [value]) for value in moved])
    expected = [stats.wilcoxon(moved, alternative=side, correction=True).pvalue for side in ("less", "greater")]
    assert list(tested[1:]) == pytest.approx(expected)


def test_holm():
    adjusted = statistics.holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005})
    assert adjusted == pytest.approx({"a": 0.03, "b": 0.06, "c": 0.06, "d": 0.02})


def test_the_mean_interval_is_the_paired_t_interval():
    moved = [-1, 0, -2, 1, -1, -1]
    assert statistics.mean_interval(moved) == pytest.approx(tuple(stats.ttest_1samp(moved, 0).confidence_interval()))


def test_repeats_are_not_more_rows():
    assert statistics.verdict_test([([1] * 20, [0] * 20)] * 3 + [([1] * 20, [1] * 20)] * 50).worse == 0.125


def test_more_tries_of_the_candidate_are_not_a_drop():
    """At 98%, one try of 100 rows may well show no failure, and five tries show ten."""
    assert statistics.verdict_test([([1], [1, 1, 1, 1, 0])] * 10 + [([1], [1] * 5)] * 90).worse > 0.05


def test_the_detectable_drop_is_caught_four_times_in_five():
    drop = statistics.detectable_drop([1] * 2 + [-1] * 2 + [0] * 36, 0.9, 0.05)
    dice = random.Random(1)

    def power(size):
        trials = [dice.choices((-1, 1, 0), (0.05 + size, 0.05, 0.9 - size), k=40) for _ in range(2000)]
        p_values = stats.binom.cdf([t.count(1) for t in trials], [40 - t.count(0) for t in trials], 0.5)
        return (p_values <= 0.05).mean()

    assert power(drop - 0.03) < 0.8 <= power(drop) + 0.02
    assert statistics.detectable_drop([0] * 4, 1.0, 0.05) is None


def side(marks, repeats):
    tries = [Attempt(str(n // repeats), {}, n, {"judge": mark}) for n, mark in enumerate(marks)]
    return RunData(ComparedRuns(run_ids=["run"] * repeats), {"judge": Grader(worst_score=1)}, tries, "id")


@pytest.mark.parametrize("repeats", [1, 2])
def test_errors_in_the_candidate_never_help_it(repeats):
    dice, rank = random.Random(repeats), ["regressed", "inconclusive", "improved"].index

    def marks(weights):
        scores = dice.choices((1, 2, 3, 4, 5, None), weights, k=30 * repeats)
        return [Score("passed" if score >= 3 else "failed", score) if score else ERRORED for score in scores]

    seen = set()
    for _ in range(30):
        baseline = side(marks([1, 1, 3, 3, 3, dice.choice((0, 0.4, 3))]), repeats)
        candidate = marks([dice.choice((0, 6)), 1, 3, 3, dice.choice((1, 20)), 0])
        seen.add(before := compare(baseline, side(candidate, repeats)).conclusion)
        worst_lost = [ERRORED if mark.score < 3 else mark for mark in candidate]
        some_lost = [ERRORED if dice.random() < 0.3 else mark for mark in candidate]
        for spoiled in (worst_lost, some_lost):
            assert rank(compare(baseline, side(spoiled, repeats)).conclusion) <= rank(before)
    assert len(seen) == 3


def test_the_simulation_lets_noise_through_and_catches_a_drop():
    """A short run, so the bounds are loose. docs/comparing.md has the full one."""
    scenario = regression_gate.SCENARIOS[0]
    false_alarms, naive = regression_gate.firing_rates(scenario, 60, drop=False)
    caught, _ = regression_gate.firing_rates(scenario, 60, drop=True)
    assert false_alarms <= 0.05 and naive > 0.3 and caught > 0.7
