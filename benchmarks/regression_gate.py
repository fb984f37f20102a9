"""How often the regression gate fires on noise, and on a real drop, through azeval's own comparison.

    python -m benchmarks.regression_gate [single | pooled | history] [--trials N] [--seed N]

There are 100 rows and 3 evaluators. 15 rows are a coin flip, and the other 85 pass 98% of the time.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NamedTuple

from azeval.reconciler.runs.comparison.compare import compare, extra_runs
from azeval.reconciler.runs.comparison.sides import ERRORED, Attempt, Grader, RunData, Score
from azeval.schemas.comparison import ComparedRuns, Comparison

SEED = 2  # of the figures in the docs; the method was chosen on seed 1
TRIALS = 400
EVALUATORS = ("first", "second", "third")
CHANCES = [0.5] * 15 + [0.98] * 85

Change = Literal["none", "drop", "rewrite"]
Chances = dict[str, list[float]]  # that each row passes, by evaluator
UNCHANGED: Chances = dict.fromkeys(EVALUATORS, CHANCES)


@dataclass(frozen=True)
class Scenario:
    name: str
    repeats: tuple[int, int] = (1, 1)
    baseline_runs: int = 1
    confirm: bool = False
    graded: bool = False
    errors: float = 0
    steady_rows_only: bool = False

    def dropped(self, drop: float) -> Chances:
        """The same fall in the first evaluator's pass rate, on every row or on the steady ones alone."""
        if self.steady_rows_only:
            return UNCHANGED | {"first": [chance if chance == 0.5 else chance - drop / 0.85 for chance in CHANCES]}
        return UNCHANGED | {"first": [chance - drop for chance in CHANCES]}


SINGLE = (
    Scenario("Pass or fail"),
    Scenario("Scores from 1 to 5", graded=True),
    Scenario("The drop falls on the steady rows alone", steady_rows_only=True),
    Scenario("2% of results are errors, on both sides", errors=0.02),
    Scenario("`--repeat 3` on both sides", repeats=(3, 3)),
    Scenario("`--repeat 3` against one run", repeats=(1, 3)),
)
BOTH = Scenario("`--baseline-runs 5 --confirm`", baseline_runs=5, confirm=True)
POOLED = (
    Scenario("The defaults"),
    Scenario("`--confirm`", confirm=True),
    Scenario("`--baseline-runs 5`", baseline_runs=5),
    BOTH,
    replace(BOTH, name="Both, with scores from 1 to 5", graded=True),
    replace(BOTH, name="Both, with 2% of results errors", errors=0.02),
)


def rewritten(dice: random.Random) -> Chances:
    """A neutral rewrite: a fifth of the rows have their chances drawn again, for every evaluator."""
    rows = set(dice.sample(range(len(CHANCES)), len(CHANCES) // 5))
    chances = [dice.choice(CHANCES) if row in rows else chance for row, chance in enumerate(CHANCES)]
    return dict.fromkeys(EVALUATORS, chances)


def simulate(dice: random.Random, scenario: Scenario, chances: Chances, runs: int = 1) -> RunData:
    def result(chance: float) -> Score:
        passed = dice.random() < chance
        if scenario.errors and dice.random() < scenario.errors:
            return ERRORED
        score = dice.choice((3, 4, 5) if passed else (1, 2)) if scenario.graded else int(passed)
        return Score("passed" if passed else "failed", score)

    attempts = [
        Attempt(str(row), {}, row, {name: result(chance) for name, chance in zip(chances, row_chances, strict=True)})
        for _ in range(runs)
        for row, row_chances in enumerate(zip(*chances.values(), strict=True))
    ]
    return RunData(ComparedRuns(run_ids=["run"] * runs), dict.fromkeys(chances, Grader()), attempts, id_column="id")


class Build(NamedTuple):
    runs: RunData
    comparison: Comparison

    @property
    def failed(self) -> bool:
        return self.comparison.conclusion == "regressed"


def gated_build(dice: random.Random, scenario: Scenario, history: Sequence[RunData], chances: Chances) -> Build:
    """What `run start` does, given the earlier builds, newest first."""
    baseline, *older = history[: scenario.baseline_runs]
    runs = simulate(dice, scenario, chances, scenario.repeats[1])
    comparison = compare(baseline, runs, older=older, look="first" if scenario.confirm else "only")
    if more := extra_runs(comparison):
        again = simulate(dice, scenario, chances, more)
        about = ComparedRuns(run_ids=runs.about.run_ids + again.about.run_ids)
        runs = replace(runs, about=about, attempts=runs.attempts + again.attempts)
        comparison = compare(baseline, runs, older=older, look="second")
    return Build(runs, comparison)


def earlier_builds(dice: random.Random, scenario: Scenario, chances: Chances = UNCHANGED) -> list[RunData]:
    return [simulate(dice, scenario, chances, scenario.repeats[0]) for _ in range(scenario.baseline_runs)]


class Rates(NamedTuple):
    fired: float
    naive: float  # of a gate that fails when any pass rate falls by over 2 points
    runs: float  # of the candidate, on average


def rates(scenario: Scenario, change: Change, trials: int, seed: int = SEED, drop: float = 0) -> Rates:
    dice = random.Random(f"{seed} {scenario.name} {change}")
    outcomes = []
    for _ in range(trials):
        chances = rewritten(dice) if change == "rewrite" else scenario.dropped(drop)
        build = gated_build(dice, scenario, earlier_builds(dice, scenario), chances)
        fell = any(item.pass_rate and item.pass_rate.difference < -0.02 for item in build.comparison.evaluators)
        outcomes.append((build.failed, fell, build.runs.runs))
    return Rates(*map(fmean, zip(*outcomes, strict=True)))


def failures_in_a_row(dice: random.Random, scenario: Scenario, start: Chances, builds: Sequence[Chances]) -> list[bool]:
    """Each build joins the baseline of the next, whether it failed or not."""
    history, failed = earlier_builds(dice, scenario, start), []
    for chances in builds:
        build = gated_build(dice, scenario, history, chances)
        history.insert(0, build.runs)
        failed.append(build.failed)
    return failed


def slide(steady: float) -> list[Chances]:
    """24 rows, of which 4 more always fail the first evaluator in each of three builds, after the start."""
    start = dict.fromkeys(EVALUATORS, [steady] * 24)
    return [start | {"first": [0.0] * broken + [steady] * (24 - broken)} for broken in (0, 4, 8, 12)]


def _print_table(*header: str) -> Callable[..., None]:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    return lambda *cells: print(f"| {' | '.join(cells)} |", flush=True)


def single(trials: int, seed: int) -> None:
    row = _print_table("Scenario", "No change", "Down 15 points", "No change, failing on any drop over 2 points")
    for scenario in SINGLE:
        same, worse = rates(scenario, "none", trials, seed), rates(scenario, "drop", trials, seed, drop=0.15)
        row(scenario.name, f"{same.fired:.1%}", f"{worse.fired:.1%}", f"{same.naive:.1%}")


def pooled(trials: int, seed: int) -> None:
    row = _print_table("Settings", "Trials", "No change", "Neutral rewrite", "Down 10 points", "Runs with no change")
    for scenario in POOLED:
        times = 4 * trials if scenario is BOTH else trials  # the recommended settings get the closest look
        same, rewrite = rates(scenario, "none", times, seed), rates(scenario, "rewrite", times, seed)
        worse = rates(scenario, "drop", times, seed, drop=0.10)
        row(scenario.name, f"{times:,}", *(f"{each.fired:.1%}" for each in (same, rewrite, worse)), f"{same.runs:.2f}")


def history(trials: int, seed: int) -> None:
    row = _print_table("Settings", "Rerun of a failed build, 15 points down", "Slide, by the third build")
    trials //= 2
    for scenario in (POOLED[0], POOLED[2], BOTH):
        dice = random.Random(f"{seed} {scenario.name} history")
        start, *steps = slide(0.98)
        reruns = [failures_in_a_row(dice, scenario, UNCHANGED, [scenario.dropped(0.15)] * 2) for _ in range(trials)]
        slides = [any(failures_in_a_row(dice, scenario, start, steps)) for _ in range(trials)]
        row(scenario.name, f"{fmean(again for first, again in reruns if first):.1%}", f"{fmean(slides):.1%}")


if __name__ == "__main__":
    tables = {"single": single, "pooled": pooled, "history": history}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables, help="default: all three")
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument("--seed", type=int, default=SEED)
    arguments = parser.parse_args()
    for name in [arguments.table] if arguments.table else tables:
        tables[name](arguments.trials, arguments.seed)
