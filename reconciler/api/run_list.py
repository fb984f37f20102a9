"""An eval's runs with their results and verdicts: the list, and the trend of a report."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice, pairwise
from typing import NamedTuple

from azeval.reconciler.api.runs import choose_eval
from azeval.reconciler.api.session import Session
from azeval.reconciler.core.paging import Page, Paging
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.runs.gates.verdict import Judgement
from azeval.reconciler.runs.history import baselines
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.green import read_for_verdicts, verdict_at_start
from azeval.reconciler.runs.pins.changes import ChangedPin, changes_between
from azeval.reconciler.runs.pins.run import Build, Found
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import Counts, RunReport
from azeval.schemas.run_documents import BuildVerdict

_REVISIONS_COUNTED = 8  # a history this short is read whole, which gives the list its total
_RUNS_HELD = 20


class ListedResult(NamedTuple):
    found: Found
    changes: list[ChangedPin]  # since the run listed after it
    counts: Counts | None  # of its rows, once it has completed
    verdict: BuildVerdict


@dataclass(frozen=True)
class RunListing:
    page: Page[ListedResult]
    monitors_left_out: int


class EarlierBuild(NamedTuple):
    runs: list[RunReport]  # with its repeats and confirming runs, oldest first
    verdict: BuildVerdict


def list_runs(
    session: Session,
    eval_name: str | None,
    paging: Paging,
    states: Collection[str] = (),
    labels: Mapping[str, str] | None = None,
    *,
    monitors: bool = False,
) -> RunListing:
    """Newest first. `monitors` lists the runs of rules and schedules in place of the others."""
    name, history = choose_eval(session, eval_name), session.history
    revisions = history.revisions(name)
    left_out: set[str] = set()

    def wanted() -> Iterator[Found]:
        whole = paging.everything or len(revisions) <= _REVISIONS_COUNTED
        for found in history.catalog.runs(revisions, revisions) if whole else history.runs(name):
            if found.by_monitor != monitors:
                left_out.add(found.run.id)
            elif (not states or found.run.state in states) and (labels or {}).items() <= found.pins.labels.items():
                yield found

    runs = wanted()
    if paging.after and not any(found.run.id == paging.after for found in runs):
        raise AzevalError(f"The list has no run `{paging.after}`.", "Check --after.", code="not_found")
    pairs = ((found, before) for found, before in pairwise(chain(runs, [None])) if found)
    page = paging.take(pairs, lambda entry: entry[0].run.id)
    total = sum(1 for _ in wanted()) if history.catalog.is_read(revisions) else None
    items = list(_with_results(history, page.items))
    return RunListing(Page(items, page.token, total), 0 if monitors else len(left_out))


def earlier_builds(session: Session, judgement: Judgement, most: int) -> list[EarlierBuild]:
    """The last `most`, oldest first. Rows are counted: the service's totals can call a crash a pass."""
    results, history = judgement.runs[0][0], session.history
    if not most or not isinstance(results, ProjectResults):
        return []
    subject = Build(history.name_of(results.found), results.pins, results.found.eval, [results.found])
    own = {each.run.id for each, _ in judgement.runs}
    earlier = (
        found
        for found in baselines.earlier_runs(history, subject)
        if found.completed
        and found.stands_alone
        and found.run.id not in own
        and baselines.covers_rows_of(found.pins, results.pins)
    )
    newest = (next(runs) for _, runs in groupby(earlier, lambda found: found.build_key))
    builds = [[run for run in history.catalog.with_repeats(found) if run.completed] for found in islice(newest, most)]
    read = _reports_and_verdicts(history, list(chain(*builds)))
    counted = []
    with history.reporter.progress("Reading earlier runs"):
        for build in builds:
            reports, verdicts = zip(*islice(read, len(build)), strict=True)
            counted.append(EarlierBuild([report for report in reports if report], verdicts[0]))
    return counted[::-1]


def _build_verdict(history: History, found: Found) -> BuildVerdict:
    """By the gates that it was started with. `accepted` is a pass that an entry in azeval.yaml was written for."""
    rules = history.recorded_rules(found) if found.stands_alone else None
    if not (rules and rules.has_gates and found.run.finished):
        return "none"
    verdict = verdict_at_start(history, found) if found.completed else "unjudged"
    own = {each.run.id for each in history.catalog.with_repeats(found)}
    return "accepted" if verdict == "passed" and any(entry.run in own for entry in rules.accepted) else verdict


def _reports_and_verdicts(history: History, runs: Sequence[Found]) -> Iterator[tuple[RunReport | None, BuildVerdict]]:
    """For runs that are newest first. No verdict needs a later run's rows, so few are held at a time."""
    for start in range(0, len(runs), _RUNS_HELD):
        held = runs[start : start + _RUNS_HELD]
        read_for_verdicts(history, (found for found in held if found.stands_alone))
        read = {found.run.id: history.kept_results(found, quiet=True) for found in held if found.completed}
        for results in read.values():
            results.prefetch()
        reports = gather(ProjectResults.report, read.values())
        for found in held:
            yield reports[read[found.run.id]] if found.completed else None, _build_verdict(history, found)
        for found in held:
            history.forget(found)


def _with_results(history: History, runs: Sequence[tuple[Found, Found | None]]) -> Iterator[ListedResult]:
    """Rows are counted, since the service's totals can call a crash a pass."""
    with history.reporter.progress("Reading results"):
        results = _reports_and_verdicts(history, [found for found, _ in runs])
        for (found, before), (counted, verdict) in zip(runs, results, strict=True):
            changes = changes_between(before.pins, (counted or found).pins) if before else []
            yield ListedResult(found, changes, counted.summary.counts if counted else None, verdict)
