"""Reads the project's rules and schedules. A project that refuses them is no error here."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.project import Project
from azeval.reconciler.config.workspace import DEFAULT_OWNER
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.engine.kind import ObserveContext
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.observed import ObservedEvals
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.monitors.observed import Leftover, ObservedMonitors, ProjectRules
from azeval.reconciler.kinds.monitors.stamp import RuleStamp, default_id, match_rules, our_stamp, rule_id_for
from azeval.schemas.rules import Rule

_PROVISIONING_SECONDS = 30  # a rule that was just written is not drift


def observe_monitors(selected: Sequence[DesiredMonitor], context: ObserveContext) -> ObservedMonitors:
    project = context.project
    (listed,) = context.lists.get("rules", lambda: [read_rules(project)])
    rules, matched = find_rules(project, listed, context.desired, selected)
    agents = [each.eval.agent for each in selected if each.enabled and each.watches == "responses" and each.eval.agent]
    kinds = gather(lambda name: _agent_kind(project, name), agents)
    leftovers = list(_leftovers(rules, matched, context))
    return ObservedMonitors(datetime.fromtimestamp(project.clock.now(), UTC), rules, matched, leftovers, kinds)


def read_rules(project: Project) -> ProjectRules:
    """The two lists, side by side. Their errors are in the result."""
    reads: dict[str, Callable[[], Any]] = {"rules": project.rules.all, "schedules": project.rules.schedules}
    errors: dict[str, ServiceError] = {}

    def read(key: str) -> Any:
        try:
            return reads[key]()
        except ServiceError as error:
            errors[key] = error
            return []

    found = gather(read, reads)
    rules = [*(schedule.as_rule() for schedule in found["schedules"] or ()), *(found["rules"] or ())]
    by_id = {rule.id: rule for rule in rules}
    is_refused = bool(errors) and all(error.status in (400, 401, 403) for error in errors.values())
    return ProjectRules(by_id, found["rules"] is not None, errors.get("rules"), errors.get("schedules"), is_refused)


def find_rules(
    project: Project, rules: ProjectRules, desired: Desired, selected: Collection[DesiredMonitor]
) -> tuple[ProjectRules, dict[str, Rule]]:
    """Everybody's, and by name those of the declared monitors. A list may lag, so `selected` are read by id."""
    monitors = desired.of(DesiredMonitor).values()
    matched = match_rules(monitors, rules.by_id, desired.owners)
    if not selected or rules.rules_error or not rules.is_served:
        return rules, matched
    ids = [matched[each.name].id if each.name in matched else rule_id_for(each, desired.owner) for each in selected]
    by_id = dict(rules.by_id)
    for rule_id, rule in gather(lambda each: project.rules.settled(each, _PROVISIONING_SECONDS), ids).items():
        if rule:
            by_id[rule_id] = rule
        elif rule_id in by_id and by_id[rule_id].action.get("type"):  # a schedule that is no rule has no type
            del by_id[rule_id]
    return replace(rules, by_id=by_id), match_rules(monitors, by_id, desired.owners)


def _leftovers(rules: ProjectRules, matched: Mapping[str, Rule], context: ObserveContext) -> Iterator[Leftover]:
    desired, in_use = context.desired, {rule.id for rule in matched.values()}
    for rule in rules.by_id.values():
        written = RuleStamp.read(rule)
        name = written.name if written else rule.display_name or ""
        by_id = (Stamp(owner=owner) for owner in desired.owners.names if rule.id == default_id(owner, name))
        stamp = our_stamp(rule, desired.owners) if written else next(by_id, None)
        if stamp is None or rule.id in in_use:
            continue
        if settled := rule if rule.is_settled else context.project.rules.settled(rule.id, _PROVISIONING_SECONDS):
            leftover = Leftover(settled, rule.id if name in desired.of(DesiredMonitor) else name, stamp, bool(written))
            yield replace(leftover, spared=context.why_spared(leftover.address, stamp) or _whose(leftover, context))


def _whose(leftover: Leftover, context: ObserveContext) -> str | None:
    """Projects without an owner share one, so there only the eval that a rule runs shows that it is ours."""
    if leftover.stamp.owner != DEFAULT_OWNER or leftover.address in context.options.targets:
        return None
    histories = context.observed(ObservedEvals).histories
    declared = [history for name, history in histories.items() if name in context.desired.of(DesiredEval)]
    if context.desired.owner != DEFAULT_OWNER or any(
        member.remote.id == leftover.rule.eval_id for history in declared for member in history.members
    ):
        return None
    return f"any project without an owner may have made it. `{command('apply', '--target', leftover.address)}` stops it"


def _agent_kind(project: Project, name: str) -> str:
    """Empty where it cannot be read. The eval reports that, and the service has the last word."""
    try:
        agent = project.agent(name)
    except ServiceError:
        return ""
    definition = (agent.versions.get("latest") or {}).get("definition") if agent else None
    return str(definition.get("kind") or "").lower() if isinstance(definition, dict) else ""
