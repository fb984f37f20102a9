"""From files and a project to a plan or a drift report: observe, plan, explain."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.lists import Lists
from azeval.reconciler.core.parallel import DEFAULT_PARALLELISM, gather
from azeval.reconciler.engine import saved_plans
from azeval.reconciler.engine.decisions import Decision
from azeval.reconciler.engine.desired import check_targets, select
from azeval.reconciler.engine.kind import Depth, Graph
from azeval.reconciler.engine.observe import observe
from azeval.reconciler.engine.plan import Planned, plan
from azeval.reconciler.engine.previews import as_main, as_preview, namesakes, staying, with_difference_from_main
from azeval.reconciler.engine.prune import check_can_prune, check_first_use
from azeval.reconciler.rows.remote import RemoteRows
from azeval.schemas.errors import AzevalError, ConfigError
from azeval.schemas.plan import Plan, PlanOptions

_OVERWRITES = ("new_version", "update")


@dataclass(frozen=True)
class Planner:
    project: Project
    rows: RemoteRows
    desired: Graph
    workers: int = DEFAULT_PARALLELISM
    lists: Lists = field(default_factory=Lists)  # what the command has already read

    def plan(self, options: PlanOptions, *, explained: bool = True) -> Planned:
        """Raises `ConfigError` where the files do not fit the project. Conflicts are in the plan."""
        # Only the bytes show a file that was overwritten in place, and that is drift too.
        planned = self.decide(options, Depth(every_blob=options.overwrite_drift, workers=self.workers))
        if any(item.severity == "error" for item in planned.diagnostics):
            raise ConfigError(planned.diagnostics)
        if not explained:
            return planned
        return replace(planned, decisions=self._explained(planned.decisions), on_main=self._explained(planned.on_main))

    def plan_again(self, shown: Plan, *, explained: bool = True) -> Planned:
        """For a plan that was saved, or that waited for an answer. Raises unless it would still do what it showed."""
        saved_plans.check_same_files(shown, self.desired)
        planned = self.plan(shown.options, explained=explained)
        saved_plans.check_same_remote(shown, planned)
        return planned

    def drift(self, targets: Sequence[str], *, deep: bool) -> Plan:
        depth = Depth(every_version=True, every_blob=deep, workers=self.workers)
        planned = self.decide(PlanOptions(targets=list(targets)), depth)
        return replace(planned, decisions=self._explained(planned.decisions), on_main=()).drift

    def decisions(self, targets: Sequence[str], depth: Depth) -> Sequence[Decision]:
        return self.decide(PlanOptions(targets=list(targets)), depth).decisions

    def decide(self, options: PlanOptions, depth: Depth, *, keep_lists: bool = False) -> Planned:
        """Unless `keep_lists`, the next call reads the project afresh."""
        try:
            return self._decide(options, depth)
        finally:
            if not keep_lists:
                self.lists.clear()

    def _decide(self, options: PlanOptions, depth: Depth) -> Planned:
        """What can be refused without a request is refused first."""
        if options.prune:
            check_can_prune(self.desired)
        else:
            billed = tuple(f"{kind.name}." for kind in self.desired.kinds if kind.bills)  # may be undeclared
            targets = [address for address in options.targets if not address.startswith(billed)]
            check_targets(targets, [item.address for item in self.desired.objects])
        if self.desired.workspace.preview:
            return self._decide_preview(options, depth)
        graph = self._needed_for(options)
        observed = observe(self.project, self.rows, graph, options, depth, self.lists)
        planned = plan(graph, observed, options)
        check_first_use(graph, observed, writes=any(item.change.action in _OVERWRITES for item in planned.decisions))
        if not options.destroy or self.desired.only_owners:
            return planned
        if not observed.deletable:
            self._check_path_exists()
        return replace(planned, notices=[*planned.notices, *staying(self.desired, observed)])

    def _check_path_exists(self) -> None:
        """A mistyped path makes up an owner that has nothing, which must not pass for a finished destroy."""
        workspace = self.desired.workspace
        config = workspace.shown(workspace.config_path)
        if self.desired.owner.endswith(f":{config}") and not workspace.config_path.is_file():
            message = f"There is no {config}, and nothing in the project was applied from it."
            raise AzevalError(message, "Check --path.", code="no_config")

    def _needed_for(self, options: PlanOptions) -> Graph:
        """Targets that only stop a bill need no other kind, so not even a list that fails holds them up."""
        billing = [kind for kind in self.desired.kinds if kind.bills]
        if options.prune or not options.targets:
            return self.desired
        selected = {item.kind for item in select(self.desired, options.targets)}
        return replace(self.desired, kinds=billing) if selected <= {kind.name for kind in billing} else self.desired

    def _decide_preview(self, options: PlanOptions, depth: Depth) -> Planned:
        """Main's plan says which objects can be shared. It is only read, so its errors and conflicts stop nothing."""
        main, lists = as_main(self.desired), self.lists
        main_options = PlanOptions(targets=[] if options.prune else options.targets, upgrade=options.upgrade)
        main_depth = Depth(notices=depth.notices, workers=depth.workers)
        main_observed = observe(self.project, self.rows, main, main_options, main_depth, lists)
        check_first_use(main, main_observed, writes=False)
        on_main = plan(main, main_observed, main_options)
        desired = as_preview(self.desired, on_main.decisions)
        planned = plan(desired, observe(self.project, self.rows, desired, options, depth, lists), options)
        if options.destroy:
            return replace(planned, notices=[*planned.notices, *namesakes(desired, main_observed)])
        return with_difference_from_main(planned, on_main)

    def _explained(self, decisions: Sequence[Decision]) -> list[Decision]:
        def explain(index: int) -> Decision:
            kind = self.desired.kind(decisions[index].change.kind)
            return kind.explain(decisions[index], self.project, self.rows, self.desired)

        changed = [index for index, item in enumerate(decisions) if item.declared and item.findings]
        explained = gather(explain, changed, self.workers)
        return [explained.get(index, item) for index, item in enumerate(decisions)]
