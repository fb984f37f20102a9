"""How often the default regression gate is red, through azeval's own comparison and its own choice of further runs.

    python -m benchmarks.regression_gate [SCENARIO ...] [--trials N] [--seed N]

Each trial is one project with three evaluators. 15% of its rows are a coin flip, and the others pass 98% of the time.
The agent and the project are simulated: green builds join the baseline, and errors are retried as `run start` does.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from azeval.reconciler.runs.comparison.accepted import level_of, name_of
from azeval.reconciler.runs.comparison.compare import Comparer, Terms
from azeval.reconciler.runs.comparison.looks import ask_for, look_at, unless_fixed
from azeval.reconciler.runs.comparison.sides import ERRORED, Attempt, Grader, RunData, Score
from azeval.reconciler.runs.history.green import POOLED_BUILDS
from azeval.reconciler.runs.start.retry import MOST_RETRIES
from azeval.schemas.comparison import ComparedRuns
from azeval.schemas.run_settings import Acceptance, AcceptedRow

SEED = 2027  # of the figures in the docs; the rules were tuned on seed 1
EVALUATORS = ("first", "second", "third")

Chances = dict[str, list[float]]  # that each row passes, by evaluator


@dataclass(frozen=True)
class Scenario:
    rows: int
    trials: int
    graded: bool = False  # scores from 1 to 5
    errors: float = 0

    def chances(self, flaky: float = 0.5, steady: float = 0.98) -> Chances:
        return {name: [flaky if row < 0.15 * self.rows else steady for row in range(self.rows)] for name in EVALUATORS}


SCENARIOS = {
    "100-rows": Scenario(100, 400),
    "20-rows": Scenario(20, 200),
    "500-rows": Scenario(500, 40),
    "scores": Scenario(100, 100, graded=True),
    "errors": Scenario(100, 100, errors=0.02),
}


def dropped(chances: Chances, points: float) -> Chances:
    return chances | {"first": [chance - points / 100 for chance in chances["first"]]}


def with_a_broken_row(chances: Chances) -> Chances:
    return chances | {"first": [*chances["first"][:-1], 0]}


def rewritten(chances: Chances, dice: random.Random) -> Chances:
    """A neutral rewrite: a fifth of the rows take the chances of another row."""
    rows = [dice.choice(chances["first"]) if dice.random() < 0.2 else chance for chance in chances["first"]]
    return dict.fromkeys(EVALUATORS, rows)


@dataclass
class Project:
    scenario: Scenario
    dice: random.Random
    green: tuple[RunData, ...] = ()  # newest first
    red: tuple[RunData, ...] = ()  # the builds of the last commit
    accepted: tuple[Acceptance, ...] = ()
    rows_paid: int = 0
    last: Comparer | None = None

    def fork(self) -> "Project":
        return replace(self, rows_paid=0)

    def build(self, chances: Chances, *, rerun: bool = False) -> bool:
        """Whether it is red."""
        graders = dict.fromkeys(EVALUATORS, Grader(span=4 if self.scenario.graded else 1))
        side = RunData(ComparedRuns(run_ids=["run"]), graders, self._run(chances, 0), id_column="id")
        side = replace(side, earlier=self.red if rerun else ())
        is_red = False
        while self.green:
            judged = unless_fixed(side)
            self.last = Comparer.of(self.green, judged, (), Terms(look_at(judged), EVALUATORS, self.accepted))
            comparison = self.last.comparison()
            is_red = comparison.conclusion == "regressed"
            if not (ask := ask_for(comparison, judged, EVALUATORS)):
                break
            more = [attempt for run in range(ask.runs) for attempt in self._run(chances, side.runs + run)]
            again = {
                number: [*side.rechecks.get(number, ()), *(self._try(chances, number) for _ in range(tries))]
                for number, tries in ask.rows.items()
            }
            side = replace(
                side,
                about=ComparedRuns(run_ids=["run"] * (side.runs + ask.runs)),
                attempts=sorted(side.attempts + more, key=lambda attempt: attempt.number),
                confirming=side.confirming + ask.runs,
                rechecks={**side.rechecks, **again},
            )
        self.red = (replace(side, earlier=()), *side.earlier) if is_red else ()
        self.green = self.green if is_red else (side, *self.green[: POOLED_BUILDS - 1])
        return is_red

    def accept(self) -> "Project":
        """As from a preview, whose red build never joins the baseline."""
        assert self.last
        broken = self.last.comparison().broken
        rows = [AcceptedRow(**name_of(row.row, {}), evaluators=[row.evaluator]) for row in broken]
        level = level_of("first", None, self.last.candidate_scores("first"), self.last.rows.candidate.runs)
        return replace(self, accepted=(Acceptance(reason="Meant.", rows=rows, levels=[level]),))

    def _run(self, chances: Chances, run: int) -> list[Attempt]:
        numbers = range(1, self.scenario.rows + 1)
        return [
            Attempt(str(number), {}, number, self._try(chances, number, MOST_RETRIES), run=run) for number in numbers
        ]

    def _try(self, chances: Chances, number: int, retries: int = 0) -> dict[str, Score]:
        self.rows_paid += 1
        scores = {name: self._score(chances[name][number - 1]) for name in EVALUATORS}
        if retries and ERRORED in scores.values():
            again = self._try(chances, number, retries - 1)
            return {name: again[name] if score == ERRORED else score for name, score in scores.items()}
        return scores

    def _score(self, chance: float) -> Score:
        if self.scenario.errors and self.dice.random() < self.scenario.errors:
            return ERRORED
        passed = self.dice.random() < chance
        score = self.dice.choice((3, 4, 5) if passed else (1, 2)) if self.scenario.graded else int(passed)
        return Score("passed" if passed else "failed", score)


def trial(scenario: Scenario, seed: str) -> list[tuple[str, float]]:
    return list(_lives(scenario, random.Random(seed)))


def _lives(scenario: Scenario, dice: random.Random) -> Iterator[tuple[str, float]]:
    healthy, project = scenario.chances(), Project(scenario, dice)
    worse = dropped(healthy, 10)
    project.build(healthy)
    yield "A 10-point drop, with one earlier build", project.fork().build(worse)
    yield "False alarms, with one earlier build", project.build(healthy)
    yield "False alarms, with two", project.build(healthy)
    while len(project.green) < POOLED_BUILDS:
        yield "False alarms, with three to nine", project.build(healthy)
    for _ in range(2):
        project.rows_paid = 0
        yield "False alarms, with ten", project.build(healthy)
        yield "Runs paid for a healthy build", project.rows_paid / scenario.rows
    yield "False alarms, after a neutral rewrite", project.fork().build(rewritten(healthy, dice))
    yield "A 5-point drop", project.fork().build(dropped(healthy, 5))

    bad = project.fork()
    yield "A 10-point drop", (is_red := bad.build(worse))
    if is_red:
        yield "Red, once that is fixed with no commit", bad.fork().build(healthy, rerun=True)
        yield "Red, once that is accepted", bad.accept().build(worse)
        yield "Red, if it then falls 10 more", bad.accept().build(dropped(healthy, 20))
        yield "Once red, red through three reruns", all(bad.build(worse, rerun=True) for _ in range(3))

    sliding = project.fork()
    slide = [sliding.build(dropped(healthy, 2 * build)) for build in range(1, 11)]
    yield "A slide of 2 points a build, red at the tenth", slide[-1]
    yield "One row breaks, amid noise", project.fork().build(with_a_broken_row(healthy))
    exact, quiet = scenario.chances(flaky=0, steady=1), Project(scenario, dice)
    quiet.build(exact)
    yield "One row breaks, with no noise and one earlier build", quiet.build(with_a_broken_row(exact))


def measure(name: str, trials: int | None, seed: int) -> dict[str, str]:
    scenario, found = SCENARIOS[name], defaultdict(list)
    seeds = [f"{seed} {name} {number}" for number in range(trials or scenario.trials)]
    with ProcessPoolExecutor() as pool:
        for results in pool.map(partial(trial, scenario), seeds, chunksize=5):
            for what, value in results:
                found[what].append(value)
    figures = {what: format(fmean(values), ".2f" if "paid" in what else ".1%") for what, values in found.items()}
    return {"Projects": str(len(seeds)), **figures}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"of {', '.join(SCENARIOS)}; default: all")
    parser.add_argument("--trials", type=int)
    parser.add_argument("--seed", type=int, default=SEED)
    arguments = parser.parse_args()
    columns = {name: measure(name, arguments.trials, arguments.seed) for name in arguments.scenarios or SCENARIOS}
    print(f"| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for what in max(columns.values(), key=len):
        print(f"| {what} | {' | '.join(column.get(what, '') for column in columns.values())} |")
