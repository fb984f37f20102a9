"""The statistics against scipy and published figures, and the promises that must hold for any two runs."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest
from scipy import stats

from azeval.reconciler.runs.comparison import statistics
from azeval.reconciler.runs.comparison.compare import Terms, compare
from azeval.reconciler.runs.comparison.looks import ask_for
from azeval.reconciler.runs.comparison.sides import ERRORED, Attempt, Grader, RunData, Score
from azeval.schemas.comparison import ComparedRuns
from benchmarks import regression_gate


def counted(pairs):
    return Counter((tuple(before), tuple(after)) for before, after in pairs)


def flips(broke, fixed, same=0):
    return counted([([1], [0])] * broke + [([0], [1])] * fixed + [([1], [1])] * same)


@pytest.mark.parametrize(("broke", "fixed"), [(5, 0), (12, 3), (3, 12), (40, 40), (700, 620)])
def test_verdicts_get_the_exact_mcnemar_test(broke, fixed):
    tested = statistics.verdict_test(flips(broke, fixed, same=50))
    assert tested.method == "mcnemar"
    assert tested.worse == pytest.approx(stats.binomtest(broke, broke + fixed, alternative="greater").pvalue)
    assert tested.better == pytest.approx(stats.binomtest(broke, broke + fixed, alternative="less").pvalue)


def test_no_flips_prove_nothing():
    assert statistics.verdict_test(flips(0, 0, same=100))[1:] == (1, 1)
    assert statistics.score_test(counted([([3], [3])] * 100))[1:] == (1, 1)
    low, high = statistics.rate_interval({0: 20})
    assert low < -0.1 and high > 0.1


@pytest.mark.parametrize(
    "moved",
    [
        [-1, -1, -2, 1, -1, -3, 0],
        *([-(n**1.5) if n % 4 else n**1.5 for n in range(1, rows + 1)] for rows in (30, 50, 51)),
        [-1, -2, 1] * 30,
        [-1, -2, 1, 2, 0, -0.5] * 2_000,
    ],
)
def test_scores_get_wilcoxons_test(moved):
    tested = statistics.score_test(counted([([0], [value]) for value in moved]))
    expected = [stats.wilcoxon(moved, alternative=side, correction=True).pvalue for side in ("less", "greater")]
    assert list(tested[1:]) == pytest.approx(expected, rel=1e-8, abs=0)


def test_holm():
    adjusted = statistics.holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005})
    assert adjusted == pytest.approx({"a": 0.03, "b": 0.06, "c": 0.06, "d": 0.02})


def test_the_mean_interval_is_the_paired_t_interval():
    moved = [-1, 0, -2, 1, -1, -1]
    expected = tuple(stats.ttest_1samp(moved, 0).confidence_interval())
    assert statistics.mean_interval(Counter(moved)) == pytest.approx(expected, rel=1e-8)


def test_repeats_are_not_more_rows():
    assert statistics.verdict_test(counted([([1] * 20, [0] * 20)] * 3 + [([1] * 20, [1] * 20)] * 50)).worse == 0.125


def test_more_tries_of_the_candidate_are_not_a_drop():
    """At 98%, one try of 100 rows may well show no failure, and five tries show ten."""
    assert statistics.verdict_test(counted([([1], [1, 1, 1, 1, 0])] * 10 + [([1], [1] * 5)] * 90)).worse > 0.05


def test_the_detectable_drop_is_caught_four_times_in_five():
    drop = statistics.detectable_drop({1: 2, -1: 2, 0: 36}, 0.9, 0.05)
    dice = random.Random(1)

    def power(size):
        trials = [dice.choices((-1, 1, 0), (0.05 + size, 0.05, 0.9 - size), k=40) for _ in range(2000)]
        p_values = stats.binom.cdf([t.count(1) for t in trials], [40 - t.count(0) for t in trials], 0.5)
        return (p_values <= 0.05).mean()

    assert power(drop - 0.03) < 0.8 <= power(drop) + 0.02
    assert statistics.detectable_drop({0: 4}, 1.0, 0.05) is None


def test_the_pooled_test_takes_the_weaker_of_its_two_parts():
    # Four rows passed once and now fail once: of 16 deals, only this one is as bad. Mid-p counts half of it.
    assert statistics.pooled_verdict_test(flips(4, 0, same=20)).worse == pytest.approx(1 / 32)
    # After five passes each, a deal this bad is very rare, but they are still only four rows: z is -2.
    assert statistics.pooled_verdict_test(counted([([1] * 5, [0])] * 4)).worse == pytest.approx(stats.norm.cdf(-2))
    assert statistics.pooled_verdict_test(counted([([1] * 5, [0])] * 9 + [([0] * 5, [1])] * 8)).worse > 0.4
    assert statistics.pooled_verdict_test(counted([([1] * 5, [1])] * 50))[1:] == (1, 1)


def test_the_permutation_test_equals_a_count_of_every_deal():
    pairs = [([1, 1, 0], [0, 0]), ([1, 1, 1], [1, 0]), ([1, 0], [0, 0]), ([1, 1, 1], [1, 1]), ([0, 1, 1], [0, 1])]
    deals = (map(sum, itertools.combinations(before + after, len(after))) for before, after in pairs)
    totals = [sum(deal) for deal in itertools.product(*deals)]
    expected = (sum(total < 4 for total in totals) + totals.count(4) / 2) / len(totals)
    assert statistics._permutation_test(counted(pairs)) == pytest.approx((expected, 1 - expected))


def test_the_permutation_test_of_many_rows():
    """With one result a side, each row that moved is a coin toss."""
    expected = stats.binom.cdf(4_799, 10_000, 0.5) + stats.binom.pmf(4_800, 10_000, 0.5) / 2
    tested = statistics._permutation_test(flips(5_200, 4_800, same=90_000))
    assert tested == pytest.approx((expected, 1 - expected), rel=1e-8)


def test_one_more_failure_never_weakens_the_pooled_test():
    dice = random.Random(1)
    for _ in range(300):
        pairs = [
            ([dice.random() < 0.9 for _ in range(5)], [dice.random() < 0.7 for _ in range(3)])
            for _ in range(dice.randint(3, 15))
        ]
        worse = [(pairs[0][0], [False] * 3), *pairs[1:]]
        before = statistics.pooled_verdict_test(counted(pairs)).worse
        assert statistics.pooled_verdict_test(counted(worse)).worse <= before + 1e-9 or before > 0.5


JUDGE = Grader({"content": ("judge",)}, worst_score=1)


def build(scores, runs=1):
    """`scores` has every row of the first run, and then of the next."""
    rows = len(scores) // runs
    attempts = [Attempt(str(n % rows), {"query": n % rows}, n % rows, {"judge": s}) for n, s in enumerate(scores)]
    return RunData(ComparedRuns(run_ids=["run"] * runs), {"judge": JUDGE}, attempts, "id")


def spoiled(dice, side):
    """The same candidate with results errored, lost or failed, or under new names."""

    def with_result(result, chosen):
        attempts = [a._replace(scores={"judge": result}) if chosen(a) else a for a in side.attempts]
        return replace(side, attempts=attempts)

    yield with_result(ERRORED, lambda attempt: attempt.result("judge").status == "failed")
    yield with_result(ERRORED, lambda _: dice.random() < 0.1)
    yield with_result(Score("skipped"), lambda _: dice.random() < 0.1)
    yield with_result(Score("failed", 1), lambda _: dice.random() < 0.1)
    for keep in (lambda attempt: attempt.result("judge").status == "passed", lambda _: dice.random() < 0.9):
        kept = list(filter(keep, side.attempts))
        yield replace(side, attempts=kept, missing=len(side.attempts) - len(kept))
    yield replace(side, attempts=[a._replace(id=f"new-{a.id}") for a in side.attempts])
    yield replace(side, attempts=[a._replace(id=str(a.number + 1)) for a in side.attempts])
    yield replace(side, attempts=[a._replace(id="same") for a in side.attempts])
    renamed = [a._replace(scores={"renamed": a.result("judge")}) for a in side.attempts]
    yield replace(side, attempts=renamed, graders={"renamed": JUDGE})


@pytest.mark.parametrize(
    ("builds", "runs", "look"), [(1, 1, "only"), (1, 2, "only"), (4, 1, "only"), (4, 1, "first"), (4, 3, "second")]
)
def test_no_lost_result_or_new_name_helps_the_candidate(builds, runs, look):
    dice = random.Random(f"1 {builds} {runs} {look}")

    def scores(weights, count):
        drawn = dice.choices((1, 2, 3, 4, 5, None), weights, k=24 * count)
        return [Score("passed" if score >= 3 else "failed", score) if score else ERRORED for score in drawn]

    def rank(comparison):
        order = ["regressed", "suspicious", "inconclusive", "improved"]
        return order.index("suspicious" if comparison.evaluators[0].suspicious else comparison.conclusion)

    seen = set()
    for _ in range(15):
        baseline, *older = (build(scores([1, 1, 3, 3, 3, dice.choice((0, 0.4, 3))], 1)) for _ in range(builds))
        candidate = build(scores([dice.choice((0, 3, 9)), 1, 3, 3, dice.choice((1, 30)), 0], runs), runs)
        before = compare(baseline, candidate, older=older, terms=Terms(look))
        seen.add(before.conclusion)
        for kind, worse in enumerate(spoiled(dice, candidate)):
            after = compare(baseline, worse, older=older, terms=Terms(look))
            assert rank(after) <= rank(before), kind
            if kind not in (4, 5):  # a lost result is taken to be of the best rows, which may be other rows
                assert after.broke >= before.broke
            assert after.pass_rate.difference <= before.pass_rate.difference
    assert len(seen) == 3


@pytest.mark.parametrize("copies", [1, 2])
def test_a_lost_row_is_not_mistaken_for_the_row_that_took_its_number(copies):
    def side(queries, score, missing=0):
        attempts = [Attempt(None, {"query": query}, n, {"judge": score}) for n, query in enumerate(queries, 1)]
        return RunData(ComparedRuns(run_ids=["run"]), {"judge": JUDGE}, attempts, missing=missing)

    baseline = side([7, *[8] * copies], Score("passed", 5))
    comparison = compare(baseline, side([8] * copies, Score("failed", 1), missing=1))
    assert (comparison.broke, comparison.pass_rate.rows) == (2, 2)
    assert {row.row: row.flips[0].candidate.status for row in comparison.flipped} == {
        "1 (row 1)": "failed",
        "1 (row 1) #2": "errored",
    }


def test_the_second_look_is_taken_only_when_the_first_is_close():
    def look(broken, name="first", runs=1):
        baseline = build([Score("passed", 5)] * 40)
        scores = [Score("failed", 1)] * broken + [Score("passed", 5)] * (40 - broken)
        candidate = build(scores * runs, runs)
        comparison = compare(baseline, candidate, terms=Terms(name))
        return comparison.conclusion, ask_for(comparison, candidate, ["judge"]).runs

    assert look(0) == look(3) == ("inconclusive", 0)
    assert look(4) == look(6) == ("inconclusive", 1)  # p is 1/16 and 1/64; a single look would fail the second
    assert look(7) == ("regressed", 0)
    assert look(4, "second", runs=3) == ("regressed", 0)
    assert look(4, "only") == ("inconclusive", 0)


def test_the_simulation_lets_noise_through_and_catches_a_drop():
    """One seeded project. benchmarks/regression_gate.py has the rates."""
    found = dict(regression_gate.trial(regression_gate.SCENARIOS["100-rows"], "1"))
    assert not found["False alarms, with ten"] and not found["Red, once that is accepted"]
    assert (
        found["A 10-point drop"] and found["Once red, red through three reruns"] and found["One row breaks, amid noise"]
    )
