"""What can be done with runs that exist. Each function takes `Lookup(session)`. `runs.start` starts new ones."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, pairwise

from azeval.providers.foundry.errors import ServiceError
from azeval.reconciler.core.paging import Page, Paging
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.comparison.comparability import needs_regrade
from azeval.reconciler.runs.gates.parse import baseline_kind
from azeval.reconciler.runs.gates.rules import GateFlags, gating_for
from azeval.reconciler.runs.gates.verdict import Baseline, Candidate, Judgement, judge
from azeval.reconciler.runs.history import baselines
from azeval.reconciler.runs.history.baselines import NoSuchRun, Subject
from azeval.reconciler.runs.history.lookup import Lookup
from azeval.reconciler.runs.pins.changes import ChangedPin, changes_between
from azeval.reconciler.runs.pins.run import Found, group_of
from azeval.reconciler.runs.results.exports import FileResults
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.start.prepare import Request, pin_evaluators
from azeval.reconciler.runs.start.regrade import RegradeRequest, find_regrade, is_reusable, start_regrade
from azeval.reconciler.runs.start.rerun import prepare_retry, prepare_same, same_graders
from azeval.reconciler.runs.start.tracking import (
    TrackedRun,
    Waiter,
    candidate_of,
    conclude,
    failure_of,
    judge_completed,
    like_the_start,
    start_each,
    stopped,
    track,
)
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval, Run
from azeval.schemas.results import Pins, Row, RunReport
from azeval.schemas.run_documents import Regraded

_REVISIONS_COUNTED = 8  # a history this short is read whole, which gives the list its total


@dataclass(frozen=True)
class RunName:
    """A run by its id, or else the eval's last."""

    run_id: str | None = None
    eval_name: str | None = None


def find_run(lookup: Lookup, name: RunName) -> Found:
    return lookup.run(name.eval_name, name.run_id)


def read_results(lookup: Lookup, name: RunName) -> ProjectResults:
    """Its `rows()` are classified, and each has the service's output item as `item`."""
    found = find_run(lookup, name)
    if not found.completed:
        lookup.reporter.warn(f"The run's status is {found.run.state.replace('_', ' ')}, so rows may be missing.")
    return ProjectResults(lookup, found)


def list_rows(
    lookup: Lookup, name: RunName, outcomes: Collection[str], after: str | None, *, failed: bool
) -> Generator[Row, None, None]:
    """Those with one of these outcomes and, with `failed`, those that an evaluator failed. With neither, all."""
    for row in read_results(lookup, name).rows(after):
        has_failure = failed and any(verdict.outcome == "failed" for verdict in row.verdicts.values())
        if has_failure or row.outcome in outcomes or not (failed or outcomes):
            yield row


def completed_results(lookup: Lookup, eval_name: str | None) -> list[ProjectResults]:
    """Of every completed run, oldest first."""
    history = lookup.history(lookup.eval_name(eval_name))
    runs = [found for found in history if found.completed and not found.pins.retry_of]
    if not runs:
        raise AzevalError("The eval has no completed run.", f"See `{command('run', 'list')}`.", code="no_runs")
    return [ProjectResults(lookup, found) for found in reversed(runs)]


def show(lookup: Lookup, name: RunName, flags: GateFlags, *, wait: bool, timeout: float | None) -> TrackedRun:
    item = track(lookup, _to_judge(lookup, name, flags), flags)
    waiter = Waiter(lookup, timeout) if wait else None
    if waiter and name.run_id and name.run_id != item.found.run.id:  # a retry, which is judged with its run
        waiter([find_run(lookup, name)])
    return conclude(lookup, [item], waiter)[0]


def report(lookup: Lookup, name: RunName, flags: GateFlags) -> Judgement:
    """By the gates that the run was started with, against its baseline or else the previous run."""
    found = baselines.whole_run(lookup, lookup.run(name.eval_name, name.run_id, gated=bool(flags.fail_on)))
    if not found.completed:
        message = f"The run `{found.run.id}` did not complete: its status is {found.run.state.replace('_', ' ')}."
        fix = f"See `{command('run', 'show', found.run.id, '--wait')}`."
        raise AzevalError(message, fix, code=f"run_{found.run.state}" if found.run.finished else "run_unfinished")
    item = track(lookup, found, flags, as_started=True)
    if not item.gating.rules.baseline:
        rules = item.gating.rules.model_copy(update={"baseline": "previous"})
        item = replace(item, gating=replace(item.gating, rules=rules))
    return judge_completed(lookup, item)


def earlier_reports(lookup: Lookup, judgement: Judgement, most: int) -> list[RunReport]:
    """Of the last `most` builds, oldest first. Rows are counted: the service's totals can call a crash a pass."""
    results = judgement.runs[0][0]
    if not most or not isinstance(results, ProjectResults):
        return []
    subject = Subject(lookup.name_of(results.found), results.pins, results.found.eval, results.found)
    own = {each.run.id for each, _ in judgement.runs}
    history = (
        found
        for found in baselines.earlier_runs(lookup, subject)
        if found.completed
        and found.stands_alone
        and found.run.id not in own
        and baselines.stands_for(found.pins, results.pins)
    )
    builds = groupby(history, lambda found: group_of(found.pins) or found.run.id)
    runs = [found for _, build in islice(builds, most) for found in build][::-1]
    with lookup.reporter.progress("Reading earlier runs"):
        read = [ProjectResults(lookup, found, quiet=True) for found in runs]
        for each in read:
            each.prefetch()
        return list(gather(lambda index: read[index].report(), range(len(read))).values())


def retry(lookup: Lookup, name: RunName, flags: GateFlags, timeout: float | None) -> TrackedRun:
    """Runs the errored and missing rows again, and judges the whole run by the gates that it was started with."""
    found = baselines.whole_run(lookup, lookup.run(name.eval_name, name.run_id, gated=True))
    item, wait = track(lookup, found, flags, as_started=True), Waiter(lookup, timeout)
    if unfinished := next((each for each in item.runs if not each.completed and not each.pins.confirms), None):
        message = f"Only a completed run can be retried, and `{unfinished.run.id}` is {unfinished.run.state}."
        fix = "Start a new run." if unfinished.run.finished else f"To wait for it: {item.reattach}"
        raise AzevalError(
            message, fix, code=f"run_{unfinished.run.state}" if unfinished.run.finished else "run_unfinished"
        )
    item = replace(item, again=prepare_same(lookup.catalog.reread(item.runs[0]), lookup.origin, lookup.preflight))
    assert item.again
    members = [each for each in item.runs if each.completed]
    try:
        # An earlier retry that is still going has been paid for.
        wait([each for member in members for each in lookup.catalog.retries_of(member) if not each.run.finished])
        retries = []
        for member in members:
            if going := [each for each in lookup.catalog.retries_of(member) if not each.run.finished]:
                retries += going
            elif prepared := prepare_retry(lookup, ProjectResults(lookup, member), item.again, item.gating.advisory):
                lookup.reporter.say(f"Retrying {count(prepared.pins.rows or 0, 'row')} of {member.run.id}.")
                retries += start_each(lookup, [prepared])
        if not retries:
            lookup.reporter.say("No row errored or is missing, apart from any that an evaluator failed.")
        for each in wait(retries):
            if not each.run.finished:
                fix = f"To wait for it: {command('run', 'retry', found.run.id)}"
                return replace(
                    item, error=AzevalError("The time limit passed, and the retry goes on.", fix, code="timeout")
                )
            if not each.completed:
                return replace(item, error=failure_of(each, f"The retry `{each.run.id}`"))
    except KeyboardInterrupt:
        return stopped(lookup, [item], AzevalError("Interrupted. The retry was not cancelled.", code="interrupted"))[0]
    return conclude(lookup, [item], wait)[0]


def regrade(
    lookup: Lookup, names: Sequence[str], eval_name: str | None, like: str | None, timeout: float | None
) -> list[Regraded]:
    """Grades stored answers with the evaluators that have changed since: today's, or those of the run `like`."""
    planned: list[tuple[Results, Found | None, bool]] = []
    for results in [each for name in names for each in _answers(lookup, name)]:
        revision, pins = _regrading_pins(lookup, results, eval_name, like)
        request = RegradeRequest(results, revision, pins, list(needs_regrade(results.pins, pins)))
        if not request.labels:
            planned.append((results, None, False))
        elif why := request.obstacle or (None if any(request.answered_rows()) else "every row errored"):
            raise AzevalError(f"The answers of `{results.run.id}` cannot be regraded: {why}.", code="incomparable")
        elif (found := find_regrade(lookup, request)) and is_reusable(found, errors_allowed=0):
            planned.append((results, found, True))
        else:
            planned.append((results, start_regrade(lookup, request), False))
    latest = {each.run.id: each for each in Waiter(lookup, timeout)([found for _, found, _ in planned if found])}
    for found in latest.values():
        if not found.run.finished:
            fix = "The same command picks it up again."
            raise AzevalError("The time limit passed, and the regrade goes on.", fix, code="timeout")
        if not found.completed:
            raise failure_of(found, f"The regrade `{found.run.id}`")
    return [
        Regraded(
            run_id=results.run.id,
            regrade_run_id=found.run.id if found else None,
            reused=reused,
            before=results.report().summary,
            after=ProjectResults(lookup, latest[found.run.id]).report().summary if found else None,
        )
        for results, found, reused in planned
    ]


def _answers(lookup: Lookup, name: str) -> list[Results]:
    if baseline_kind(name) == "file":
        return [baselines.read_file(lookup, name)]
    runs = lookup.catalog.with_repeats(baselines.run_with_id(lookup, name))
    return [ProjectResults(lookup, found, keep=True) for found in runs if found.completed]


def _regrading_pins(lookup: Lookup, results: Results, eval_name: str | None, like: str | None) -> tuple[Eval, Pins]:
    if like:
        found = lookup.run(eval_name, like)
        return found.eval, same_graders(found, Request(), lookup.preflight)
    name = eval_name or (lookup.name_of(results.found) if isinstance(results, ProjectResults) else results.pins.eval)
    if name not in lookup.declared:
        message = f"The files declare no eval `{name}` to take today's evaluators from."
        raise AzevalError(message, "Pass --eval with a declared eval, or --like with a run.", code="no_eval")
    revision, pins, _ = pin_evaluators(lookup.session.planner, lookup.declared[name], Request(), lookup.preflight)
    return revision, pins


def compare(
    lookup: Lookup, baseline: str | None, candidate: str | None, eval_name: str | None, flags: GateFlags
) -> RunReport:
    """Only the gates in `flags` apply. Without a baseline it raises, unless that is allowed."""
    if baseline and baseline_kind(baseline) == "id" and not (eval_name or candidate):
        with suppress(NoSuchRun):
            found = baselines.run_with_id(lookup, baseline)
            name = lookup.name_of(found)
            is_ours = lookup.catalog.history_of(found.eval) or (lookup.session.preview and name in lookup.declared)
            eval_name = name if is_ours else found.eval.id
    recorded, twin = None, None
    if candidate and baseline_kind(candidate) == "file":
        runs, subject = _file_candidate(lookup, candidate, baseline, eval_name)
    else:
        found = _named_candidate(lookup, candidate, eval_name, gated=bool(flags.fail_on))
        members = lookup.catalog.with_repeats(found)
        twin = next((each for each in members if each.run.id == baseline != found.run.id), None)
        for each in (twin, found) if twin else members:  # a repeat that failed would otherwise just drop out
            if each is found or not each.pins.confirms:
                baselines.check_completed(each.run)
        members = [found] if twin else members
        runs, recorded = candidate_of(lookup, found, members), lookup.recorded_rules(found)
        runs = replace(runs, expected=1) if twin else runs
        ids = [each.run.id for each in members]
        subject = Subject(lookup.name_of(found), runs.runs[0].pins, found.eval, members[0], ids)
    kept = lookup.rules_for(subject.eval_name).model_copy(update={"fail_on": []})
    rules = replace(flags, baseline=baseline or kept.baseline or "previous").over(kept)
    gating = like_the_start(gating_for(subject.pins, rules), recorded, subject.pins)
    try:
        builds = [[ProjectResults(lookup, twin)]] if twin else baselines.choose_baseline(lookup, gating.rules, subject)
    except NoSuchRun as error:
        if not rules.allow_missing_baseline:
            raise
        before = Baseline(missing=error.why)
    else:
        file = runs.runs[0]
        if isinstance(file, FileResults) and not file.has_pins and subject.revision is None:
            baselines.assume_evaluators(file, builds[0][0].pins)
            subject = replace(subject, pins=file.pins)
        before = baselines.read_builds(lookup, builds, gating, subject)
    return judge(replace(runs, chosen_by=candidate or ""), gating, before).report


def _file_candidate(
    lookup: Lookup, path: str, baseline: str | None, eval_name: str | None
) -> tuple[Candidate, Subject]:
    """Two files need no project."""
    results = baselines.read_file(lookup, path)
    name = eval_name or results.pins.eval
    needs_project = baseline_kind(baseline or lookup.rules_for(name).baseline or "previous") != "file"
    revision = lookup.catalog.eval_with_id(results.pins.eval_id) if needs_project and not eval_name else None
    if revision and not results.has_pins:
        baselines.read_evaluators(lookup, results, revision)
    return Candidate([results]), Subject(name, results.pins, revision, run_ids=[results.run.id])


def _named_candidate(lookup: Lookup, name: str | None, eval_name: str | None, *, gated: bool) -> Found:
    if name is None:
        return lookup.run(eval_name, None, gated=gated)
    if baseline_kind(name) == "id":
        return baselines.run_with_id(lookup, name)
    history = lookup.history(lookup.eval_name(eval_name))
    runs = (found for found in history if baselines.matches(name, found) and not found.pins.selection)
    if name == "previous" and (latest := next(runs, None)):
        skipped = {each.run.id for each in lookup.catalog.with_repeats(latest)}
        runs = (found for found in runs if found.run.id not in skipped)
    if found := next(runs, None):
        return found
    raise baselines.no_match(name)


def _to_judge(lookup: Lookup, name: RunName, flags: GateFlags) -> Found:
    if name.run_id:
        return baselines.whole_run(lookup, find_run(lookup, name))
    eval_name = lookup.eval_name(name.eval_name)
    rules = flags.over(lookup.rules_for(eval_name))
    return lookup.run(eval_name, None, gated=bool(rules.fail_on or rules.flags))


@dataclass(frozen=True)
class RunListing:
    page: Page[tuple[Found, list[ChangedPin]]]  # each with what changed since the run listed after it
    monitors_left_out: int


def list_runs(
    lookup: Lookup,
    eval_name: str | None,
    paging: Paging,
    states: Collection[str] = (),
    labels: Mapping[str, str] | None = None,
    *,
    monitors: bool = False,
    counted: bool = False,
) -> RunListing:
    """Newest first. `monitors` lists the runs of rules and schedules in place of the others.

    With `counted`, even a long history is read whole, so that the page has a total.
    """
    revisions = lookup.revisions(name := lookup.eval_name(eval_name))
    left_out: set[str] = set()

    def wanted() -> Iterator[Found]:
        whole = counted or paging.everything or len(revisions) <= _REVISIONS_COUNTED
        for found in lookup.catalog.runs(revisions, revisions) if whole else lookup.history(name):
            if found.by_monitor != monitors:
                left_out.add(found.run.id)
            elif (not states or found.run.state in states) and (labels or {}).items() <= found.pins.labels.items():
                yield found

    runs = wanted()
    if paging.after and not any(found.run.id == paging.after for found in runs):
        raise AzevalError(f"The list has no run `{paging.after}`.", "Check --after.", code="not_found")
    pairs = ((found, before) for found, before in pairwise(chain(runs, [None])) if found)
    changed = ((found, changes_between(before.pins, found.pins) if before else []) for found, before in pairs)
    page = paging.take(changed, lambda entry: entry[0].run.id)
    total = sum(1 for _ in wanted()) if counted or lookup.catalog.is_read(revisions) else None
    return RunListing(Page(page.items, page.token, total), 0 if monitors else len(left_out))


@dataclass(frozen=True)
class Cancellation:
    eval_id: str
    stopped: Sequence[Run]
    still_going: Sequence[Found]  # its repeats, when one run was named


def cancel(lookup: Lookup, name: RunName) -> Cancellation:
    """Without an id: the last run that was started from here, with its repeats and retries."""
    found = lookup.run(name.eval_name, name.run_id)
    if not name.run_id:
        lookup.check_started_here(found)
    members = lookup.catalog.with_repeats(found)
    members += [each for member in members if member.completed for each in lookup.catalog.retries_of(member)]
    going = [item for item in members if not item.run.finished]
    chosen = [found] if name.run_id or not going else going
    pairs = [(item, _cancelled(lookup, item)) for item in chosen]
    runs = [now for item, now in pairs if not item.run.finished and (now.state == "canceled" or not now.finished)]
    if not runs:
        now = pairs[-1][1]
        raise AzevalError(f"The run `{now.id}` had already finished ({now.state}).", code="run_finished")
    return Cancellation(found.eval.id, runs, [item for item in going if item not in chosen])


def _cancelled(lookup: Lookup, found: Found) -> Run:
    """The run as it is after the request."""
    now, runs = found.run, lookup.project.runs
    if not now.finished:
        refusal = None
        try:
            runs.cancel(found.eval.id, now.id)
        except ServiceError as error:  # it may have finished meanwhile, which only a fresh read tells
            refusal = error
        now = runs.get(found.eval.id, now.id) or now.model_copy(update={"status": "canceled"})
        if refusal and not now.finished:
            raise refusal
    return now
