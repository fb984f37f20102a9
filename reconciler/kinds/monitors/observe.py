"""Finds the rule of each declared monitor, and those of ours that are left over."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.project import Project
from azeval.reconciler.config.workspace import DEFAULT_OWNER
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.kind import ObserveContext
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.observed import ObservedEvals
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.monitors.listing import PROVISIONING_SECONDS, find_rules, read_rules
from azeval.reconciler.kinds.monitors.observed import Leftover, ObservedMonitors
from azeval.reconciler.kinds.monitors.rules import ProjectRules
from azeval.reconciler.kinds.monitors.stamp import RuleStamp, default_id, our_stamp
from azeval.schemas.rules import Rule


def observe_monitors(selected: Sequence[DesiredMonitor], context: ObserveContext) -> ObservedMonitors:
    project = context.project
    is_needed = selected or context.depth.notices
    (listed,) = context.lists.get("rules", lambda: [read_rules(project)]) if is_needed else [ProjectRules()]
    rules, matched = find_rules(project, listed, context.desired, selected)
    agents = [each.eval.agent for each in selected if each.enabled and each.watches == "responses" and each.eval.agent]
    kinds = gather(lambda name: _agent_kind(project, name), agents)
    leftovers = list(_leftovers(rules, matched, context))
    return ObservedMonitors(project.clock.utc_now(), rules, matched, leftovers, kinds)


def _leftovers(rules: ProjectRules, matched: Mapping[str, Rule], context: ObserveContext) -> Iterator[Leftover]:
    desired, in_use = context.desired, {rule.id for rule in matched.values()}
    for rule in rules.by_id.values():
        written = RuleStamp.read(rule)
        name = written.name if written else rule.display_name or ""
        by_id = (Stamp(owner=owner) for owner in desired.owners.names if rule.id == default_id(owner, name))
        stamp = our_stamp(rule, desired.owners) if written else next(by_id, None)
        if stamp is None or rule.id in in_use:
            continue
        if not (stamp.repository or stamp.commit):
            stamp = _with_origin_of_eval(stamp, rule, context)
            if not desired.owners.owns(stamp):
                continue
        if settled := rule if rule.is_settled else context.project.rules.settled(rule.id, PROVISIONING_SECONDS):
            leftover = Leftover(settled, rule.id if name in desired.of(DesiredMonitor) else name, stamp, bool(written))
            yield replace(leftover, spared=context.why_spared(leftover.address, stamp) or _whose(leftover, context))


def _with_origin_of_eval(stamp: Stamp, rule: Rule, context: ObserveContext) -> Stamp:
    """Earlier releases wrote neither repository nor commit on a rule, but the eval that it runs has them."""
    if context.options.targets and not context.options.prune:  # no eval was read, and the user named this rule
        return stamp
    evals = context.observed(ObservedEvals).evals
    found = next((Stamp.read(each.metadata) for each in evals if each.id == rule.eval_id), Stamp())
    if found.owner not in context.desired.owners.names:
        return stamp
    return stamp.applied_at(found.checkout).applied_from(found.repository)


def _whose(leftover: Leftover, context: ObserveContext) -> str | None:
    """Projects without an owner share one, so there only the eval that a rule runs shows that it is ours."""
    if context.desired.owner != DEFAULT_OWNER or context.options.targets:
        return None
    histories = context.observed(ObservedEvals).histories
    declared = [history for name, history in histories.items() if name in context.desired.of(DesiredEval)]
    if any(member.remote.id == leftover.rule.eval_id for history in declared for member in history.members):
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
