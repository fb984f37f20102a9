"""Finds and reads the runs that a baseline's name stands for: an id, `latest`, `previous`, a label or a file."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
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
from azeval.reconciler.runs.history.lookup import Lookup
from azeval.reconciler.runs.pins.metadata import read_pins
from azeval.reconciler.runs.pins.run import Found, group_of
from azeval.reconciler.runs.pins.scales import with_scales
from azeval.reconciler.runs.results.exports import FileResults
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.start.regrade import RegradeRequest, covers, find_regrade, regraded_verdicts
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval, Run
from azeval.schemas.results import GateRules, Pins

ID_ENDING = 10  # characters, so that a run has room to record all of a pooled baseline

Build = Sequence[Results]  # the runs that one command started
Wait = Callable[[Sequence[Found]], Sequence[Found]]


class NoSuchRun(AzevalError):
    """The one failure that --allow-missing-baseline excuses. An outage or a damaged file is not one."""

    def __init__(self, why: str) -> None:
        super().__init__(f"{why[0].upper()}{why[1:]}.", f"See `{command('run', 'list')}`.", code="no_baseline")
        self.why = why


@dataclass(frozen=True)
class Subject:
    """The candidate that a baseline is wanted for."""

    eval_name: str
    pins: Pins
    revision: Eval | None  # None for a file, which may be compared with no project at all
    first: Found | None = None  # its first run, unless that is a file or has not started
    run_ids: Collection[str] = ()


def choose_baseline(lookup: Lookup, rules: GateRules, subject: Subject, *, patient: bool = False) -> list[Build]:
    """Newest first. Only pins are read, and no rows."""
    name = rules.baseline or "previous"
    match baseline_kind(name):
        case "file":
            return [[read_file(lookup, name, subject)]]
        case "id":
            chosen = [run_with_id(lookup, name)]
        case _ if rules.baseline_ids is not None:
            chosen = _recorded(lookup, name, rules.baseline_ids, subject)
        case _:
            chosen = _search(lookup, name, rules.baseline_runs, subject)
    return [
        [
            ProjectResults(lookup, member, keep=True, patient=patient)
            for member in lookup.catalog.with_repeats(found)
            if member.completed
        ]
        for found in chosen
    ]


def run_with_id(lookup: Lookup, run_id: str) -> Found:
    try:
        found = whole_run(lookup, lookup.run(None, run_id))
    except AzevalError as error:
        if error.code != "not_found":
            raise
        raise NoSuchRun(f"the project has no run `{run_id}`") from error
    check_completed(found.run)
    return found


def whole_run(lookup: Lookup, found: Found) -> Found:
    """A retry is judged as part of the run that it retried."""
    return lookup.catalog.find(found.pins.retry_of, [found.eval]) if found.pins.retry_of else found


def check_completed(run: Run) -> None:
    if run.state != "completed":
        raise NoSuchRun(f"the run `{run.id}` did not complete: its status is {run.state.replace('_', ' ')}")


def read_file(lookup: Lookup, name: str, subject: Subject | None = None) -> FileResults:
    if not Path(name).exists():
        raise NoSuchRun(f"there is no file `{name}`")
    results = FileResults(Path(name), lookup.session.settings.id_column)
    check_completed(results.run)
    if results.has_pins or subject is None:
        return results
    if subject.revision and (remote := lookup.catalog.eval_with_id(results.pins.eval_id)):
        read_evaluators(lookup, results, remote)
    else:
        assume_evaluators(results, subject.pins)
    return results


def read_evaluators(lookup: Lookup, results: FileResults, remote: Eval) -> None:
    """For azd's file, from the eval that it ran on."""
    pins = read_pins(results.run, remote)
    results.complete_pins(with_scales(pins, lookup.evaluators.of(pins, remote)))


def assume_evaluators(results: FileResults, like: Pins) -> None:
    """azd's file names its evaluators and no more. The comparison warns that their versions are not known."""
    unknown = dict.fromkeys(("version", "fingerprint", "digest", "judge_model"))
    known = {pin.name: pin.model_copy(update=unknown) for pin in like.evaluators}
    evaluators = [known.get(pin.name, pin) for pin in results.pins.evaluators]
    results.complete_pins(results.pins.model_copy(update={"evaluators": evaluators}))


def matches(name: str, found: Found) -> bool:
    """Whether `latest`, `previous` or a label can mean this run."""
    key, _, value = (part.strip() for part in name.partition("="))
    return found.completed and found.stands_alone and (not value or found.pins.labels.get(key) == value)


def no_match(name: str, when: str = "") -> NoSuchRun:
    which = f"with the label `{name}`" if "=" in name else "before this one" if name == "previous" else "yet"
    return NoSuchRun(f"the eval has no completed run {which}{when}")


def _history(lookup: Lookup, subject: Subject, *, later_too: bool) -> Iterator[Found]:
    sources = lookup.baseline_sources(subject.eval_name, subject.revision)
    revisions = existing_at(sources.revisions, subject.first) if subject.first and not later_too else sources.revisions
    return filter(sources.includes, lookup.catalog.runs(revisions, filter(None, [subject.revision])))


def _runs_of_any_eval(lookup: Lookup, subject: Subject) -> Iterator[Found]:
    for history in lookup.main_histories(subject.revision).values():
        yield from lookup.catalog.runs([member.remote for member in history.members])


def _recorded(lookup: Lookup, name: str, endings: Sequence[str], subject: Subject) -> list[Found]:
    """The same runs as at the start, whatever has finished since."""
    if not endings:
        raise no_match(name, "" if name == "previous" else " that started before this one")
    by_ending: dict[str, Found] = {}
    # Other files than those that started the run may not show what its eval was renamed from.
    for found in chain(_history(lookup, subject, later_too=False), _runs_of_any_eval(lookup, subject)):
        if found.run.id[-ID_ENDING:] in endings:
            by_ending[found.run.id[-ID_ENDING:]] = found
            if len(by_ending) == len(endings):
                break
    if endings[0] not in by_ending:
        raise NoSuchRun(f"the run that `{name}` named at the start has been deleted")
    return [by_ending[ending] for ending in endings if ending in by_ending]


def _search(lookup: Lookup, name: str, most: int, subject: Subject) -> list[Found]:
    """The newest completed runs that fit, among those before the candidate.

    A label may name a later run when no earlier one has it. A run on another dataset is the last resort.
    """

    def fitting(runs: Iterable[Found]) -> Iterator[Found]:
        groups = set()
        for found in runs:
            group = group_of(found.pins) or found.run.id
            is_other = found.run.id not in subject.run_ids and group not in groups
            if is_other and matches(name, found) and stands_for(found.pins, subject.pins):
                groups.add(group)
                yield found

    def searches() -> Iterator[Iterator[Found]]:
        yield fitting(_history(lookup, subject, later_too=True) if name == "latest" else earlier_runs(lookup, subject))
        if "=" in name and subject.run_ids:
            yield fitting(_history(lookup, subject, later_too=True))

    chosen: list[Found] = []
    for runs in searches():
        if chosen := list(islice((found for found in runs if _same_dataset(found.pins, subject.pins)), most)):
            break
    if not (chosen := chosen or list(islice(chain.from_iterable(searches()), 1))):
        raise no_match(name)
    if len(chosen) < most:  # a dataset that was renamed must not empty the pool
        older = (found for found in fitting(earlier_runs(lookup, subject)) if found.started < chosen[-1].started)
        chosen += list(islice((found for found in older if lookup.has_former_dataset(found.pins)), most - len(chosen)))
    return chosen


def earlier_runs(lookup: Lookup, subject: Subject) -> Iterator[Found]:
    first = subject.first
    if first is None and subject.run_ids:  # a file, whose run may still be in the project
        first = next((run for run in _history(lookup, subject, later_too=True) if run.run.id in subject.run_ids), None)
    passed = first is None or first.eval not in lookup.baseline_sources(subject.eval_name, subject.revision).revisions
    for found in _history(lookup, subject, later_too=False):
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


def regrade_requests(build: Build, gating: Gating, subject: Subject) -> list[RegradeRequest]:
    """For the evaluators that a gate compares, and that this build has no results for."""
    compared = gating.compared_labels(subject.pins)
    labels = [label for label in needs_regrade(build[0].pins, subject.pins) if label in compared]
    if not labels or subject.revision is None:
        return []
    requests = [RegradeRequest(results, subject.revision, subject.pins, labels) for results in build]
    return [] if any(request.obstacle for request in requests) else requests


def read_baseline(lookup: Lookup, gating: Gating, subject: Subject, wait: Wait | None = None) -> Baseline:
    """With the regrades that exist. It starts none, and waits for unfinished ones only with `wait`."""
    try:
        builds = choose_baseline(lookup, gating.rules, subject, patient=wait is not None)
    except NoSuchRun as error:
        return Baseline(missing=error.why)
    return read_builds(lookup, builds, gating, subject, wait)


def read_builds(
    lookup: Lookup, builds: Sequence[Build], gating: Gating, subject: Subject, wait: Wait | None = None
) -> Baseline:
    name = gating.rules.baseline or ""
    if gating.baseline_gates and any(results.run.id in subject.run_ids for results in builds[0]):
        return Baseline(missing=f"`{name}` is this very run, or one of its repeats")
    sides, lacking, unfinished = [], [], False
    for build in builds:
        regrades, labels = _regrades_of(lookup, build, gating, subject, wait)
        done = [found for found in regrades if found and found.completed]
        if len(done) < len(regrades):
            lacking.append(build[0].run.id)
            unfinished |= any(found and not found.run.finished for found in regrades)
            done = []
        sides.append(
            _read_build(lookup, build, name, done, Regrade([each.run.id for each in done], subject.pins, labels))
        )
    fix = None
    if unfinished:
        fix = "The baseline is still being regraded. Wait for it with --wait."
    elif builds[0][0].run.id in lacking and gating.rules.regrade and gating.compared_labels(subject.pins):
        runs = [name] if baseline_kind(name) == "file" else lacking
        like = ("--like", min(subject.run_ids)) if subject.run_ids else ()
        fix = f"Regrade the baseline's answers with `{command('run', 'regrade', *runs, *like)}`."
    return Baseline(sides, regrade_fix=fix)


def _regrades_of(
    lookup: Lookup, build: Build, gating: Gating, subject: Subject, wait: Wait | None
) -> tuple[list[Found | None], list[str]]:
    """For each run of the build, and the labels that all of them cover. Empty where none is needed or possible."""
    changed = list(needs_regrade(build[0].pins, subject.pins))
    if not changed or subject.revision is None:
        return [], []
    needed = [label for label in changed if label in gating.compared_labels(subject.pins)]
    requests = [RegradeRequest(results, subject.revision, subject.pins, needed) for results in build]
    if any(request.obstacle for request in requests):
        return [], []
    regrades = [find_regrade(lookup, request) for request in requests]
    if not needed and not all(found and found.completed for found in regrades):
        return [], []
    if wait and (going := [found for found in regrades if found and not found.run.finished]):
        latest = {found.run.id: found for found in wait(going)}
        regrades = [found and latest.get(found.run.id, found) for found in regrades]
    return regrades, [
        label for label in changed if all(found and covers(found, subject.pins, label) for found in regrades)
    ]


def _read_build(lookup: Lookup, build: Build, chosen_by: str, regrades: Sequence[Found], regrade: Regrade) -> RunData:
    collector, reports = Collector(build[0].pins), []
    for index, results in enumerate(build):
        verdicts = regraded_verdicts(ProjectResults(lookup, regrades[index])) if regrades else {}
        reports.append(results.report(on_row=lambda row: collector.add(row, verdicts.get(row.id))))  # noqa: B023
    return collector.side(reports, chosen_by, regrade if regrades else None)
