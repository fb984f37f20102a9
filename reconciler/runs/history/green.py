"""Chooses a gate's baseline: the last ten green builds.

There is no state file, and a run's metadata is written before its verdict is known. So each build records which of the
builds before it were green and which were red, and the next one only judges those that no build has recorded.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

from azeval.reconciler.runs.comparison.evidence import BACKGROUND_ERRORS
from azeval.reconciler.runs.gates.candidate import Baseline, Candidate
from azeval.reconciler.runs.gates.parse import InvalidGate, baseline_kind, parse_gate
from azeval.reconciler.runs.gates.rules import Gating, gating_for
from azeval.reconciler.runs.gates.verdict import Judge, gap_in
from azeval.reconciler.runs.history import baselines
from azeval.reconciler.runs.history.baselines import NoSuchRun, Side, Wait, ending
from azeval.reconciler.runs.history.branches import (
    MOST_RUNS_SEARCHED,
    RECENT_RUNS,
    BranchRank,
    branch_rank,
    builds_since,
)
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.evidence import candidate_of
from azeval.reconciler.runs.pins.changes import changes_between
from azeval.reconciler.runs.pins.run import Build, Found
from azeval.schemas.results import GateRules, GateVerdict, Pins, verdict_of

POOLED_BUILDS = 10
_REPLAYED = 30  # builds that recorded no verdicts, as those of azd and of earlier releases
_RERUNS = 5


class Rank(NamedTuple):
    """How far an earlier run is from what the candidate should be compared with. The least is the best."""

    other_dataset: bool
    branch: BranchRank
    other_agent: bool


def with_baseline(history: History, gating: Gating, candidate: Build) -> Gating:
    """Settles which builds the gates compare with, unless that is recorded. Raises if a label names none."""
    rules = gating.rules
    if not gating.needs_baseline or rules.green_ids is not None:
        return gating
    gating = gating.with_rules(rerun_ids=_reruns(history, candidate) if gating.regression_gates else [])
    if baseline_kind(rules.baseline or "") in ("id", "file"):
        return gating
    green, red = _Search(history, gating, candidate).choose()
    return gating.with_rules(green_ids=list(map(ending, green)), red_ids=list(map(ending, red[:POOLED_BUILDS])))


def baseline_of(
    history: History, gating: Gating, candidate: Build, wait: Wait | None = None
) -> tuple[Gating, Baseline | None]:
    """Settles the baseline and reads it. With `wait`, regrades that have been started are waited for."""
    if not gating.rules.baseline:
        return gating, None
    try:
        gating = with_baseline(history, gating, candidate)
    except NoSuchRun as error:
        return gating, Baseline(missing=error.why)
    baseline = baselines.read_baseline(history, gating, candidate, wait)
    if not gating.rules.green_ids or not baseline.builds:
        return gating, baseline
    return gating, replace(baseline, red_since=partial(builds_since, history, candidate, baseline.builds[0]))


def verdict_at_start(history: History, found: Found) -> GateVerdict:
    """By the gates that its build was started with, and the evidence that there is now."""
    rules, build = history.recorded_rules(found), history.build_of(found)
    if not (rules and rules.has_gates):
        return "none"
    try:
        gating = gating_for(build.pins, rules)
    except InvalidGate:
        return "unjudged"
    read_for_verdicts(history, [found])
    gating, baseline = baseline_of(history, gating, build) if gating.needs_baseline else (gating, None)
    candidate = candidate_of(history, found, build, gating)
    return verdict_of(_judge_earlier(history, candidate, gating, baseline).outcomes)


def _judge_earlier(history: History, candidate: Candidate, gating: Gating, baseline: Baseline | None) -> Judge:
    """Its rows are collected as a baseline's are, since it may be in the next build's."""
    if baseline and baseline.builds:
        (side,) = baselines.read_sides(history, [Side(candidate.runs, gating.rules.baseline or "")])
        candidate = replace(candidate, collected=side)
    return Judge(candidate, gating, baseline)


def read_for_verdicts(history: History, builds: Iterable[Found]) -> None:
    """Reads the builds together with the baselines that they recorded, all side by side."""
    sides = []
    for found in builds:
        rules = history.recorded_rules(found)
        if found.completed and rules and rules.baseline and rules.green_ids:
            compared = baselines.recorded_runs(history, rules.green_ids, history.build_of(found))
            sides += [Side(baselines.results_of(history, each), rules.baseline) for each in (found, *compared)]
    baselines.read_sides(history, sides)


class _Search:
    def __init__(self, history: History, gating: Gating, candidate: Build) -> None:
        self._history, self._gating, self._candidate = history, gating, candidate
        self._name = gating.rules.baseline or "previous"
        self._red: list[Found] = []

    def choose(self) -> tuple[list[Found], list[Found]]:
        """The baseline, and the builds that were found to be red on the way, each newest first.

        With no green build, runs serve if they were graded and did not regress. There is none only for a first build.
        """
        everything = self._earlier(baselines.earlier_runs(self._history, self._candidate))
        runs = [found for found in everything if baselines.matches(self._name, found)]
        if not runs and "=" not in self._name:  # a preview of an eval that main has never run
            everything = runs = self._earlier(baselines.own_runs(self._history, self._candidate))
        by_rank = [list(alike) for _, alike in groupby(sorted(runs, key=self._rank), self._rank)]
        for alike in by_rank:
            if green := self._green(alike, runs):
                return green, self._red[::-1]
        for alike in by_rank:
            if usable := self._usable(alike):
                return usable, self._red[::-1]
        if any(_green_ids(found) for found in runs):
            raise NoSuchRun("the eval's green builds have been deleted, and a red one cannot be the baseline")
        if not runs and self._usable(everything):
            raise baselines.no_match(self._name)
        return [], self._red[::-1]

    def _earlier(self, runs: Iterable[Found]) -> list[Found]:
        """The first run of each whole build, newest first, back to where an earlier search has already looked."""
        found_runs: dict[str, Found] = {}
        seen: set[str] = set()
        named: set[str] | None = None  # the green builds that those on the way recorded
        is_same_search, builds = False, 0
        for number, found in enumerate(runs):
            seen.add(ending(found))
            if self._fits(found):
                found_runs[found.build_key] = found
                rank = self._rank(found)
                if not rank.other_dataset and baselines.matches(self._name, found):
                    builds += found.is_gated_build
                    if not is_same_search and (ids := _green_ids(found, self._name)) is not None:
                        named = {*(named or ()), *ids}
                        is_same_search = not rank.other_agent
            if named is None:
                is_far_enough = builds >= _REPLAYED or (number >= MOST_RUNS_SEARCHED and bool(found_runs))
            else:
                is_far_enough = named <= seen and (is_same_search or builds >= _REPLAYED)
            if is_far_enough:
                break
        return list(found_runs.values())

    def _fits(self, found: Found) -> bool:
        if found.run.id in self._candidate.run_ids or found.pins.side_by_side:
            return False
        return found.completed and found.stands_alone and baselines.covers_rows_of(found.pins, self._candidate.pins)

    def _rank(self, found: Found) -> Rank:
        history, pins = self._history, self._candidate.pins
        same_rows = baselines.same_dataset(found.pins, pins) or history.has_former_dataset(found.pins)
        branch = BranchRank.MAIN if "=" in self._name else branch_rank(history, found, self._candidate)
        return Rank(not same_rows, branch, _agent(found.pins) != _agent(pins))

    def _green(self, alike: Sequence[Found], runs: Sequence[Found]) -> list[Found]:
        """Its builds that were green, and then whatever they were compared with."""
        known: dict[str, bool] = {}
        for found in reversed(alike):
            if (ids := _green_ids(found, self._name)) is not None and found.pins.rules:
                known |= dict.fromkeys(found.pins.rules.red_ids, False) | dict.fromkeys(ids, True)
        recent = [found for found in alike if found.is_gated_build][:_REPLAYED]
        unjudged = set(map(ending, recent)) - known.keys()
        self._read_for_replays(found for found in alike if ending(found) in unjudged)
        pool: list[Found] = []
        for found in reversed(runs):
            is_green = self._is_green(found, pool) if ending(found) in unjudged else known.get(ending(found))
            if is_green:
                pool = [found, *pool[: POOLED_BUILDS - 1]]
        return pool

    def _is_green(self, found: Found, pool: Sequence[Found]) -> bool:
        """By its own gates. If those were weaker than the default gate, it must also pass that."""
        rules = self._history.recorded_rules(found)
        if rules is None:
            return False
        if rules.green_ids is not None and rules.baseline == self._name and "regression" in rules.gate_texts:
            verdict = verdict_at_start(self._history, found)
        else:
            limits = [text for text in rules.gate_texts if not parse_gate(text).needs_baseline]
            verdict = self._replay(found, pool, rules.advisory, limits)
            if verdict == "passed" and rules.green_ids is not None:
                verdict = verdict_at_start(self._history, found)
        if verdict == "breached":
            self._red.append(found)
        return verdict == "passed"

    def _usable(self, alike: Sequence[Found]) -> list[Found]:
        self._read_for_replays(alike[:_REPLAYED])
        pool: list[Found] = []
        for found in reversed(alike[:_REPLAYED]):
            advisory = self._gating.rules.advisory
            if not _green_ids(found) and self._was_graded(found) and self._replay(found, pool, advisory) == "passed":
                pool = [found, *pool[: POOLED_BUILDS - 1]]
        return pool

    def _read_for_replays(self, runs: Iterable[Found]) -> None:
        """Side by side, since they are then judged one after another."""
        builds = (baselines.results_of(self._history, found) for found in runs if not _green_ids(found))
        baselines.read_sides(self._history, [Side(build, self._name) for build in builds])

    def _was_graded(self, found: Found) -> bool:
        summary = self._history.kept_results(found, quiet=True).report(self._gating.advisory).summary
        counts = [item.counts for item in summary.evaluators if not item.advisory]
        allowed = BACKGROUND_ERRORS if _green_ids(found) == [] else 0.5  # a first build with more was red for them
        return not gap_in(summary) and all(each.errored <= allowed * each.total for each in counts)

    def _replay(
        self, found: Found, pool: Sequence[Found], advisory: Sequence[str], limits: Sequence[str] = ()
    ) -> GateVerdict:
        """What the default gate would have made of a run, had it been unable to ask for more."""
        rules = GateRules(
            fail_on=[*limits, "regression" if pool else "error-rate=0.5"],
            advisory=list(advisory),
            baseline=self._name if pool else None,
            green_ids=list(map(ending, pool)),
            accepted=self._gating.rules.accepted,
        )
        key, replays = (found.run.id, repr(rules), *self._gating.advisory), self._history.replays
        if key not in replays:  # a list of builds that recorded no baseline replays the same ones for each
            replays[key] = self._verdict_under(rules, found, pool)
        return replays[key]

    def _verdict_under(self, rules: GateRules, found: Found, pool: Sequence[Found]) -> GateVerdict:
        history, build = self._history, self._history.build_of(found)
        try:
            gating = gating_for(build.pins, rules)
        except InvalidGate:
            return "unjudged"
        builds = [baselines.results_of(history, each) for each in pool]
        baseline = baselines.read_builds(history, builds, gating, build) if pool else None
        candidate = replace(candidate_of(history, found, build, gating), can_run_again=False)
        replayed = _judge_earlier(history, candidate, gating, baseline)
        verdict = verdict_of(replayed.outcomes)
        # Its rows or evaluators were new, and nobody could accept that then. It must still have been graded.
        comparison = replayed.whole_comparison
        is_new = comparison and any(item.gap and item.gap.waivable for item in comparison.binding)
        was_unrecorded = _green_ids(found) is None
        has_breach = any(outcome.status == "breached" for outcome in replayed.outcomes)
        return "passed" if is_new and was_unrecorded and not has_breach and self._was_graded(found) else verdict


def _green_ids(found: Found, baseline: str | None = None) -> list[str] | None:
    """What it recorded, if it looked for this baseline."""
    rules = found.pins.rules
    return rules.green_ids if rules and baseline in (None, rules.baseline) else None


def _agent(pins: Pins) -> tuple[str | None, bool]:
    """Who answered, without its version, so that a return to an old version is compared with the newer ones."""
    return pins.agent or pins.model, bool(pins.agent_address)


def _reruns(history: History, candidate: Build) -> list[str]:
    """The builds of this same candidate since its last green one. The oldest is kept, since it has the proofs."""
    pins = candidate.pins
    if candidate.revision is None or all(pins.is_exact(pin.name) for pin in pins.evaluators):
        return []
    first = candidate.first
    recent = islice(history.catalog.runs_of(candidate.revision), RECENT_RUNS)
    for found in recent:
        is_earlier = first is None or (found.started < first.started and found.run.id not in candidate.run_ids)
        if is_earlier and found.completed and found.is_gated_build and _is_same_candidate(found.pins, pins):
            found = history.catalog.with_repeats(found)[0]
            rules = found.pins.rules
            if not (rules and rules.green_ids and found.completed) or verdict_at_start(history, found) == "passed":
                return []
            ids = [ending(found), *rules.rerun_ids]
            return ids if len(ids) <= _RERUNS else [*ids[: _RERUNS - 1], ids[-1]]
    return []


def _is_same_candidate(one: Pins, other: Pins) -> bool:
    def identity(pins: Pins) -> tuple[object, ...]:
        return pins.commit, pins.edits, pins.answered_by, pins.dataset_fingerprint, pins.rows, pins.selection

    return one.has_rows and identity(one) == identity(other) and not changes_between(one, other)
