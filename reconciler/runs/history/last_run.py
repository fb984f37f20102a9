"""Which run a command means when it names none."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from azeval.reconciler.core.previews import is_same_object
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.kinds.applied import applied_dataset
from azeval.reconciler.runs.history.catalog import OLDER_REVISIONS_READ
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.pins.run import Found
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval

_RECENT_RUNS = 300  # how far back a run that was started from here is looked for


def last_run(history: History, name: str, *, gated: bool) -> Found:
    """The last run that was started from here, or else the newest.

    A command that is `gated` only takes a run of these files that it cannot have confused with another.
    """
    revisions = history.revisions(name)
    matching = history.matching_files(name, revisions)
    likely = [each for index, each in enumerate(revisions) if index <= OLDER_REVISIONS_READ or each in matching[:1]]
    if own := _started_here(history, _recent(history.catalog.runs(likely, likely)), strict=gated):
        if gated:
            _check_is_of_files(history, name, own, matching)
        newest = next(_recent(history.catalog.runs(likely, likely)))
        if own.run.id != newest.run.id:
            history.reporter.say(f"Taking the last run started from here; {newest.run.id} is newer.")
        return own
    start = f"Start one with `{command('run', 'start', '--eval', name)}`"
    if not (found := next(_recent(history.runs(name)), None)):
        only_monitors = any(history.runs(name))
        message = f"`{name}` has only the runs of monitors." if only_monitors else f"`{name}` has no runs yet."
        raise AzevalError(message, f"{start}, or name a run." if only_monitors else f"{start}.", code="no_runs")
    if gated:
        runs = _recent(history.catalog.runs(matching))
        if not (found := next((each for each in runs if _is_run_of_files(history, name, each)), None)):
            message = f"`{name}` has no whole run of these files at this commit, so there is nothing to gate."
            fix = f"{start}, after an apply if the files changed, or name a run."
            raise AzevalError(message, fix, code="no_runs")
    history.reporter.say(f"No run was started from here, so taking the newest, {found.run.id}.")
    return found


def _started_here(history: History, runs: Iterable[Found], *, strict: bool) -> Found | None:
    """One job may start a run and a later one judge it, but that job cannot choose between two jobs' runs."""
    by_other_jobs = []
    for found in runs:
        if found.origin == history.origin:
            return found
        if found.origin.place == history.origin.place:
            by_other_jobs.append(found)
    if strict and len({found.origin for found in by_other_jobs}) > 1:
        message = f"Other jobs of this pipeline started {listed(found.run.id for found in by_other_jobs)}."
        raise AzevalError(message, "Name the run by its id.", code="ambiguous_run")
    return next(iter(by_other_jobs), None)


def _check_is_of_files(history: History, name: str, found: Found, matching: Sequence[Eval]) -> None:
    by_id = f"To judge it all the same: {command('run', 'show', found.run.id)}"
    if found.pins.selection:
        message = f"The last run covers only {found.pins.selection}, so it cannot stand for `{name}`."
        raise AzevalError(message, f"Start a whole run. {by_id}", code="no_runs")
    if name in history.declared and not (found.eval in matching and _has_these_rows(history, name, found)):
        message = f"The last run of `{name}` is not of these files: its evaluators or its rows differ."
        raise AzevalError(message, f"Apply the files and start a run. {by_id}", code="no_runs")


def _is_run_of_files(history: History, name: str, found: Found) -> bool:
    """For a run that someone else started, whose agent may come from other code."""
    declared, pins = history.declared.get(name), found.pins
    if declared is None:
        return not pins.selection
    is_whole = not pins.sampled_from or (not pins.selection and 0 < (declared.max_samples or 0) <= (pins.rows or 0))
    return (
        is_whole
        and (not pins.commit or not history.repository.commit or pins.commit == history.repository.commit)
        and (declared.dataset is None or is_same_object(declared.dataset, pins.dataset or ""))
        and _has_these_rows(history, name, found)
    )


def _has_these_rows(history: History, name: str, found: Found) -> bool:
    pins = found.pins
    dataset = next((each for each in history.datasets if is_same_object(each.name, pins.dataset or "")), None)
    rows = dataset.rows if dataset else history.declared[name].rows
    if rows and pins.dataset_fingerprint:
        return rows.summary.fingerprint == pins.dataset_fingerprint
    if dataset:
        applied = applied_dataset(history.project, history.remote_rows, dataset, history.owners.current)
        return (applied.name, applied.version) == (pins.dataset, pins.dataset_version)
    return rows is None and history.declared[name].dataset is None


def check_started_here(history: History, found: Found) -> None:
    """Before a run that was not named is cancelled."""
    if found.origin.place != history.origin.place:
        fix = f"To cancel the newest: {command('run', 'cancel', found.run.id)}"
        raise AzevalError("No run of this eval was started from here.", fix, code="no_runs")
    _started_here(history, _recent(history.catalog.runs_of(found.eval)), strict=True)


def _recent(runs: Iterable[Found]) -> Iterator[Found]:
    return islice((found for found in runs if found.stands_alone), _RECENT_RUNS)
