"""Reads the project's rules and schedules. A project that refuses them is no error to the reader."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.project import Project
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.wording import listed
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.monitors.rules import ProjectRules
from azeval.reconciler.kinds.monitors.stamp import match_rules, rule_id_for
from azeval.schemas.errors import AzevalError
from azeval.schemas.rules import Rule

PROVISIONING_SECONDS = 30  # a rule that was just written is not drift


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
    return ProjectRules(by_id, found["rules"] is not None, errors.get("rules"), errors.get("schedules"))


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
    for rule_id, rule in gather(lambda each: project.rules.settled(each, PROVISIONING_SECONDS), ids).items():
        if rule:
            by_id[rule_id] = rule
        elif rule_id in by_id and by_id[rule_id].action.get("type"):  # a schedule that is no rule has no type
            del by_id[rule_id]
    return replace(rules, by_id=by_id), match_rules(monitors, by_id, desired.owners)


def refuse_if_monitored(project: Project, what: str, naming: Callable[[ProjectRules], Iterable[Rule]]) -> None:
    """Keeps whatever a rule or schedule names, whoever made it. Without it, that monitor would stop grading."""
    rules = read_rules(project)
    rules.check_complete()
    if ids := sorted({rule.id for rule in naming(rules)}):
        subject = f"The rule {listed(ids)} needs" if len(ids) == 1 else f"The rules {listed(ids)} need"
        fix = "For a declared monitor, change or remove it and run `azeval apply --prune`. Else do so in the portal."
        raise AzevalError(f"{subject} {what}. Nothing was deleted.", fix, code="in_use")
