"""Finds and reads the runs that a baseline's name stands for: an id, `latest`, `previous`, a label or a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from azeval.reconciler.core.previews import is_same_object
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.runs.comparison.collect import Collector, Regrade
from azeval.reconciler.runs.comparison.comparability import needs_regrade
from azeval.reconciler.runs.comparison.sides import RunData
from azeval.reconciler.runs.gates.parse import baseline_kind
from azeval.reconciler.runs.gates.rules import Gating
from azeval.reconciler.runs.gates.verdict import Baseline
from azeval.reconciler.runs.history.catalog import existing_at
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.regrades import RegradeRequest, covers, find_regrade, regraded_verdicts
from azeval.reconciler.runs.pins.metadata import read_pins
from azeval.reconciler.runs.pins.run import Build, Found, group_of
from azeval.reconciler.runs.results.exports import FileResults
from azeval.reconciler.runs.results.rows import Results
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval, Run
from azeval.schemas.results import GateRules, Pins

ID_ENDING = 10  # characters, so that a run has room to record all of a pooled baseline

Wait = Callable[[Sequence[Found]], Sequence[Found]]


class NoSuchRun(AzevalError):
    """The one failure that --allow-missing-baseline excuses. An outage or a damaged file is not one."""

    def __init__(self, why: str) -> None:
        super().__init__(f"{why[0].upper()}{why[1:]}.", f"See `{command('run', 'list')}`.", code="no_baseline")
        self.why = why


def choose_baseline(
    history: History, rules: GateRules, candidate: Build, *, patient: bool = False
) -> list[Sequence[Results]]:
    """Newest first. Only pins are read, and no rows."""
    name = rules.baseline or "previous"
    match baseline_kind(name):
        case "file":
            return [[_baseline_file(history, name, candidate)]]
        case "id":
            chosen = [run_with_id(history, name)]
        case _ if rules.baseline_ids is not None:
            chosen = _recorded(history, name, rules.baseline_ids, candidate)
        case _:
            chosen = _search(history, name, rules.baseline_runs, candidate)
    return [
        [
            history.results(member, keep=True, patient=patient)
            for member in history.catalog.with_repeats(found)
            if member.completed
        ]
        for found in chosen
    ]


def run_with_id(history: History, run_id: str) -> Found:
    try:
        found = history.whole_run(history.find(run_id))
    except AzevalError as error:
        if error.code != "not_found":
            raise
        raise NoSuchRun(f"the project has no run `{run_id}`") from error
    check_completed(found.run)
    return found


def check_completed(run: Run) -> None:
    if run.state != "completed":
        raise NoSuchRun(f"the run `{run.id}` did not complete: its status is {run.state.replace('_', ' ')}")


def read_file(name: str, id_column: str | None) -> FileResults:
    if not Path(name).exists():
        raise NoSuchRun(f"there is no file `{name}`")
    results = FileResults(Path(name), id_column)
    check_completed(results.run)
    return results


def _baseline_file(history: History, name: str, candidate: Build) -> FileResults:
    results = read_file(name, history.settings.id_column)
    if results.has_pins:
        return results
    if candidate.revision and (remote := history.catalog.eval_with_id(results.pins.eval_id)):
        read_evaluators(history, results, remote)
    else:
        results.assume_evaluators(candidate.pins)
    return results


def read_evaluators(history: History, results: FileResults, remote: Eval) -> None:
    """For azd's file, from the eval that it ran on."""
    results.complete_pins(history.evaluators.scaled(read_pins(results.run, remote), remote))


def matches(name: str, found: Found) -> bool:
    """Whether `latest`, `previous` or a label can mean this run."""
    key, _, value = (part.strip() for part in name.partition("="))
    return found.completed and found.stands_alone and (not value or found.pins.labels.get(key) == value)


def no_match(name: str, when: str = "") -> NoSuchRun:
    which = f"with the label `{name}`" if "=" in name else "before this one" if name == "previous" else "yet"
    return NoSuchRun(f"the eval has no completed run {which}{when}")


def _runs_of_eval(history: History, candidate: Build, *, later_too: bool) -> Iterator[Found]:
    sources = history.baseline_sources(candidate.name, candidate.revision)
    revisions = (
        existing_at(sources.revisions, candidate.first) if candidate.first and not later_too else sources.revisions
    )
    return filter(sources.includes, history.catalog.runs(revisions, filter(None, [candidate.revision])))


def _runs_of_any_eval(history: History, candidate: Build) -> Iterator[Found]:
    for each in history.main_histories(candidate.revision).values():
        yield from history.catalog.runs([member.remote for member in each.members])


def _recorded(history: History, name: str, endings: Sequence[str], candidate: Build) -> list[Found]:
    """The same runs as at the start, whatever has finished since."""
    if not endings:
        raise no_match(name, "" if name == "previous" else " that started before this one")
    by_ending: dict[str, Found] = {}
    # Other files than those that started the run may not show what its eval was renamed from.
    for found in chain(_runs_of_eval(history, candidate, later_too=False), _runs_of_any_eval(history, candidate)):
        if found.run.id[-ID_ENDING:] in endings:
            by_ending[found.run.id[-ID_ENDING:]] = found
            if len(by_ending) == len(endings):
                break
    if endings[0] not in by_ending:
        raise NoSuchRun(f"the run that `{name}` named at the start has been deleted")
    return [by_ending[ending] for ending in endings if ending in by_ending]


def _search(history: History, name: str, most: int, candidate: Build) -> list[Found]:
    """The newest completed runs that fit, among those before the candidate.

    A label may name a later run when no earlier one has it. A run on another dataset is the last resort.
    """

    def fitting(runs: Iterable[Found]) -> Iterator[Found]:
        groups = set()
        for found in runs:
            group = group_of(found.pins) or found.run.id
            is_other = found.run.id not in candidate.run_ids and group not in groups
            if is_other and matches(name, found) and stands_for(found.pins, candidate.pins):
                groups.add(group)
                yield found

    def searches() -> Iterator[Iterator[Found]]:
        yield fitting(
            _runs_of_eval(history, candidate, later_too=True) if name == "latest" else earlier_runs(history, candidate)
        )
        if "=" in name and candidate.run_ids:
            yield fitting(_runs_of_eval(history, candidate, later_too=True))

    chosen: list[Found] = []
    for runs in searches():
        if chosen := list(islice((found for found in runs if _same_dataset(found.pins, candidate.pins)), most)):
            break
    if not (chosen := chosen or list(islice(chain.from_iterable(searches()), 1))):
        raise no_match(name)
    if len(chosen) < most:  # a dataset that was renamed must not empty the pool
        older = (found for found in fitting(earlier_runs(history, candidate)) if found.started < chosen[-1].started)
        chosen += list(islice((found for found in older if history.has_former_dataset(found.pins)), most - len(chosen)))
    return chosen


def earlier_runs(history: History, candidate: Build) -> Iterator[Found]:
    first = candidate.first
    if first is None and candidate.run_ids:  # a file, whose run may still be in the project
        first = next(
            (run for run in _runs_of_eval(history, candidate, later_too=True) if run.run.id in candidate.run_ids), None
        )
    passed = first is None or first.eval not in history.baseline_sources(candidate.name, candidate.revision).revisions
    for found in _runs_of_eval(history, candidate, later_too=False):
        if first is None or found.started < first.started or (passed and found.started == first.started):
            yield found
        passed = passed or (first is not None and found.run.id == first.run.id)


def _same_dataset(one: Pins, other: Pins) -> bool:
    return is_same_object(one.dataset or "", other.dataset or "")


def stands_for(baseline: Pins, candidate: Pins) -> bool:
    """Part of a dataset only stands for the same part. It would leave the other rows unchecked."""
    if not baseline.sampled_from:
        return True
    return bool(candidate.sampled_from) and baseline.selection == candidate.selection


def regrade_requests(build: Sequence[Results], gating: Gating, candidate: Build) -> list[RegradeRequest]:
    """For the evaluators that a gate compares, and that this build has no results for."""
    compared = gating.compared_labels(candidate.pins)
    labels = [label for label in needs_regrade(build[0].pins, candidate.pins) if label in compared]
    if not labels or candidate.revision is None:
        return []
    requests = [RegradeRequest(results, candidate.revision, candidate.pins, labels) for results in build]
    return [] if any(request.obstacle for request in requests) else requests


def read_baseline(history: History, gating: Gating, candidate: Build, wait: Wait | None = None) -> Baseline:
    """With the regrades that exist. It starts none, and waits for unfinished ones only with `wait`."""
    try:
        builds = choose_baseline(history, gating.rules, candidate, patient=wait is not None)
    except NoSuchRun as error:
        return Baseline(missing=error.why)
    return read_builds(history, builds, gating, candidate, wait)


def itself(name: str) -> Baseline:
    return Baseline(missing=f"`{name}` is this very run, or one of its repeats")


def read_builds(
    history: History, builds: Sequence[Sequence[Results]], gating: Gating, candidate: Build, wait: Wait | None = None
) -> Baseline:
    name = gating.rules.baseline or ""
    if gating.baseline_gates and any(results.run.id in candidate.run_ids for results in builds[0]):
        return itself(name)
    sides, lacking, unfinished = [], [], False
    for build in builds:
        regrades, labels = _regrades_of(history, build, gating, candidate, wait)
        done = [found for found in regrades if found and found.completed]
        if len(done) < len(regrades):
            lacking.append(build[0].run.id)
            unfinished |= any(found and not found.run.finished for found in regrades)
            done = []
        regrade = Regrade([each.run.id for each in done], candidate.pins, labels)
        sides.append(read_side(build, name, [history.results(each) for each in done], regrade))
    fix = None
    if unfinished:
        fix = "The baseline is still being regraded. Wait for it with --wait."
    elif builds[0][0].run.id in lacking and gating.rules.regrade and gating.compared_labels(candidate.pins):
        runs = [name] if baseline_kind(name) == "file" else lacking
        like = ("--like", min(candidate.run_ids)) if candidate.run_ids else ()
        fix = f"Regrade the baseline's answers with `{command('run', 'regrade', *runs, *like)}`."
    return Baseline(sides, regrade_fix=fix)


def _regrades_of(
    history: History, build: Sequence[Results], gating: Gating, candidate: Build, wait: Wait | None
) -> tuple[list[Found | None], list[str]]:
    """For each run of the build, and the labels that all of them cover. Empty where none is needed or possible."""
    changed = list(needs_regrade(build[0].pins, candidate.pins))
    if not changed or candidate.revision is None:
        return [], []
    needed = [label for label in changed if label in gating.compared_labels(candidate.pins)]
    requests = [RegradeRequest(results, candidate.revision, candidate.pins, needed) for results in build]
    if any(request.obstacle for request in requests):
        return [], []
    regrades = [find_regrade(history.catalog, request) for request in requests]
    if not needed and not all(found and found.completed for found in regrades):
        return [], []
    if wait and (going := [found for found in regrades if found and not found.run.finished]):
        latest = {found.run.id: found for found in wait(going)}
        regrades = [found and latest.get(found.run.id, found) for found in regrades]
    return regrades, [
        label for label in changed if all(found and covers(found, candidate.pins, label) for found in regrades)
    ]


def read_side(
    build: Sequence[Results], chosen_by: str, regrades: Sequence[Results] = (), regrade: Regrade | None = None
) -> RunData:
    """One build's rows, as a comparison takes them. `regrades` has one entry for each run, or none."""
    collector, reports = Collector(build[0].pins), []
    for index, results in enumerate(build):
        verdicts = regraded_verdicts(regrades[index]) if regrades else {}
        reports.append(results.report(on_row=lambda row: collector.add(row, verdicts.get(row.id))))  # noqa: B023
    return collector.side(reports, chosen_by, regrade if regrades else None)
