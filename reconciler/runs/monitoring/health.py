"""Whether a monitor is really grading. A rule that is provisioned proves nothing, so this goes by its runs."""

from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from azeval.reconciler.core.lenient_json import error_text
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.kinds.monitors.rules import ROLES_FIX, STUCK_FIX
from azeval.reconciler.kinds.monitors.timing import time_text, timer_of
from azeval.reconciler.runs.monitoring.window import MonitorRuns
from azeval.reconciler.runs.pins.run import Found
from azeval.schemas.monitor_status import Health, RunCounts
from azeval.schemas.rules import Rule

_LATE = timedelta(minutes=30)  # after it was due, for a run to be listed
_EARLY = timedelta(minutes=5)  # the service's clock is not ours
_STUCK = timedelta(hours=3)
_RESPONSES_IN_A_ROW = 3  # one response that cannot be read says little about the next
_NO_TRACES = "no trace data found"  # the service has no code for it
_TRACES_FIX = (
    "Check that the agent had traffic, that its traces reach the project's Application Insights, and that the eval "
    "names it exactly."
)
_RESPONSES_FIX = (
    "Only calls to the project's /openai/v1/responses with an `agent_reference` can be graded, and not those to the "
    "agent's own endpoint."
)


def run_counts(monitor: MonitorRuns) -> RunCounts:
    def outcome(found: Found) -> str:
        if not found.run.finished:
            return "running"
        if found.completed:
            return "completed"
        return "no_traces" if _found_no_traces(found) else "failed"

    return RunCounts(**Counter(map(outcome, monitor.runs)))


def health_of(monitor: MonitorRuns, graded: Collection[str], row_error: str | None) -> Health:
    """`graded` are the runs that gave a verdict. `row_error` is why the newest of the others gave none."""
    rule = monitor.rule
    if rule is None:
        if not monitor.declared.enabled:
            return Health(state="off", detail="It is off.")
        return Health(state="not_applied", detail="It is not in the project.", fix=f"Run `{command('apply')}`.")
    return (
        _of_rule(monitor, rule)
        or _stuck(monitor)
        or _failing(monitor, graded, row_error)
        or _silent(monitor, rule, graded)
        or Health(state="grading", detail=f"Its last run started at {time_text(started_at(monitor.runs[0]))}.")
    )


def started_at(found: Found) -> datetime:
    return datetime.fromtimestamp(found.started[0], UTC)


def _of_rule(monitor: MonitorRuns, rule: Rule) -> Health | None:
    apply = f"`{command('apply')}`"
    if rule.enabled is False and not monitor.declared.enabled and not rule.error_text:
        return Health(state="off", detail="It is off.")
    if rule.enabled is False:
        detail = f"The service disabled it: {rule.error_text}" if rule.error_text else "It is disabled in the project."
        return Health(state="stopped", detail=detail, fix=f"Once the cause is gone, {apply} turns it on again.")
    if not rule.is_settled:
        return Health(state="stopped", detail=f"It is still in the state {rule.provisioning_status}.", fix=STUCK_FIX)
    if rule.status != "succeeded":
        detail = f"The service could not provision it: {rule.error_text or rule.provisioning_status}"
        return Health(state="stopped", detail=detail, fix=f"{ROLES_FIX} Then run {apply}.")
    if monitor.eval_is_gone:
        return Health(state="stopped", detail=f"Its eval, {rule.eval_id}, was deleted.", fix=f"Run {apply}.")
    if monitor.other_eval:
        detail = f"It runs `{monitor.other_eval}`, and the files name `{monitor.declared.eval.name}`."
        return Health(state="not_applied", detail=detail, fix=f"Run {apply}.")
    return None


def _stuck(monitor: MonitorRuns) -> Health | None:
    stuck = [each for each in monitor.runs if not each.run.finished and monitor.until - started_at(each) > _STUCK]
    if not stuck:
        return None
    detail = f"It has {count(len(stuck), 'unfinished run')}, the oldest from {time_text(started_at(stuck[-1]))}."
    cancel = command("run", "cancel", stuck[-1].run.id)
    fix = f"{ROLES_FIX} Stuck runs can hold up the project's other evals, so cancel them, as in `{cancel}`."
    return Health(state="stuck", detail=detail, fix=fix)


def _failing(monitor: MonitorRuns, graded: Collection[str], row_error: str | None) -> Health | None:
    """When its newest runs graded nothing, or most of them did. A quiet hour is no failure."""
    tried = [each for each in monitor.runs if each.run.finished and not _had_nothing_to_grade(each)]
    failed = [each for each in tried if each.run.id not in graded]
    newest = tried[: _RESPONSES_IN_A_ROW if monitor.declared.watches == "responses" else 1]
    is_failing_now = all(each.run.id not in graded for each in newest)
    if not failed or not (is_failing_now or 2 * len(failed) > len(tried)):
        return None
    run = failed[0].run
    why = error_text(run.error) or (row_error if failed[0].completed else None)
    ended = "has no verdict on any row" if failed[0].completed else f"ended as {run.state}"
    detail = f"Its run {run.id} {ended}"
    if len(failed) > 1:
        detail = f"{len(failed):,} of its {len(tried):,} runs graded nothing. The last of those, {run.id}, {ended}"
    causes = {
        "dataset": "",
        "traces": " Judges also need the spans to hold the messages' content.",
        "responses": f" {_RESPONSES_FIX}",
    }
    fix = f"Unless the error says otherwise, a role is missing. {ROLES_FIX}{causes[monitor.declared.watches]}"
    return Health(state="failing", detail=f"{detail}: {why}" if why else f"{detail}.", fix=fix)


def _silent(monitor: MonitorRuns, rule: Rule, graded: Collection[str]) -> Health | None:
    timer, runs = timer_of(rule.schedule), monitor.runs
    since = f"since {time_text(monitor.since)}"
    if monitor.unattributed and not runs:
        detail = f"Its eval has {count(monitor.unattributed, 'run')} {since} that could be another rule's."
        return Health(state="silent", detail=detail, fix="They do not name their rule. Give each monitor its own eval.")
    due = timer.last_before(monitor.until - _LATE) if timer else None
    if due and due >= monitor.since and not (runs and started_at(runs[0]) >= due - _EARLY):
        return Health(state="silent", detail=f"It was due at {time_text(due)}, and started no run.", fix=ROLES_FIX)
    if graded:
        return None
    if running := next((each for each in runs if not each.run.finished), None):
        detail = f"It has graded nothing {since}, and {running.run.id} is still running."
        return Health(state="waiting", detail=detail, fix="Look again when that has ended.")
    if runs:
        detail = f"Its {count(len(runs), 'run')} {since} found nothing to grade."
        return Health(state="silent", detail=detail, fix=f"{_TRACES_FIX} {ROLES_FIX}")
    if timer is None:
        fix = f"Check that the agent had enough traffic to sample. {_RESPONSES_FIX} {ROLES_FIX}"
        return Health(state="silent", detail=f"It has started no run {since}.", fix=ROLES_FIX if rule.schedule else fix)
    following = timer.next_after(monitor.until)
    detail = f"It has started no run {since}." + (f" The next is due at {time_text(following)}." if following else "")
    return Health(state="waiting", detail=detail, fix="Look again after its next run, or further back with --since.")


def _found_no_traces(found: Found) -> bool:
    return _NO_TRACES in (error_text(found.run.error) or "").lower()


def _had_nothing_to_grade(found: Found) -> bool:
    is_empty = found.completed and found.pins.is_of_traces and found.run.result_counts.get("total") == 0
    return is_empty or _found_no_traces(found)
