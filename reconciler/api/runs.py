"""What can be done with runs that exist. `start.py` starts new ones."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, pairwise
from typing import NamedTuple

from azeval.providers.foundry.errors import ServiceError
from azeval.reconciler.api.session import Session
from azeval.reconciler.core.paging import Page, Paging
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.row_copies import RowCopies
from azeval.reconciler.runs.comparison.comparability import needs_regrade
from azeval.reconciler.runs.gates.candidate import Baseline, Candidate
from azeval.reconciler.runs.gates.parse import baseline_kind
from azeval.reconciler.runs.gates.rules import GateFlags, Gating, gating_for, like_the_start, rules_in
from azeval.reconciler.runs.gates.verdict import Judgement, judge
from azeval.reconciler.runs.history import baselines
from azeval.reconciler.runs.history.baselines import NoSuchRun
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.evidence import candidate_of
from azeval.reconciler.runs.history.green import baseline_of, read_for_verdicts, verdict_at_start, with_baseline
from azeval.reconciler.runs.history.last_run import check_started_here, last_run
from azeval.reconciler.runs.history.regrades import RegradeRequest, find_regrade, is_reusable
from azeval.reconciler.runs.pins.changes import ChangedPin, changes_between
from azeval.reconciler.runs.pins.run import Build, Found, failure_of
from azeval.reconciler.runs.results.exports import FileResults
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.start.follow_up import conclude
from azeval.reconciler.runs.start.preflight import preflight_of
from azeval.reconciler.runs.start.prepare import pin_evaluators, same_graders
from azeval.reconciler.runs.start.regrade import start_regrade
from azeval.reconciler.runs.start.tracking import TrackedRun, judge_completed, track
from azeval.reconciler.runs.start.waiting import Waiter
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval, Run
from azeval.schemas.results import Counts, GateRules, Pins, Row, RunReport
from azeval.schemas.run_documents import BuildVerdict, Regraded

_REVISIONS_COUNTED = 8  # a history this short is read whole, which gives the list its total
_RUNS_HELD = 20


@dataclass(frozen=True)
class RunName:
    """A run by its id, or else the eval's last."""

    run_id: str | None = None
    eval_name: str | None = None


def declared_evals(session: Session) -> Mapping[str, DesiredEval]:
    """Empty without a config: runs can be read from anywhere."""
    return desired.of(DesiredEval) if (desired := session.desired_if_any) else {}


def choose_eval(session: Session, given: str | None) -> str:
    """The eval that was named, or else the only one, or else the one that the user picks."""
    names = list(declared_evals(session))
    if given or len(names) == 1:
        return given or names[0]
    if not names:
        fix = f"Add one with `{command('init')}`, or name one in the project with --eval."
        raise AzevalError("No eval is declared.", fix, code="no_eval")
    if chosen := session.reporter.choose("Which eval?", names):
        return chosen
    raise AzevalError("Several evals are declared.", f"Pass --eval {listed(names, 'or')}.", code="ambiguous_eval")


def find_run(session: Session, name: RunName, *, gated: bool = False) -> Found:
    """A command that is `gated`, and names no run, only takes a run of these files."""
    if name.run_id:
        return session.history.find(name.run_id, name.eval_name)
    eval_name, history = choose_eval(session, name.eval_name), session.history
    return history.find_again(last_run(history, eval_name, gated=gated))


def find_whole_run(session: Session, name: RunName, *, gated: bool) -> Found:
    """As `find_run`, but the id of a retry gives the run that it retried."""
    found = find_run(session, name, gated=gated)
    return session.history.whole_run(found)


def read_results(session: Session, name: RunName) -> ProjectResults:
    """Its `rows()` are classified, and each has the service's output item as `item`."""
    found = find_run(session, name)
    if not found.completed:
        session.reporter.warn(f"The run's status is {found.run.state_text}, so rows may be missing.")
    return session.history.results(found)


def list_rows(
    results: ProjectResults, outcomes: Collection[str], after: str | None, *, failed: bool
) -> Generator[Row, None, None]:
    """Those with one of these outcomes and, with `failed`, those that an evaluator failed. With neither, all."""
    for row in results.rows(after):
        has_failure = failed and any(verdict.outcome == "failed" for verdict in row.verdicts.values())
        if has_failure or row.outcome in outcomes or not (failed or outcomes):
            yield row


def completed_results(session: Session, eval_name: str | None) -> list[ProjectResults]:
    """Of every completed run, oldest first."""
    name, history = choose_eval(session, eval_name), session.history
    earlier = history.runs(name)
    runs = [found for found in earlier if found.completed and not found.pins.retry_of]
    if not runs:
        raise AzevalError("The eval has no completed run.", f"See `{command('run', 'list')}`.", code="no_runs")
    return [history.results(found) for found in reversed(runs)]


def show(session: Session, name: RunName, flags: GateFlags, *, wait: bool, timeout: float | None) -> TrackedRun:
    found, history = _to_judge(session, name, flags), session.history
    item = track(history, found, flags)
    waiter = Waiter(history, timeout) if wait else None
    if waiter and name.run_id and name.run_id != item.found.run.id:  # a retry, which is judged with its run
        waiter([find_run(session, name)])
    return conclude(history, [item], waiter)[0]


def report(session: Session, name: RunName, flags: GateFlags) -> Judgement:
    """By the gates that the run was started with, against its baseline or else the previous run."""
    found = find_whole_run(session, name, gated=bool(flags.fail_on))
    if not found.completed:
        message = f"The run `{found.run.id}` did not complete: its status is {found.run.state_text}."
        fix = f"See `{command('run', 'show', found.run.id, '--wait')}`."
        raise AzevalError(message, fix, code=f"run_{found.run.state}" if found.run.finished else "run_unfinished")
    item = track(session.history, found, flags, as_started=True)
    if not item.gating.rules.baseline:
        item = replace(item, gating=item.gating.with_rules(baseline="previous"))
    judgement = judge_completed(session.history, item).judgement
    assert judgement
    return judgement


class EarlierBuild(NamedTuple):
    runs: list[RunReport]  # with its repeats and confirming runs, oldest first
    verdict: BuildVerdict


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


def retry(session: Session, name: RunName, flags: GateFlags, timeout: float | None) -> TrackedRun:
    """Runs the errored and missing rows again, and finishes the gates that the build was started with."""
    found, history = find_whole_run(session, name, gated=True), session.history
    history.check_writable(found.eval)
    item = track(history, found, flags, as_started=True)
    if unfinished := next((each.run for each in item.runs if not each.completed and not each.pins.confirms), None):
        message = f"Only a completed run can be retried, and `{unfinished.id}` is {unfinished.state}."
        if unfinished.finished:
            raise AzevalError(message, "Start a new run.", code=f"run_{unfinished.state}")
        raise AzevalError(message, f"To wait for it: {item.reattach}", code="run_unfinished")
    return conclude(history, [item], Waiter(history, timeout), retry=True)[0]


def regrade(
    session: Session, names: Sequence[str], eval_name: str | None, like: str | None, timeout: float | None
) -> list[Regraded]:
    """Grades stored answers with the evaluators that have changed since: today's, or those of the run `like`."""
    history = session.history
    planned: list[tuple[Results, Found | None, bool]] = []
    for results in [each for name in names for each in _answers(history, name)]:
        revision, pins = _regrading_pins(session, results, eval_name, like)
        request = RegradeRequest(results, revision, pins, list(needs_regrade(results.pins, pins)))
        if not request.labels:
            planned.append((results, None, False))
        elif why := request.obstacle or (None if any(request.answered_rows()) else "every row errored"):
            raise AzevalError(f"The answers of `{results.run.id}` cannot be regraded: {why}.", code="incomparable")
        elif (found := find_regrade(history.catalog, request)) and is_reusable(found, errors_allowed=0):
            planned.append((results, found, True))
        else:
            planned.append((results, start_regrade(history, request), False))
    latest = {each.run.id: each for each in Waiter(history, timeout)([found for _, found, _ in planned if found])}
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
            after=history.results(latest[found.run.id]).report().summary if found else None,
        )
        for results, found, reused in planned
    ]


def _answers(history: History, name: str) -> list[Results]:
    if baseline_kind(name) == "file":
        return [baselines.read_file(name, history.settings.id_column)]
    runs = history.catalog.with_repeats(baselines.run_with_id(history, name))
    return [history.results(found, keep=True) for found in runs if found.completed]


def _regrading_pins(session: Session, results: Results, eval_name: str | None, like: str | None) -> tuple[Eval, Pins]:
    history = session.history
    if like:
        found = history.find(like, eval_name)
        return found.eval, same_graders(found, preflight_of(history))
    name = eval_name or (history.name_of(results.found) if isinstance(results, ProjectResults) else results.pins.eval)
    if name not in history.declared:
        message = f"The files declare no eval `{name}` to take today's evaluators from."
        raise AzevalError(message, "Pass --eval with a declared eval, or --like with a run.", code="no_eval")
    revision, pins, _ = pin_evaluators(session.planner, history.declared[name], preflight_of(history))
    return revision, pins


def compare(
    session: Session, baseline: str | None, candidate: str | None, eval_name: str | None, flags: GateFlags
) -> RunReport:
    """Compares two runs, and raises if there is no baseline.

    Only the gates in `flags` apply. With one, the verdict is the build's own.
    """
    if baseline and baseline_kind(baseline) == "id" and not (eval_name or candidate):
        eval_name = _eval_of(session.history, baseline)
    if candidate and baseline_kind(candidate) == "file":
        return _compare_file(session, baseline, candidate, eval_name, flags)
    found, history = _named_candidate(session, candidate, eval_name, gated=bool(flags.fail_on)), session.history
    build = history.build_of(found)
    twin = next((each for each in build.runs if each.run.id == baseline != found.run.id), None)
    for each in (twin, found) if twin else build.runs:  # a repeat that failed would otherwise just drop out
        if each is found or not each.pins.confirms:
            baselines.check_completed(each.run)
    gating = like_the_start(_gating_of_comparison(session, build, baseline, flags), history.recorded_rules(found))
    before: Baseline | None
    if twin:
        runs = Candidate([history.results(found)], can_run_again=False)
        before = baselines.read_builds(history, [[history.results(twin)]], gating, replace(build, runs=[found]))
    else:
        gating, before = _existing_baseline(history, gating, build)
        runs = candidate_of(history, found, build, gating)
    return judge(replace(runs, chosen_by=candidate or ""), gating, before).report


def _gating_of_comparison(session: Session, build: Build, baseline: str | None, flags: GateFlags) -> Gating:
    kept = _rules_for(session, build.name).model_copy(update={"fail_on": []})
    return gating_for(build.pins, replace(flags, baseline=baseline or kept.baseline or "previous").over(kept))


def _existing_baseline(history: History, gating: Gating, build: Build) -> tuple[Gating, Baseline | None]:
    gating = with_baseline(history, gating, build)
    baselines.choose_baseline(history, gating.rules, build)  # raises if there is no such run
    return baseline_of(history, gating, build)


def _compare_file(
    session: Session, baseline: str | None, path: str, eval_name: str | None, flags: GateFlags
) -> RunReport:
    """Two files need no project."""
    after = baselines.read_file(path, session.settings.id_column)
    name = eval_name or after.pins.eval
    baseline = baseline or _rules_for(session, name).baseline or "previous"
    is_offline = baseline_kind(baseline) == "file"
    revision = None if is_offline or eval_name else session.history.catalog.eval_with_id(after.pins.eval_id)
    if revision and not after.has_pins:
        baselines.read_evaluators(session.history, after, revision)
    build = Build(name, after.pins, revision, exported_id=after.run.id)
    gating = _gating_of_comparison(session, build, baseline, flags)
    before: Baseline | None
    if is_offline:
        before = _file_baseline(baselines.read_file(baseline, session.settings.id_column), baseline, after, gating)
    else:
        if not after.has_pins and revision is None:
            after.assume_evaluators(baselines.choose_baseline(session.history, gating.rules, build)[0][0].pins)
        gating, before = _existing_baseline(session.history, gating, replace(build, pins=after.pins))
    return judge(Candidate([after], chosen_by=path, can_run_again=False), gating, before).report


def _eval_of(history: History, run_id: str) -> str | None:
    with suppress(NoSuchRun):
        found = baselines.run_with_id(history, run_id)
        name = history.name_of(found)
        is_ours = history.catalog.history_of(found.eval) or (history.workspace.preview and name in history.declared)
        return name if is_ours else found.eval.id
    return None


def _file_baseline(before: FileResults, name: str, after: FileResults, gating: Gating) -> Baseline:
    if not before.has_pins:
        before.assume_evaluators(after.pins)
    if not after.has_pins:
        after.assume_evaluators(before.pins)
    if gating.baseline_gates and before.run.id == after.run.id:
        return baselines.itself(name)
    return Baseline([baselines.Side([before], name).read()])


def _rules_for(session: Session, eval_name: str) -> GateRules:
    return rules_in(session.settings, eval_name, session.workspace.settings_path.parent)


def _named_candidate(session: Session, name: str | None, eval_name: str | None, *, gated: bool) -> Found:
    if name is None:
        return find_run(session, RunName(None, eval_name), gated=gated)
    if baseline_kind(name) == "id":
        return baselines.run_with_id(session.history, name)
    eval_name, history = choose_eval(session, eval_name), session.history
    earlier = history.runs(eval_name)
    runs = (found for found in earlier if baselines.matches(name, found) and not found.pins.selection)
    if name == "previous" and (latest := next(runs, None)):
        skipped = {each.run.id for each in history.catalog.with_repeats(latest)}
        runs = (found for found in runs if found.run.id not in skipped)
    if found := next(runs, None):
        return found
    raise baselines.no_match(name)


def _to_judge(session: Session, name: RunName, flags: GateFlags) -> Found:
    if name.run_id:
        return find_whole_run(session, name, gated=False)
    eval_name = choose_eval(session, name.eval_name)
    rules = flags.over(_rules_for(session, eval_name))
    return find_run(session, RunName(None, eval_name), gated=rules.has_gates)


class ListedResult(NamedTuple):
    found: Found
    changes: list[ChangedPin]  # since the run listed after it
    counts: Counts | None  # of its rows, once it has completed
    verdict: BuildVerdict


@dataclass(frozen=True)
class RunListing:
    page: Page[ListedResult]
    monitors_left_out: int


def build_verdict(history: History, found: Found) -> BuildVerdict:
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
            yield reports[read[found.run.id]] if found.completed else None, build_verdict(history, found)
        for found in held:
            history.forget(found)


def _with_results(history: History, runs: Sequence[tuple[Found, Found | None]]) -> Iterator[ListedResult]:
    """Rows are counted, since the service's totals can call a crash a pass."""
    with history.reporter.progress("Reading results"):
        results = _reports_and_verdicts(history, [found for found, _ in runs])
        for (found, before), (counted, verdict) in zip(runs, results, strict=True):
            changes = changes_between(before.pins, (counted or found).pins) if before else []
            yield ListedResult(found, changes, counted.summary.counts if counted else None, verdict)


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


@dataclass(frozen=True)
class Cancellation:
    eval_id: str
    stopped: Sequence[Run]
    still_going: Sequence[Found]  # its repeats, when one run was named


def cancel(session: Session, name: RunName) -> Cancellation:
    """Stops the run. Without an id, that is the last run that was started from here, with its repeats and retries."""
    found, history = find_run(session, name), session.history
    history.check_writable(found.eval)
    if not name.run_id:
        check_started_here(history, found)
    members = history.catalog.with_repeats(found)
    members += [each for member in members if member.completed for each in history.catalog.retries_of(member)]
    going = [item for item in members if not item.run.finished]
    chosen = [found] if name.run_id or not going else going
    pairs = [(item, _cancelled(history, item)) for item in chosen]
    runs = [now for item, now in pairs if not item.run.finished and (now.state == "canceled" or not now.finished)]
    if not runs:
        now = pairs[-1][1]
        raise AzevalError(f"The run `{now.id}` had already finished ({now.state}).", code="run_finished")
    return Cancellation(found.eval_id, runs, [item for item in going if item not in chosen])


def delete(session: Session, found: Found) -> None:
    """With the copy of its rows, if it has one."""
    RowCopies(session.project).delete_run(found.eval_id, found.run)


def _cancelled(history: History, found: Found) -> Run:
    """The run as it is after the request."""
    now, runs = found.run, history.project.runs
    if not now.finished:
        refusal = None
        try:
            runs.cancel(found.eval_id, now.id)
        except ServiceError as error:  # it may have finished meanwhile, which only a fresh read tells
            refusal = error
        now = runs.get(found.eval_id, now.id) or now.model_copy(update={"status": "canceled"})
        if refusal and not now.finished:
            raise refusal
    return now
