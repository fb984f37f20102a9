"""Monitors, as the engine sees them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.core.locations import Map
from azeval.reconciler.engine.decisions import Decision, Deletable, Observed, PlanInput, Stamped, Use
from azeval.reconciler.engine.desired import select
from azeval.reconciler.engine.kind import ApplyContext, Declarations, Kind, ObserveContext
from azeval.reconciler.kinds.monitors import billing, prune
from azeval.reconciler.kinds.monitors.config import DesiredMonitor, check_ids, read_monitors
from azeval.reconciler.kinds.monitors.observed import ObservedMonitors
from azeval.reconciler.kinds.monitors.plan import decide_monitor
from azeval.reconciler.kinds.monitors.stamp import default_id
from azeval.schemas.plan import Change, Notice, State


class MonitorKind(Kind[DesiredMonitor]):
    name = "monitor"
    section = "monitors"
    bills = True

    def read(self, document: Map, earlier: Declarations, context: ReadContext) -> Mapping[str, DesiredMonitor | None]:
        monitors = read_monitors(document, earlier["eval"], context)
        owner = context.workspace.owner(context.settings)
        check_ids(list(filter(None, monitors.values())), lambda name: default_id(owner, name), context.diagnostics)
        return monitors

    def observe(self, selected: Sequence[DesiredMonitor], context: ObserveContext) -> ObservedMonitors:
        from azeval.reconciler.kinds.monitors.observe import observe_monitors

        return observe_monitors(selected, context)

    def plan(self, declared: DesiredMonitor, decided: Mapping[str, Decision], inputs: PlanInput) -> Decision:
        return decide_monitor(declared, decided, inputs)

    def review(self, decided: Mapping[str, Decision], inputs: PlanInput) -> Iterable[Notice]:
        if not inputs.desired.workspace.preview:
            yield from billing.notices(decided, inputs)
            yield from prune.left_behind(decided, inputs)

    def switch_offs(self, inputs: PlanInput) -> Iterable[Decision]:
        return billing.switch_offs(inputs)

    def switch_off(self, decision: Decision, context: ApplyContext) -> None:
        from azeval.reconciler.kinds.monitors.apply import RuleWriter

        rules: list[Any] = decision.remote if isinstance(decision.remote, list) else [decision.remote]
        for rule in rules:
            context.shared(RuleWriter).switch_off(rule, decision)

    def apply(
        self, declared: DesiredMonitor, decision: Decision, needed: Mapping[str, State], context: ApplyContext
    ) -> Change:
        from azeval.reconciler.kinds.monitors.apply import RuleWriter

        context.shared(RuleWriter).write(declared, decision, needed)
        return decision.change

    def stamped(self, observed: Observed) -> Iterable[Stamped]:
        """Only our own that no monitor uses: a rule's stamp has no room for the owner's name."""
        return [Stamped(each.name, each.stamp) for each in observed.of(ObservedMonitors).leftovers]

    def owned(self, observed: Observed, context: ObserveContext) -> Iterable[Deletable]:
        return prune.owned_rules(observed.of(ObservedMonitors))

    def uses(self, deletable: Sequence[Deletable], context: ObserveContext) -> Iterable[Use]:
        selected = {each.address for each in select(context.desired, context.options.targets) if not each.is_left_out}
        monitors = context.desired.of(DesiredMonitor).values()
        written = [each.name for each in monitors if each.enabled and each.address in selected]
        return prune.uses_of_rules(context.observed(ObservedMonitors), written)

    def delete(self, name: str, part: str, context: ApplyContext) -> None:
        from azeval.reconciler.kinds.monitors.apply import RuleWriter

        context.shared(RuleWriter).delete(part)
