"""Finds and reads the runs of a baseline: those that a build recorded, or that an id, a label or a file names."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.previews import is_same_object
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.runs.comparison.collect import Regrade, RunDataBuilder
from azeval.reconciler.runs.comparison.comparability import needs_regrade
from azeval.reconciler.runs.comparison.sides import RunData
from azeval.reconciler.runs.gates.candidate import Baseline
from azeval.reconciler.runs.gates.parse import baseline_kind
from azeval.reconciler.runs.gates.rules import Gating
from azeval.reconciler.runs.history.catalog import existing_at
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.regrades import RegradeRequest, covers, find_regrade, regraded_verdicts
from azeval.reconciler.runs.pins.metadata import read_pins
from azeval.reconciler.runs.pins.run import Build, Found
from azeval.reconciler.runs.results.exports import FileResults
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.results.rows import Results
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval, Run
from azeval.schemas.results import GateRules, Pins

MOST_REGRADED = 3  # of a baseline's builds, since each costs a run's worth of judge calls
ID_ENDING = 10  # characters, so that a run has room to record all of a pooled baseline

Wait = Callable[[Sequence[Found]], Sequence[Found]]


class NoSuchRun(AzevalError):
    """The baseline does not exist, unlike one that an outage or a damaged file hides."""

    def __init__(self, why: str) -> None:
        super().__init__(f"{why[0].upper()}{why[1:]}.", f"See `{command('run', 'list')}`.", code="no_baseline")
        self.why = why


def ending(found: Found) -> str:
    return found.run.id[-ID_ENDING:]


def choose_baseline(
    history: History, rules: GateRules, candidate: Build, *, patient: bool = False
) -> list[Sequence[Results]]:
    """Newest first, and none for a first build. Only pins are read, and no rows."""
    name = rules.baseline or "previous"
    match baseline_kind(name):
        case "file":
            return [[_baseline_file(history, name, candidate)]]
        case "id":
            chosen = [run_with_id(history, name)]
        case _ if rules.green_ids is not None:
            chosen = recorded_runs(history, rules.green_ids, candidate)
            if rules.green_ids and not chosen:
                raise NoSuchRun("the builds that were its baseline have been deleted")
        case _:
            chosen = [_search(history, name, candidate)]
    return [results_of(history, found, patient=patient) for found in chosen]


def results_of(history: History, found: Found, *, patient: bool = False) -> list[Results]:
    """Of each completed run of its build."""
    runs = history.catalog.with_repeats(found)
    return [history.kept_results(each, patient=patient, quiet=True) for each in runs if each.completed]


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
        raise NoSuchRun(f"the run `{run.id}` did not complete: its status is {run.state_text}")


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
    """Whether `latest`, `previous` or a label can mean this run. Its branch counts as a label."""
    key, _, value = (part.strip() for part in name.partition("="))
    labels = {"branch": found.pins.branch} | found.pins.labels
    return found.completed and found.stands_alone and (not value or labels.get(key) == value)


def no_match(name: str) -> NoSuchRun:
    which = f"with the label `{name}`" if "=" in name else {"previous": "before this one"}.get(name, "yet")
    return NoSuchRun(f"the eval has no completed run {which}")


def _runs_of_eval(history: History, candidate: Build, *, later_too: bool) -> Iterator[Found]:
    sources = history.baseline_sources(candidate.name, candidate.revision)
    revisions = sources.revisions
    if candidate.first and not later_too:
        revisions = existing_at(revisions, candidate.first)
    return filter(sources.includes, history.catalog.runs(revisions, filter(None, [candidate.revision])))


def _runs_of_any_eval(history: History, candidate: Build) -> Iterator[Found]:
    for each in history.main_histories(candidate.revision).values():
        yield from history.catalog.runs([member.remote for member in each.members])


def recorded_runs(history: History, endings: Sequence[str], candidate: Build) -> list[Found]:
    """Those of the runs that still exist, in the order given."""
    by_ending: dict[str, Found] = {}
    # Other files than those that started the run may not show what its eval was renamed from.
    places = (_runs_of_eval(history, candidate, later_too=False), own_runs(history, candidate))
    for found in chain(*places, _runs_of_any_eval(history, candidate)) if endings else ():
        if ending(found) in endings:
            by_ending[ending(found)] = found
            if len(by_ending) == len(endings):
                break
    return [by_ending[each] for each in endings if each in by_ending]


def own_runs(history: History, candidate: Build) -> Iterator[Found]:
    """The runs before it of its own eval, which for a preview is not main's. Newest first."""
    if candidate.revision:
        runs = history.catalog.runs(history.catalog.revisions_beside(candidate.revision), [candidate.revision])
        first = candidate.first
        yield from islice(dropwhile(lambda found: found.run.id != first.run.id, runs), 1, None) if first else runs


def _search(history: History, name: str, candidate: Build) -> Found:
    """The newest completed run that fits, among those before the candidate, whatever its verdict.

    A label may name a later run when no earlier one has it. A run on another dataset is the last resort.
    """

    def fitting() -> Iterator[Found]:
        everything = _runs_of_eval(history, candidate, later_too=True)
        earlier = () if name == "latest" else earlier_runs(history, candidate)
        later = everything if name == "latest" or ("=" in name and candidate.run_ids) else ()
        others = (found for found in chain(earlier, later) if found.run.id not in candidate.run_ids)
        return (found for found in others if matches(name, found) and covers_rows_of(found.pins, candidate.pins))

    on_dataset = (found for found in fitting() if same_dataset(found.pins, candidate.pins))
    if found := next(chain(on_dataset, fitting()), None):
        return found
    raise no_match(name)


def earlier_runs(history: History, candidate: Build) -> Iterator[Found]:
    first = candidate.first
    if first is None and candidate.run_ids:  # a file, whose run may still be in the project
        runs = _runs_of_eval(history, candidate, later_too=True)
        first = next((found for found in runs if found.run.id in candidate.run_ids), None)
    passed = first is None or first.eval not in history.baseline_sources(candidate.name, candidate.revision).revisions
    for found in _runs_of_eval(history, candidate, later_too=False):
        if first is None or found.started < first.started or (passed and found.started == first.started):
            yield found
        passed = passed or (first is not None and found.run.id == first.run.id)


def same_dataset(one: Pins, other: Pins) -> bool:
    return is_same_object(one.dataset or "", other.dataset or "")


def covers_rows_of(baseline: Pins, candidate: Pins) -> bool:
    """Whether a run has the rows to be this baseline. A sample only serves the same sample, or rows go unchecked."""
    if not baseline.sampled_from:
        # azd sends a sample as inline rows, and does not say what it is a sample of.
        is_azds_sample = baseline.source == "local" and not baseline.dataset_fingerprint and candidate.dataset
        return not (is_azds_sample and (baseline.rows or 0) < (candidate.rows or 0))
    has_as_many = bool(baseline.selection) or (baseline.rows or 0) >= (candidate.rows or 0)
    return bool(candidate.sampled_from) and baseline.selection == candidate.selection and has_as_many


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
    if not builds:
        return Baseline(missing="the eval has no earlier build", is_first=True)
    return read_builds(history, builds, gating, candidate, wait)


def itself(name: str) -> Baseline:
    return Baseline(missing=f"`{name}` is this very run, or one of its repeats")


def read_builds(
    history: History, builds: Sequence[Sequence[Results]], gating: Gating, candidate: Build, wait: Wait | None = None
) -> Baseline:
    name = gating.rules.baseline or ""
    if gating.baseline_gates and any(results.run.id in candidate.run_ids for results in builds[0]):
        return itself(name)
    wanted, lacking, unfinished = [], [], False
    for index, build in enumerate(builds):
        regrades, labels = _regrades_of(history, build, gating, candidate, wait)
        done = [found for found in regrades if found and found.completed]
        if len(done) < len(regrades):
            if index < MOST_REGRADED:
                lacking.append(build[0].run.id)
            unfinished |= any(found and not found.run.finished for found in regrades)
            done = []
        regrade = Regrade([each.run.id for each in done], candidate.pins, labels)
        wanted.append(Side(build, name, [history.results(each, quiet=True) for each in done], regrade))
    sides = read_sides(history, wanted)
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
    covered = [label for label in changed if all(found and covers(found, candidate.pins, label) for found in regrades)]
    return regrades, covered


class Side(NamedTuple):
    """One build, to be read for a comparison."""

    runs: Sequence[Results]
    chosen_by: str = ""
    regrades: Sequence[Results] = ()  # one for each run, or none
    regrade: Regrade | None = None

    def read(self) -> RunData:
        builder, reports = RunDataBuilder(self.runs[0].pins), []
        for index, results in enumerate(self.runs):
            verdicts = regraded_verdicts(self.regrades[index]) if self.regrades else {}
            reports.append(results.report(on_row=lambda row: builder.add(row, verdicts.get(row.id))))  # noqa: B023
        return builder.side(reports, self.chosen_by, self.regrade if self.regrades else None)

    @property
    def key(self) -> Hashable:
        labels = tuple(self.regrade.labels) if self.regrade and self.regrades else ()
        return tuple(self.runs), self.chosen_by, tuple(each.run.id for each in self.regrades), labels


def read_sides(history: History, sides: Sequence[Side]) -> list[RunData]:
    """Side by side, and each once in a command."""
    unread = {side.key: side for side in sides if side.key not in history.sides}
    if unread:
        with history.reporter.progress("Reading earlier builds"):
            for results in chain.from_iterable((*side.runs, *side.regrades) for side in unread.values()):
                if isinstance(results, ProjectResults):
                    results.prefetch()
            history.sides |= gather(lambda key: unread[key].read(), unread)
    return [history.sides[side.key] for side in sides]
