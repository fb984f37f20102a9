"""From files and a project to a plan or a drift report: observe, decide, explain."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from providers.foundry.project import Project
from reconciler.core.diagnostics import Diagnostics
from reconciler.core.parallel import DEFAULT_PARALLELISM, gather
from reconciler.engine.decisions import Decision, PlanInput
from reconciler.engine.desired import Desired
from reconciler.engine.explain import explain
from reconciler.engine.kind import Depth
from reconciler.engine.observe import observe
from reconciler.engine.plan import decide, undeclared_notices, warn_of_absences
from reconciler.engine.prune import Pruning, check_can_prune, decide_pruning, read_leftovers
from reconciler.engine.selection import Selection, check_targets, select
from reconciler.kinds.evals.presence import named_by
from reconciler.rows.remote import RemoteRows
from schemas.errors import AzevalError, ConfigError, Diagnostic
from schemas.plan import Finding, Notice, Plan, PlanOptions

_SHOWN_AS_CHANGES = ("missing", "unapplied")


@dataclass(frozen=True)
class Planned:
    plan: Plan
    decisions: Sequence[Decision]
    kept: frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Planner:
    project: Project
    rows: RemoteRows
    desired: Desired
    workers: int = DEFAULT_PARALLELISM

    def plan(self, options: PlanOptions, *, explained: bool = True) -> Planned:
        """Raises `ConfigError` where the files do not fit the project. Conflicts are in the plan."""
        declared = [item.address for item in self.desired.objects]
        if options.prune:
            check_can_prune(self.desired)
        else:
            check_targets(options.targets, declared)
        # Only the bytes show a dataset that was overwritten in place, and that is drift too.
        depth = Depth(every_blob=options.overwrite_drift, every_column=options.upgrade, workers=self.workers)
        inputs, selection, decisions = self.decide(options, depth)
        warn_of_absences(inputs, selection)
        warnings = self._warnings(inputs.diagnostics)

        pruning = Pruning(notices=[] if options.targets else list(undeclared_notices(inputs)))
        if options.prune:
            leftovers = read_leftovers(self.project, inputs)
            check_targets(options.targets, declared + leftovers.addresses)
            pruning = decide_pruning(leftovers, inputs)
        decisions = [*(self._explained(decisions) if explained else decisions), *pruning.decisions]
        findings = [
            finding
            for decision in decisions
            for finding in decision.findings
            if finding.finding not in _SHOWN_AS_CHANGES and decision.change.action != "adopt"
        ]
        return Planned(self._document(options, decisions, findings, pruning.notices, warnings), decisions, pruning.kept)

    def drift(self, targets: Sequence[str], *, deep: bool) -> Plan:
        """Raises when something could not be read: "in step" must mean that everything was seen."""
        check_targets(targets, [item.address for item in self.desired.objects])
        options = PlanOptions(targets=list(targets))
        inputs, selection, decisions = self.decide(options, Depth(True, deep, workers=self.workers))
        observed = inputs.observed
        unreadable = [state.unreadable for name, state in observed.datasets.items() if self.desired.datasets[name].rows]
        if failure := next(filter(None, [observed.presence.failure, *unreadable]), None):
            raise AzevalError(
                f"Drift could not be determined. {failure.message}", failure.suggestion, code=failure.code
            )
        decisions = self._explained(decisions)
        findings = [finding for decision in decisions for finding in decision.findings]
        findings += _absences(inputs, selection)
        return self._document(options, decisions, findings, [] if targets else undeclared_notices(inputs), [])

    def decisions(self, targets: Sequence[str], depth: Depth) -> list[Decision]:
        return self.decide(PlanOptions(targets=list(targets)), depth)[2]

    def decide(self, options: PlanOptions, depth: Depth) -> tuple[PlanInput, Selection, list[Decision]]:
        selection = select(self.desired, options.targets)
        observed = observe(self.project, self.rows, self.desired, selection, depth)
        inputs = PlanInput(self.desired, observed, options, Diagnostics(self.desired.workspace.root))
        return inputs, selection, decide(inputs, selection)

    def _explained(self, decisions: Sequence[Decision]) -> list[Decision]:
        def one(index: int) -> Decision:
            return explain(decisions[index], self.project, self.rows, self.desired.settings.id_column)

        return list(gather(one, range(len(decisions)), self.workers).values())

    def _warnings(self, diagnostics: Diagnostics) -> list[Diagnostic]:
        try:
            return list(dict.fromkeys([*self.desired.warnings, *diagnostics.conclude()]))
        except ConfigError as error:
            raise ConfigError([*self.desired.warnings, *error.diagnostics]) from None

    def _document(
        self,
        options: PlanOptions,
        decisions: Sequence[Decision],
        findings: list[Finding],
        notices: Iterable[Notice],
        warnings: list[Diagnostic],
    ) -> Plan:
        return Plan(
            project=self.project.endpoint.label,
            owner=self.desired.owner,
            options=options,
            changes=[decision.change for decision in decisions],
            drift=findings,
            notices=[*(notice for decision in decisions for notice in decision.notices), *notices],
            warnings=warnings,
        )


def _absences(inputs: PlanInput, selection: Selection) -> Iterator[Finding]:
    for declared in selection.evals:
        for kind, name in sorted({key for key, _ in named_by(declared)} & inputs.observed.presence.missing):
            agent = kind == "agent"
            yield Finding(
                address=declared.address,
                finding="missing_agent" if agent else "missing_deployment",
                detail=f"The project has no {'agent' if agent else 'model deployment'} `{name}`.",
                resolve=["azd deploy" if agent else "azd provision"],
            )
