"""From files and a project to a plan or a drift report: observe, plan, explain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from providers.foundry.project import Project
from reconciler.core.parallel import DEFAULT_PARALLELISM, gather
from reconciler.engine import saved_plans
from reconciler.engine.decisions import Decision
from reconciler.engine.desired import Desired
from reconciler.engine.kind import Depth
from reconciler.engine.observe import observe
from reconciler.engine.plan import Planned, plan
from reconciler.engine.prune import check_can_prune
from reconciler.engine.selection import check_targets
from reconciler.rows.remote import RemoteRows
from schemas.errors import ConfigError
from schemas.plan import Plan, PlanOptions


@dataclass(frozen=True)
class Planner:
    project: Project
    rows: RemoteRows
    desired: Desired
    workers: int = DEFAULT_PARALLELISM

    def plan(self, options: PlanOptions, *, explained: bool = True) -> Planned:
        """Raises `ConfigError` where the files do not fit the project. Conflicts are in the plan."""
        # Only the bytes show a file that was overwritten in place, and that is drift too.
        planned = self.decide(options, Depth(every_blob=options.overwrite_drift, workers=self.workers))
        if any(item.severity == "error" for item in planned.diagnostics):
            raise ConfigError(planned.diagnostics)
        return self._explained(planned) if explained else planned

    def plan_again(self, shown: Plan, *, explained: bool = True) -> Planned:
        """For a plan that was saved, or that waited for an answer. Raises unless it would still do what it showed."""
        saved_plans.check_same_files(shown, self.desired)
        planned = self.plan(shown.options, explained=explained)
        saved_plans.check_same_remote(shown, planned)
        return planned

    def drift(self, targets: Sequence[str], *, deep: bool) -> Plan:
        depth = Depth(every_version=True, every_blob=deep, workers=self.workers)
        return self._explained(self.decide(PlanOptions(targets=list(targets)), depth)).drift

    def decisions(self, targets: Sequence[str], depth: Depth) -> Sequence[Decision]:
        return self.decide(PlanOptions(targets=list(targets)), depth).decisions

    def decide(self, options: PlanOptions, depth: Depth) -> Planned:
        """What can be refused without a request is refused first."""
        if options.prune:
            check_can_prune(self.desired)
        else:
            check_targets(options.targets, [item.address for item in self.desired.objects])
        return plan(self.desired, observe(self.project, self.rows, self.desired, options, depth), options)

    def _explained(self, planned: Planned) -> Planned:
        decisions = planned.decisions

        def explain(index: int) -> Decision:
            kind = self.desired.kind(decisions[index].change.kind)
            return kind.explain(decisions[index], self.project, self.rows, self.desired)

        changed = [index for index, item in enumerate(decisions) if item.declared and item.findings]
        explained = gather(explain, changed, self.workers)
        return replace(planned, decisions=[explained.get(index, item) for index, item in enumerate(decisions)])
