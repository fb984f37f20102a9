"""What to do about one monitor."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime

from azeval.reconciler.core.diffs import reversed_diff
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.engine.decisions import NEVER_APPLIED, Decision, PlanInput, change_of, finding_of
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.monitors.content import Content, content_of, content_of_body, rule_body, unaccepted
from azeval.reconciler.kinds.monitors.observed import ObservedMonitors
from azeval.reconciler.kinds.monitors.rules import STUCK_FIX, rules_unavailable
from azeval.reconciler.kinds.monitors.stamp import RuleStamp, our_stamp, rule_id_for
from azeval.reconciler.kinds.monitors.timing import Timer, time_text, timer_of
from azeval.schemas.plan import FieldChange, Finding, Notice, State
from azeval.schemas.rules import Rule

_NOT_YET_KNOWN = "(known after apply)"
_REFUSED_AGENTS = ("hosted", "external")


def decide_monitor(declared: DesiredMonitor, decided: Mapping[str, Decision], inputs: PlanInput) -> Decision:
    observed = inputs.observed.of(ObservedMonitors)
    if error := rules_unavailable(observed.rules, needed=declared.enabled):
        inputs.diagnostics.error(declared.entry.location, error.message, error.suggestion or "Try again.")
        return Decision(change_of(declared, "none", "unreadable"), declared, unreadable=error)
    _check_agent(declared, observed, inputs)
    if rule := observed.matched.get(declared.name):
        return _present(declared, rule, decided, inputs)
    if not declared.enabled:
        return Decision(change_of(declared, "none", "disabled"), declared)
    after = State(id=rule_id_for(declared, inputs.desired.owner))
    notes, remote_digest = _notes(declared, None, inputs), _remote_digest(declared, None, decided)
    change = change_of(declared, "create", "not_found", after=after, notes=notes, remote_digest=remote_digest)
    return Decision(change, declared, findings=[finding_of(declared, "missing", "It is not in the project.")])


def start_time(declared: DesiredMonitor, rule: Rule | None, now: datetime) -> datetime | None:
    """An interval with no start fires right after each write. One that is running keeps its rhythm instead."""
    if not (declared.timer and declared.timer.hours and rule and rule.enabled is not False):
        return None
    running = timer_of(rule.schedule)
    start = running.start if running else None
    following = Timer(hours=declared.timer.hours, start=start or now).next_after(now)
    return min(filter(None, (following, Timer(hours=declared.timer.hours, start=now).next_after(now))))


def evals_calling(declared: DesiredMonitor, inputs: PlanInput) -> list[DesiredEval]:
    """The evals whose calls to the agent a continuous monitor grades too, as Foundry cannot tell them from users'."""
    if not (declared.enabled and declared.watches == "responses"):
        return []
    evals = inputs.desired.of(DesiredEval).values()
    return [each for each in evals if each.target and each.target.type == "agent" and each.agent == declared.eval.agent]


def _check_agent(declared: DesiredMonitor, observed: ObservedMonitors, inputs: PlanInput) -> None:
    kind = observed.agent_kinds.get(declared.eval.agent or "")
    if declared.enabled and declared.watches == "responses" and kind in _REFUSED_AGENTS:
        message = f"`{declared.eval.agent}` is {kind}, and Foundry grades responses as they end only for prompt agents."
        fix = "Grade its traces instead: give the eval `type: traces`, and the monitor `every: 1h`."
        inputs.diagnostics.error(declared.entry.at("sample_percent"), message, fix)


def _wanted(declared: DesiredMonitor, rule: Rule, decided: Mapping[str, Decision]) -> Content:
    """With the predicted state of its eval and its dataset. One that is off is only that, until it is on again."""
    if not declared.enabled:
        return replace(content_of(rule), enabled=False)
    watched, revision = declared.eval, decided[declared.eval.address].change.after or State()
    columns = watched.rows.summary.columns if watched.rows else ()
    content = content_of_body(rule_body(declared, revision.id or _NOT_YET_KNOWN, "", columns))
    if declared.dataset_address is None:
        return content
    version = (decided[declared.dataset_address].change.after or State()).version or _NOT_YET_KNOWN
    # The columns of a dataset that is only named are read when the rule is written.
    question = content_of(rule).question if content.question and not watched.rows else content.question
    return replace(content, dataset=watched.remote_dataset, dataset_version=version, question=question)


def _present(declared: DesiredMonitor, rule: Rule, decided: Mapping[str, Decision], inputs: PlanInput) -> Decision:
    stamp, ours = RuleStamp.read(rule), our_stamp(rule, inputs.desired.owners)
    wanted, state = _wanted(declared, rule, decided), State(id=rule.id)
    diff = unaccepted(rule, wanted)
    remote_digest = _remote_digest(declared, rule, decided)
    unchanged = change_of(declared, "none", "up_to_date", before=state, after=state, remote_digest=remote_digest)
    decision = Decision(unchanged, declared, rule)

    if not rule.action.get("type"):
        detail = f"`{rule.id}` is the id of a schedule that is not an evaluation rule, such as a red team's."
        inputs.diagnostics.error(declared.entry.at("id"), detail, "Give the monitor another `id`.")
        return replace(decision, findings=[Finding(address=declared.address, finding="missing", detail=detail)])
    causes = _causes(declared, diff, decided)
    if stamp and not ours and diff:
        detail = f"The rule `{rule.id}` has another owner's stamp, and differs from the files."
        is_conflict = not inputs.options.overwrite_drift
        finding = Finding(
            address=declared.address,
            finding="content_changed",
            detail=f"{detail} To take it over, apply with --overwrite-drift." if is_conflict else detail,
            conflict=is_conflict,
            diff=reversed_diff(diff),
        )
        if is_conflict:
            return replace(decision.amended(reason="conflict"), findings=[finding])
        reason, notes = "overwrite_drift", [detail]
    elif stamp and not ours:
        return decision.amended(reason="other_owner", notes=["The rule has this content, and another owner."])
    elif failure := _failure(declared, rule):
        reason, notes, finding = "rule_failed", [failure], finding_of(declared, "rule_failed", failure)
    elif diff and stamp and stamp.seal == wanted.seal:
        detail = "It was edited in the project."
        reason, notes = "edited", [detail]
        finding = finding_of(declared, "content_changed", detail, diff=reversed_diff(diff))
    elif diff:
        reason = "dependency_changed" if causes else "content_changed"
        notes = [] if stamp else ["It has no stamp from azeval, and this write adds one."]
        finding = finding_of(declared, "unapplied", NEVER_APPLIED if stamp else "It differs from the files.", diff=diff)
    elif ours and inputs.desired.owners.must_hand_over(ours):
        reason, notes = "owner_changed", []
        finding = finding_of(declared, "unapplied", "It is still stamped for a previous owner.")
    elif stamp:
        return decision
    else:
        detail = f"The rule `{rule.id}` matches the files, but has no stamp from azeval, so no prune will delete it."
        return replace(decision, notices=[Notice(address=declared.address, notice="unstamped", detail=detail)])
    notes += _notes(declared, rule, inputs)
    updated = decision.amended(action="update", reason=reason, caused_by=causes, diff=diff, notes=notes)
    return replace(updated, findings=[finding], stops_billing=not declared.enabled)


def _remote_digest(declared: DesiredMonitor, rule: Rule | None, decided: Mapping[str, Decision]) -> str:
    """With the version of a dataset that is only named, which can move between a plan and its apply."""
    dataset = decided[declared.dataset_address].change if declared.dataset_address and declared.enabled else None
    version = dataset.after.version if dataset and dataset.after and dataset.reason == "external" else None
    return digest([version, [rule.id, rule.description, asdict(content_of(rule))] if rule else None])


def _causes(declared: DesiredMonitor, diff: Sequence[FieldChange], decided: Mapping[str, Decision]) -> list[str]:
    paths = {change.path for change in diff}
    by_path = {"eval_id": declared.eval.address, "dataset_version": declared.dataset_address}
    changed = (address for path, address in by_path.items() if address and path in paths)
    return [address for address in changed if decided[address].change.action != "none"]


def _failure(declared: DesiredMonitor, rule: Rule) -> str | None:
    """What is wrong with the rule on the service's side. One that is off, as declared, has nothing to fail at."""
    if not declared.enabled and rule.enabled is False:
        return None
    if not rule.is_settled:
        return f"It is still in the state {rule.provisioning_status}, and starts no run until that ends. {STUCK_FIX}"
    if rule.status != "succeeded":
        return f"The service could not provision it: {rule.error_text or rule.provisioning_status}"
    return f"The service disabled it: {rule.error_text}" if rule.enabled is False and rule.error_text else None


def _notes(declared: DesiredMonitor, rule: Rule | None, inputs: PlanInput) -> list[str]:
    """When it fires, and what is billed."""
    watched, timer, now = declared.eval, declared.timer, inputs.observed.of(ObservedMonitors).now
    if not declared.enabled:
        return ["It is off, so it starts no run and costs nothing."]
    if timer is None:
        most = count(24 * declared.max_per_hour, "response")
        billed = f"Billed: up to {most} a day ({declared.max_per_hour:,} an hour)."
        if callers := [each.name for each in evals_calling(declared, inputs)]:
            billed += f" That includes the calls that runs of {listed(callers)} make to this agent."
        return [
            f"From now on it grades {declared.sample_percent:g}% of the responses of `{watched.agent}`.",
            billed,
        ]
    if timer.cron:
        following = timer.next_after(now)
        when = f"Runs `{watched.name}` at `{timer.cron}` ({timer.time_zone})"
    else:
        following = start_time(declared, rule, now)
        when = f"Runs `{watched.name}` every {timer.every}" + ("" if following else ", starting right after this apply")
    runs = timer.most_per_day(now)
    if declared.watches == "traces":
        most = f"{count(runs * declared.max_traces, 'trace')} a day ({count(runs, 'run')} of {declared.max_traces:,})"
    elif watched.rows:
        rows = watched.rows.summary.count * (watched.simulation.num_conversations if watched.simulation else 1)
        most = f"{count(runs * rows, 'row')} a day ({count(runs, 'run')} of {rows:,})"
    else:
        most = f"{count(runs, 'run')} a day, each of every row in `{watched.dataset}`"
    return [f"{when}. Next run: {time_text(following)}." if following else f"{when}.", f"Billed: up to {most}."]
