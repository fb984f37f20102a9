"""Which rules a prune may delete, what any rule keeps from it, and which are left on something old."""

from collections.abc import Collection, Iterator, Mapping

from azeval.reconciler.engine.decisions import Decision, Deletable, PlanInput, Use
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.evals.plan import EvalDecision
from azeval.reconciler.kinds.monitors.content import content_of
from azeval.reconciler.kinds.monitors.observed import ObservedMonitors
from azeval.schemas.plan import Notice
from azeval.schemas.remote import version_order
from azeval.schemas.rules import Rule

_NO_STAMP = "its id is azeval's, but it has no stamp. Delete it in the portal"


def owned_rules(observed: ObservedMonitors) -> Iterator[Deletable]:
    observed.rules.check_complete()
    for each in observed.leftovers:
        kept = None if each.is_stamped else _NO_STAMP
        yield Deletable("monitor", each.name, each.rule.id, f"The rule `{each.rule.id}`", kept, stamp=each.stamp)


def uses_of_rules(observed: ObservedMonitors, repointed: Collection[str]) -> Iterator[Use]:
    """`repointed` are the monitors that this apply writes first. Apply looks again before it deletes."""
    moving = {rule.id for name, rule in observed.matched.items() if name in repointed}
    for rule in observed.rules.by_id.values():
        if rule.id not in moving:
            content, reason, holder = content_of(rule), f"the rule `{rule.id}` names it", ("monitor", rule.id)
            if content.eval_id:
                yield Use("eval", None, content.eval_id, reason, holder)
            if content.dataset:
                yield Use("dataset", content.dataset, content.dataset_version, reason, holder)


def left_behind(decided: Mapping[str, Decision], inputs: PlanInput) -> Iterator[Notice]:
    """For each rule that this plan does not manage, and that will name an old revision or version."""
    observed = inputs.observed.of(ObservedMonitors)
    names = {rule.id: name for name, rule in observed.matched.items()}
    going = {each.rule.id for each in observed.leftovers if not each.spared}
    for rule in observed.rules.by_id.values():
        name = names.get(rule.id)
        if rule.id in going or (name and f"monitor.{name}" in decided):
            continue
        who = (
            f"monitor.{name} is not among the targets, so it"
            if name
            else f"The rule `{rule.id}` is not declared here, and"
        )
        fix = "" if name else " Repoint it, or declare it under `monitors` with its `id`."
        for address, old, new in _outdated(rule, decided):
            yield Notice(address=address, notice="rule_left_behind", detail=f"{who} stays on {old}, not {new}.{fix}")


def _outdated(rule: Rule, decided: Mapping[str, Decision]) -> Iterator[tuple[str, str, str]]:
    content = content_of(rule)
    for address, decision in decided.items():
        if (after := decision.change.after) is None:
            continue
        if isinstance(decision, EvalDecision) and decision.history and rule.eval_id != after.id:
            for member in decision.history.members:
                if member.remote.id == rule.eval_id:
                    yield address, f"revision {member.number} ({rule.eval_id})", f"revision {after.revision}"
        is_its_dataset = (
            isinstance(decision.declared, DesiredDataset) and decision.declared.remote_name == content.dataset
        )
        if is_its_dataset and version_order(content.dataset_version or "") < version_order(after.version or ""):
            yield address, f"version {content.dataset_version}", f"version {after.version}"
