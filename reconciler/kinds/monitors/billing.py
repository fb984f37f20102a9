"""Rules that cost money which the files do not account for: ours are switched off, and the rest are reported."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.locations import Location
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.decisions import Decision, PlanInput
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.monitors.content import content_of
from azeval.reconciler.kinds.monitors.observed import Leftover, ObservedMonitors
from azeval.reconciler.kinds.monitors.plan import evals_calling
from azeval.reconciler.kinds.monitors.rules import rules_unavailable
from azeval.reconciler.kinds.monitors.stamp import RuleStamp, our_stamp
from azeval.schemas.plan import UNPROVED, Change, FieldChange, Finding, Notice, State
from azeval.schemas.rules import Rule


def switch_offs(inputs: PlanInput) -> Iterator[Decision]:
    by_name: dict[str, list[Rule]] = defaultdict(list)
    for each in _running(inputs):
        if not each.spared:
            by_name[each.name].append(each.rule)
    for name, rules in by_name.items():
        address, ids = f"monitor.{name}", [rule.id for rule in rules]
        if "monitor" in inputs.desired.cut_short and not (inputs.options.prune or inputs.options.targets):
            message = f"There is nothing under `monitors:`, as if a file was cut short, and {address} is still on."
            fix = "Restore it, or write `monitors: {}` to switch it off."
            inputs.diagnostics.error(Location(inputs.desired.workspace.settings_path), message, fix)
        change = Change(
            address=address,
            kind="monitor",
            name=name,
            action="update",
            reason="undeclared",
            before=State(id=", ".join(ids)),
            after=State(id=", ".join(ids)),
            diff=[FieldChange(path="enabled", change="changed", before=True, after=False)],
            notes=[f"It is switched off, and costs nothing. `{command('apply', '--prune')}` deletes it."],
            remote_digest=digest(ids),
        )
        detail = "It is no longer declared, but still runs and is billed."
        finding = Finding(address=address, finding="unapplied", detail=detail, resolve=[command("apply")])
        yield Decision(change, None, rules, [finding], stops_billing=True)


def _running(inputs: PlanInput) -> list[Leftover]:
    """One that is stuck in provisioning starts no run, and takes no write."""
    leftovers, targets = inputs.observed.of(ObservedMonitors).leftovers, inputs.options.targets
    chosen = (each for each in leftovers if not targets or each.address in targets)
    return [each for each in chosen if each.rule.enabled is not False and each.rule.is_settled]


def notices(decided: Mapping[str, Decision], inputs: PlanInput) -> Iterator[Notice]:
    if not inputs.options.targets:
        yield from _unread(inputs)
    for each in _running(inputs):
        if each.spared:
            detail = f"It is not declared here, and stays on and billed: {each.spared}."
            notice = UNPROVED if inputs.desired.owners.is_unproved(each.stamp) else "still_billed"
            yield Notice(address=each.address, notice=notice, detail=detail)
    for decision in decided.values():
        if isinstance(decision.declared, DesiredMonitor):
            yield from _twins(decision.declared, inputs)
            yield from _new_callers(decision.declared, decided, inputs)


def _unread(inputs: PlanInput) -> Iterator[Notice]:
    """A monitor that was removed may still be on."""
    rules, desired = inputs.observed.of(ObservedMonitors).rules, inputs.desired
    if (error := rules_unavailable(rules, needed=False)) and not desired.of(DesiredMonitor):  # else each reports it
        inputs.diagnostics.error(Location(desired.workspace.settings_path), error.message, error.suggestion or "")
        yield Notice(address="monitor.*", notice="unreadable", detail=error.message)


def _twins(declared: DesiredMonitor, inputs: PlanInput) -> Iterator[Notice]:
    """After the owner's name changed, the old rule is somebody else's."""
    observed = inputs.observed.of(ObservedMonitors)
    for rule in observed.rules.by_id.values():
        stamp, content = RuleStamp.read(rule), content_of(rule)
        if not (stamp and stamp.name == declared.name and content.enabled) or our_stamp(rule, inputs.desired.owners):
            continue
        is_alike = (content.agent, content.dataset) == (declared.eval.agent, declared.eval.dataset)
        if is_alike and rule is not observed.matched.get(declared.name):
            detail = (
                f"The rule `{rule.id}` does the same for another owner, and is billed too. If this project had that "
                "owner before, add it to `previous_owners` in azeval.yaml, and apply."
            )
            yield Notice(address=declared.address, notice="twin_rule", detail=detail)


def _new_callers(declared: DesiredMonitor, decided: Mapping[str, Decision], inputs: PlanInput) -> Iterator[Notice]:
    """A monitor that is written says this in its own cost line."""
    for each in evals_calling(declared, inputs) if decided[declared.address].change.action == "none" else ():
        if each.address in decided and decided[each.address].change.action in ("create", "new_version", "adopt"):
            detail = f"Billed: it also grades the calls that runs of `{each.name}` make to `{each.agent}`."
            yield Notice(address=declared.address, notice="grades_eval_calls", detail=detail)
