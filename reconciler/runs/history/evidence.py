"""Gathers all that a build is judged on: its runs, their further tries, and its baseline."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from azeval.reconciler.core.lenient_json import as_count
from azeval.reconciler.runs.comparison.sides import RunData, Score
from azeval.reconciler.runs.gates.candidate import Candidate
from azeval.reconciler.runs.gates.rules import Gating
from azeval.reconciler.runs.history import baselines
from azeval.reconciler.runs.history.baselines import Side
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.pins.run import Build, Found, times_of
from azeval.reconciler.runs.results.project import original_row


def candidate_of(
    history: History, found: Found, build: Build, gating: Gating, *, keep: bool = True, patient: bool = False
) -> Candidate:
    """`keep` is for a caller that reads the rows again."""
    completed = [each for each in build.runs if each.completed]
    read = history.kept_results if keep else history.results
    rechecks = history.rechecks_of(build.runs[0]) if gating.needs_baseline else []
    earlier = baselines.recorded_runs(history, gating.rules.rerun_ids, replace(build, runs=()))
    return Candidate(
        [read(each, patient=patient) for each in completed],
        shown=[each.run.id for each in completed].index(found.run.id),
        expected=times_of(build.runs[0].pins),
        rechecks=_tries_in(history, rechecks),
        failed_rechecks=sum(each.run.state == "failed" for each in rechecks),
        earlier=[_with_tries(history, each) for each in earlier],
    )


def _with_tries(history: History, found: Found) -> RunData:
    (side,) = baselines.read_sides(history, [Side(baselines.results_of(history, found))])
    return replace(side, rechecks=_tries_in(history, history.rechecks_of(found)))


def _tries_in(history: History, rechecks: Iterable[Found]) -> dict[int, list[dict[str, Score]]]:
    tries = defaultdict(list)
    for found in rechecks:
        for row in history.kept_results(found, quiet=True).rows() if found.completed else ():
            if (index := as_count(original_row(row))) is not None:
                tries[index + 1].append({name: Score(each.outcome) for name, each in row.verdicts.items()})
    return dict(tries)
