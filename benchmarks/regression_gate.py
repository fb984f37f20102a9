"""How often the regression gate fires on noise, and on a real drop, through azeval's own comparison.

    python -m benchmarks.regression_gate [TRIALS]

There are 100 rows and 3 evaluators. 15 rows are a coin flip, and the other 85 pass 98% of the time.
"""

import random
import sys
from dataclasses import dataclass

from reconciler.runs.comparison.compare import compare
from reconciler.runs.comparison.sides import ERRORED, Attempt, Grader, RunData, Score
from schemas.comparison import ComparedRuns

SEED = 1
TRIALS = 2000
EVALUATORS = ("first", "second", "third")
CHANCES = [0.5] * 15 + [0.98] * 85
DROP = 0.15


@dataclass(frozen=True)
class Scenario:
    name: str
    repeats: tuple[int, int] = (1, 1)
    graded: bool = False
    errors: float = 0
    steady_rows_only: bool = False

    def dropped(self) -> list[float]:
        """The same fall in the pass rate, either way."""
        if self.steady_rows_only:
            return [chance if chance == 0.5 else chance - DROP / 0.85 for chance in CHANCES]
        return [chance - DROP for chance in CHANCES]


SCENARIOS = (
    Scenario("Pass or fail"),
    Scenario("Scores from 1 to 5", graded=True),
    Scenario("The drop falls on the steady rows alone", steady_rows_only=True),
    Scenario("2% of results are errors, on both sides", errors=0.02),
    Scenario("`--repeat 3` on both sides", repeats=(3, 3)),
    Scenario("`--repeat 3` against one run", repeats=(1, 3)),
)


def simulate(dice: random.Random, scenario: Scenario, repeats: int, first: list[float]) -> RunData:
    def mark(chance: float) -> Score:
        passed = dice.random() < chance
        if scenario.errors and dice.random() < scenario.errors:
            return ERRORED
        score = dice.choice((3, 4, 5) if passed else (1, 2)) if scenario.graded else int(passed)
        return Score("passed" if passed else "failed", score)

    tries = [
        Attempt(str(row), {}, row, {name: mark((first if name == "first" else CHANCES)[row]) for name in EVALUATORS})
        for _ in range(repeats)
        for row in range(len(CHANCES))
    ]
    about = ComparedRuns(run_ids=[f"run-{number}" for number in range(repeats)])
    return RunData(about, dict.fromkeys(EVALUATORS, Grader()), tries, id_column="id")


def firing_rates(scenario: Scenario, trials: int, *, drop: bool) -> tuple[float, float]:
    """Of the regression gate, and of a gate that fails when any pass rate falls by over 2 points."""
    dice = random.Random(f"{SEED} {scenario.name} {drop}")
    fired = naive = 0
    for _ in range(trials):
        baseline = simulate(dice, scenario, scenario.repeats[0], CHANCES)
        candidate = simulate(dice, scenario, scenario.repeats[1], scenario.dropped() if drop else CHANCES)
        comparison = compare(baseline, candidate)
        fired += comparison.conclusion == "regressed"
        naive += any(item.pass_rate and item.pass_rate.difference < -0.02 for item in comparison.evaluators)
    return fired / trials, naive / trials


def main(trials: int) -> None:
    print("| Scenario | No change | One evaluator down 15 points | No change, failing on any drop over 2 points |")
    print("|---|---|---|---|")
    for scenario in SCENARIOS:
        (false_alarms, naive), (caught, _) = (firing_rates(scenario, trials, drop=drop) for drop in (False, True))
        print(f"| {scenario.name} | {false_alarms:.1%} | {caught:.1%} | {naive:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else TRIALS)
