"""Reads the two sides of a comparison, from the project or from exported files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from reconciler.cli.runs.lookup import Lookup
from reconciler.core.suggestions import command
from reconciler.runs.comparison.baselines import Candidate, pick, read_export, with_repeats
from reconciler.runs.comparison.collect import Collector
from reconciler.runs.comparison.repeats import group_of
from reconciler.runs.comparison.sides import RunData
from reconciler.runs.gate_syntax import baseline_kind
from reconciler.runs.history import Found
from schemas.errors import AzevalError
from schemas.remote import Eval, Run
from schemas.results import RunReport

Usage = Callable[[], Sequence[Found]]  # a file or an id needs none
_NO_CANDIDATE = Candidate()


class NoSuchRun(AzevalError):
    """The one failure that --allow-missing-baseline excuses. An outage or a damaged file is not one."""

    def __init__(self, why: str) -> None:
        super().__init__(f"{why[0].upper()}{why[1:]}.", f"See `{command('run', 'list')}`.", code="no_baseline")
        self.why = why


@dataclass(frozen=True)
class Baseline:
    side: RunData | None
    missing: str = ""  # why there is no side


def history_of(lookup: Lookup, remote: Eval) -> list[Found]:
    name = lookup.catalog.name_of(remote)
    return lookup.catalog.history(lookup.catalog.revisions(name) if name else [remote])


def repeats_of(lookup: Lookup, found: Found) -> list[Found]:
    """`found` among the runs that were started with it, oldest first."""
    return with_repeats(found, lookup.catalog.history([found.eval])) if group_of(found.pins) else [found]


def find_baseline(lookup: Lookup, name: str, remote: Eval, candidate: Candidate) -> Baseline:
    try:
        side = named_side(lookup, name, lambda: history_of(lookup, remote), candidate)
    except NoSuchRun as error:
        return Baseline(None, error.why)
    if set(side.about.run_ids) & set(candidate.run_ids):
        return Baseline(None, f"`{name}` is this very run, or one of its repeats")
    return Baseline(side)


def named_side(lookup: Lookup, name: str, history: Usage, candidate: Candidate = _NO_CANDIDATE) -> RunData:
    if baseline_kind(name) == "file":
        return _file_side(name)
    return read_side(lookup, repeats_of(lookup, named_run(lookup, name, history, candidate)), name)


def named_run(lookup: Lookup, name: str, history: Usage, candidate: Candidate = _NO_CANDIDATE) -> Found:
    if baseline_kind(name) != "id":
        if found := pick(name, history(), candidate):
            return found
        which = f"with the label `{name}`" if "=" in name else "before this one" if name == "previous" else "yet"
        raise NoSuchRun(f"the eval has no completed run {which}")
    try:
        found = lookup.catalog.find(name)
    except AzevalError as error:
        if error.code != "not_found":
            raise
        raise NoSuchRun(f"the project has no run `{name}`") from error
    check_completed(found.run)
    return found


def read_side(lookup: Lookup, runs: Sequence[Found], chosen_by: str) -> RunData:
    collector, reports = Collector(runs[0].pins), []
    for found in runs:
        if found.run.state == "completed":
            with lookup.results(found) as results:
                reports.append(results.report(on_row=collector.add))
    return collector.side(reports, chosen_by)


def _file_side(name: str) -> RunData:
    if not Path(name).exists():
        raise NoSuchRun(f"there is no file `{name}`")
    export = read_export(Path(name))
    check_completed(Run(id=str(export.run.get("id")), status=str(export.run.get("status"))))
    collector = Collector(export.pins)
    for row in export.items:
        collector.add(row)
    # Rows that were cut out of the file are as missing as those that the service never returned.
    counts = export.summary.counts
    counts = counts.model_copy(update={"missing": max(counts.total - len(export.items), 0)})
    summary = export.summary.model_copy(update={"counts": counts})
    return collector.side([RunReport(run=export.run, pins=export.pins, summary=summary)], name)


def check_completed(run: Run) -> None:
    if run.state != "completed":
        raise NoSuchRun(f"the run `{run.id}` did not complete: its status is {run.state.replace('_', ' ')}")
