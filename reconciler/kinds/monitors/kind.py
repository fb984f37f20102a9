"""Monitors, as the engine sees them."""

from collections.abc import Iterable, Mapping, Sequence

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.core.locations import Map
from azeval.reconciler.engine.decisions import Decision, Deletable, Observed, PlanInput, Stamped, Use
from azeval.reconciler.engine.kind import ApplyContext, Declarations, Kind, ObserveContext
from azeval.reconciler.engine.selection import select
from azeval.reconciler.kinds.monitors import prune
from azeval.reconciler.kinds.monitors.config import DesiredMonitor, check_ids, read_monitors
from azeval.reconciler.kinds.monitors.observed import ObservedMonitors
from azeval.reconciler.kinds.monitors.plan import decide_monitor
from azeval.reconciler.kinds.monitors.stamp import default_id
from azeval.schemas.plan import Change, Notice, State


class MonitorKind(Kind[DesiredMonitor]):
    name = "monitor"
    section = "monitors"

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
        yield from prune.unchecked_deletes(inputs)
        if not inputs.desired.workspace.preview:
            yield from prune.left_behind(decided, inputs)

    def apply(
        self, declared: DesiredMonitor, decision: Decision, needed: Mapping[str, State], context: ApplyContext
    ) -> Change:
        from azeval.reconciler.kinds.monitors.apply import RuleWriter

        context.shared(RuleWriter).write(declared, decision, needed)
        return decision.change

    def stamped(self, observed: Observed) -> Iterable[Stamped]:
        """Only our own that no monitor uses: a rule's stamp has no room for the owner's name."""
        return [Stamped(each.name, each.owner) for each in observed.of(ObservedMonitors).leftovers]

    def owned(self, observed: Observed, context: ObserveContext) -> Iterable[Deletable]:
        return prune.owned_rules(observed.of(ObservedMonitors))

    def uses(self, deletable: Sequence[Deletable], context: ObserveContext) -> Iterable[Use]:
        selected = select(context.desired, context.options.targets)
        written = [each.name for each in selected if each.kind == self.name and not each.is_left_out]
        return prune.uses_of_rules(context.observed(ObservedMonitors), written, context.desired)

    def delete(self, name: str, part: str, context: ApplyContext) -> None:
        from azeval.reconciler.kinds.monitors.apply import RuleWriter

        context.shared(RuleWriter).delete(part)
