"""How much evidence a regression gate needs: which look it takes at a candidate, and what it asks for next."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from math import ceil
from typing import NamedTuple

from azeval.reconciler.runs.comparison.compare import SUSPICIOUS, Comparer, Terms
from azeval.reconciler.runs.comparison.evidence import BACKGROUND_ERRORS
from azeval.reconciler.runs.comparison.row_check import proved_in
from azeval.reconciler.runs.comparison.sides import RunData, joined
from azeval.schemas.comparison import Comparison, Look

_CONFIRMING_RUNS = 2
_PLAINLY_BETTER = 0.002  # the chance that a rerun of the same agent is taken for a fix
_PASSES_THAT_FIX = 3


class Ask(NamedTuple):
    """What has to be run before the verdict is final."""

    runs: int = 0  # of every row
    rows: Mapping[int, int] = {}  # more tries, by the row's number

    def __bool__(self) -> bool:
        return bool(self.runs or self.rows)


def confirming_runs(repeats: int) -> int:
    return max(_CONFIRMING_RUNS, repeats)


def look_at(candidate: RunData) -> Look:
    if not _runs_missing(candidate):
        return "second"
    return "interim" if candidate.confirming else "first"


def unless_fixed(candidate: RunData) -> RunData:
    """A rerun of a red build is judged together with it, unless its answers have plainly got better.

    An agent can change with no commit, and a fix must be able to turn the build green. So must the end of an outage.
    """
    if candidate.earlier and not _had_outage(candidate):
        candidate = replace(candidate, earlier=[build for build in candidate.earlier if not _had_outage(build)])
    if candidate.earlier and (_passes_broken_rows(candidate) or _scores_better(candidate)):
        return replace(candidate, earlier=())
    return candidate


def ask_for(comparison: Comparison, candidate: RunData, evaluators: Collection[str]) -> Ask:
    """More whole runs while the rates are in doubt, and then more tries of the rows that have failed so far.

    Rows are tried even when the rates have already failed, since the proof and `run accept` need them.
    """
    gated = [item for item in comparison.evaluators if item.name in evaluators]
    if comparison.look in SUSPICIOUS and not any(item.conclusion == "regressed" for item in gated):
        missing = _runs_missing(candidate)
        if candidate.earlier:
            return Ask(runs=missing)
        if any(item.suspicious for item in gated):  # half of them clear most suspicions
            return Ask(runs=missing if candidate.confirming else ceil(missing / 2))
    return tries_for(comparison, evaluators)


def tries_for(comparison: Comparison, evaluators: Collection[str]) -> Ask:
    rows: dict[int, int] = {}
    for row in comparison.unproved:
        if row.evaluator in evaluators:
            rows[row.number] = max(row.more_tries, rows.get(row.number, 0))
    return Ask(rows=rows)


def together(asks: Iterable[Ask]) -> Ask:
    """For several gates. Whole runs come first, since they also try each row again."""
    runs, rows = 0, Counter[int]()
    for ask in asks:
        runs, rows = max(runs, ask.runs), rows | Counter(ask.rows)
    return Ask(runs=runs) if runs else Ask(rows=dict(rows))


def _runs_missing(candidate: RunData) -> int:
    return max(confirming_runs(candidate.runs - candidate.confirming) - candidate.confirming, 0)


def _had_outage(build: RunData) -> bool:
    errors = Counter(name for each in build.attempts for name in build.graders if each.result(name).status == "errored")
    return any(errored > BACKGROUND_ERRORS * len(build.attempts) for errored in errors.values())


def _passes_broken_rows(candidate: RunData) -> bool:
    """Whether some evaluator now passes every row that it was proved to fail."""
    for name in candidate.graders:
        proved = proved_in(candidate.earlier, name)
        tries = [each.result(name).status for each in candidate.attempts if each.number in proved]
        if len(tries) >= _PASSES_THAT_FIX and set(tries) == {"passed"}:
            return True
    return False


def _scores_better(candidate: RunData) -> bool:
    since = Comparer.of([joined(candidate.earlier)], replace(candidate, earlier=()), (), Terms("second"))
    return any(item.p_value("better")[0] <= _PLAINLY_BETTER for item in since.evidence.values() if item.rows)
