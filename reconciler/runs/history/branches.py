"""Tells an eval's builds apart by their branch: main's, the candidate's own, and the others."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import chain, islice, takewhile

from azeval.reconciler.core.git import PULL_REQUEST
from azeval.reconciler.runs.comparison.sides import RunData
from azeval.reconciler.runs.gates.rules import loosened
from azeval.reconciler.runs.history import baselines
from azeval.reconciler.runs.history.baselines import Side
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.pins.run import Build, Found
from azeval.schemas.remote import Eval
from azeval.schemas.results import GateRules, Pins

MOST_RUNS_SEARCHED = 300
RECENT_RUNS = 100  # those that every run looks through
_REVISIONS_WITH_MAINS_GATES = 4


class BranchRank(IntEnum):
    """Which builds serve as a baseline, best first. Each kind counts only while there are none of those before it."""

    MAIN = 0  # in a pipeline
    BY_HAND = 1  # on main or, for a candidate that was also started by hand, on its branch
    SAME_BRANCH = 2  # Azure Pipelines does not say which branch is the default, so the one being built comes next
    OTHER_BRANCH = 3
    LAST_RESORT = 4  # of a pull request, or started by hand


def branch_rank(history: History, found: Found, candidate: Build) -> BranchRank:
    branch, in_pipeline = _branch(found.pins), bool(found.origin.job)
    if _is_on_main(history, found):
        return BranchRank.MAIN if in_pipeline else BranchRank.BY_HAND
    if not in_pipeline and not (candidate.first or history).origin.job and branch == _branch(candidate.pins):
        return BranchRank.BY_HAND
    if not in_pipeline or branch.startswith(PULL_REQUEST):
        return BranchRank.LAST_RESORT
    return BranchRank.SAME_BRANCH if branch == _branch(candidate.pins) else BranchRank.OTHER_BRANCH


def mains_rules(history: History, name: str, revision: Eval | None) -> GateRules | None:
    """Those of main's newest gated build, in a pipeline if any. Every run asks, so few revisions are read."""
    revisions = history.baseline_sources(name, revision).revisions[:_REVISIONS_WITH_MAINS_GATES]
    runs = islice(history.catalog.runs(revisions), RECENT_RUNS)
    by_hand = None
    for found in runs:
        if found.is_gated_build and not found.pins.selection and _is_on_main(history, found):
            if found.origin.job:
                return history.recorded_rules(found)
            by_hand = by_hand or found
    return history.recorded_rules(by_hand) if by_hand else None


def loosened_in_files(history: History) -> Iterator[tuple[str, str]]:
    """Each eval for which azeval.yaml asks less than it did in main's newest build, and how."""
    applied = {name: each for name, each in history.main_histories(None).items() if name in history.declared}
    history.catalog.open(one.remote for each in applied.values() for one in each.members[:_REVISIONS_WITH_MAINS_GATES])
    for name in applied:
        if before := mains_rules(history, name, None):
            in_file = before.model_copy(update={"flags": []})
            yield from ((name, text) for text in loosened(in_file, history.rules_for(name)))


def builds_since(history: History, candidate: Build, newest_green: RunData) -> Iterator[RunData]:
    """The builds between the baseline and the candidate, on main or on the candidate's own branch."""

    def is_later(found: Found) -> bool:
        return found.run.id not in newest_green.about.run_ids

    seen = set()
    branch = _branch(candidate.pins)
    in_preview = islice(
        baselines.own_runs(history, candidate), MOST_RUNS_SEARCHED if branch.startswith(PULL_REQUEST) else 0
    )
    of_pull_request = (found for found in in_preview if _branch(found.pins) == branch)
    for found in chain(of_pull_request, takewhile(is_later, baselines.earlier_runs(history, candidate))):
        is_near = _branch(found.pins) == branch or _is_on_main(history, found)
        if found.completed and found.is_gated_build and is_near and found.build_key not in seen:
            seen.add(found.build_key)
            yield from baselines.read_sides(history, [Side(baselines.results_of(history, found))])


def _branch(pins: Pins) -> str:
    return pins.labels.get("branch") or pins.branch or ""


def _is_on_main(history: History, found: Found) -> bool:
    """A run that names no branch, as those of earlier releases, is taken to be."""
    return _branch(found.pins) in ("", *history.repository.main_branches)
