"""Finds the rows that used to pass and now fail every time. A test of rates cannot see one row."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise, takewhile
from math import comb

from azeval.reconciler.runs.comparison.evidence import Evidence, RowScores
from azeval.reconciler.runs.comparison.sides import ERRORED, RunData
from azeval.schemas.comparison import FailingRow, Status

TRIES = 10  # failures in a row that prove a row broken
_STEADY_SHARE, _STEADY_ATTEMPTS = 0.9, 5
_FALSE_PROOFS = 0.01  # how many flaky rows may be expected to look broken, for each evaluator


def most_rows_proved(rows: int) -> int:
    """When more rows than this fail twice, the verdict is certain, and the rest are not asked again."""
    return max(10, rows // 10)


class RowCheck:
    """One evaluator's rows. `is_exact` is for stored answers that code grades, where a second try would be the same."""

    def __init__(self, evidence: Evidence, candidate: RunData, own_runs: int, *, is_exact: bool) -> None:
        self._name, self._candidate, self._own_runs = evidence.name, candidate, own_runs
        changing = [_History(row, self._tries(row)) for row in evidence.rows if not _always_passed(row)]
        flaky = sum(row.is_flaky for row in changing)
        self.is_noisy = bool(flaky or evidence.fixed)
        self.broken: list[FailingRow] = []
        self.unproved: list[FailingRow] = []
        failed_twice, proved = 0, proved_in(candidate.earlier, evidence.name)
        for row in changing:
            if not row.was_steady(flaky) or (row.scores.row.edited and "skipped" in row.tries):
                continue  # an edit may have made the evaluator not apply
            failed_twice += len(row.tries) > 1 and "passed" not in row.tries[:2]
            failures = len(row.tries) - row.tries.count("passed")
            if failures and (before := proved.get(row.number)):
                self.broken.append(self._described(row, before))
            elif "passed" not in row.tries:
                is_certain = is_exact and "errored" not in row.tries
                is_certain |= len(row.tries) > 1 and failed_twice > most_rows_proved(len(evidence.rows))
                more = 0 if is_certain else _more_tries(row.tries)
                (self.unproved if more else self.broken).append(self._described(row, more=more))

    def _tries(self, scores: RowScores) -> list[Status]:
        """This build's: its whole runs, and then the tries of this row alone."""
        attempts = zip(scores.row.candidate, scores.results.candidate, strict=True)
        own = [score.status for attempt, score in attempts if attempt.run < self._own_runs]
        again = self._candidate.rechecks.get(scores.row.candidate[0].number, ())
        return own + [each.get(self._name, ERRORED).status for each in again]

    def _described(self, row: "_History", earlier_failures: int = 0, more: int = 0) -> FailingRow:
        return FailingRow(
            row=row.scores.row.label,
            number=row.number,
            input=self._candidate.text_of(row.scores.row.candidate[0]).input,
            evaluator=self._name,
            builds_passed=sum(map(all, row.builds)),
            builds=len(row.builds),
            failures=earlier_failures + len(row.tries) - row.tries.count("passed"),
            tries=earlier_failures + len(row.tries),
            more_tries=more,
            only_errors=set(row.tries) == {"errored"},
        )


class _History:
    """Whether one row passed, in each attempt of the baseline's builds, newest first, and in the candidate's tries."""

    def __init__(self, scores: RowScores, tries: list[Status]) -> None:
        self.scores, self.tries, self.number = scores, tries, scores.row.candidate[0].number
        attempts = zip(scores.baseline_attempts, scores.results.baseline, strict=True)
        by_build = groupby(attempts, key=lambda pair: pair[0].build)
        self.builds = [[score.status == "passed" for _, score in pairs] for _, pairs in by_build]

    @property
    def is_flaky(self) -> bool:
        """Whether it has gone both ways. One that fails now may have been broken and fixed once before."""
        now = [[status == "passed" for status in self.tries]] if "passed" in self.tries else []
        builds = now + self.builds
        if any(len(set(build)) > 1 for build in builds):
            return True
        return sum(newer[0] != older[0] for newer, older in pairwise(builds)) > (1 if now else 2)

    def was_steady(self, flaky_rows: int) -> bool:
        """Whether ten failures would prove a change. The more flaky rows there are, the more passes that takes."""
        attempts = [passed for build in self.builds for passed in build]
        if len(attempts) >= _STEADY_ATTEMPTS and sum(attempts) >= _STEADY_SHARE * len(attempts):
            return True
        streak = sum(map(len, takewhile(all, self.builds)))
        # The chance that a flaky row passes so often and then fails every try, if all its rates are equally likely.
        by_chance = 1 / ((streak + TRIES + 1) * comb(streak + TRIES, TRIES))
        if streak < len(attempts):
            by_chance *= 10  # a row that has failed before is itself likely to be flaky
        return streak > 0 and flaky_rows * by_chance <= _FALSE_PROOFS


def proved_in(builds: Iterable[RunData], evaluator: str) -> dict[int, int]:
    """The numbers of the rows that one of these builds tried in full and never passed, with their tries."""
    proved = {}
    for build in builds:
        tries = {number: [each.get(evaluator, ERRORED) for each in again] for number, again in build.rechecks.items()}
        for attempt in build.attempts:
            if attempt.number in tries:
                tries[attempt.number].append(attempt.result(evaluator))
        for number, scores in tries.items():
            statuses = Counter(score.status for score in scores)
            if len(scores) >= TRIES and not statuses["passed"] and 2 * statuses["errored"] <= len(scores):
                proved[number] = len(scores)
    return proved


def _always_passed(row: RowScores) -> bool:
    return all(score.status == "passed" for score in row.results.baseline + row.results.candidate)


def _more_tries(tries: Sequence[Status]) -> int:
    """Most failures are noise, which one more try shows. An outage while a row is asked again proves nothing."""
    counted = len(tries) if tries[0] == "errored" else min(len(tries), 2 * (len(tries) - tries.count("errored")))
    return 1 if len(tries) == 1 else max(TRIES - max(counted, 2), 0)
