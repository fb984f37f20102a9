"""Planning proper: a pure function of what the files declare and what the project held."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.engine import prune
from azeval.reconciler.engine.decisions import Decision, Observed, PlanInput, change_of
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.engine.selection import check_targets, select
from azeval.schemas.errors import AzevalError, Diagnostic
from azeval.schemas.plan import Finding, Notice, Plan, PlanOptions

# A plan shows these as changes or as warnings.
_ONLY_IN_DRIFT = ("missing", "unapplied", "missing_agent", "missing_deployment")


@dataclass(frozen=True)
class Planned:
    """The one set of decisions behind both a plan and a drift report, so that they cannot disagree."""

    inputs: PlanInput
    decisions: Sequence[Decision]  # each after those that it depends on, and then the deletions
    notices: Sequence[Notice]  # about objects that have no decision
    diagnostics: Sequence[Diagnostic]  # an error means that the files do not fit the project
    kept: Collection[prune.PartKey] = ()
    on_main: Sequence[Decision] = ()  # in a preview, what the same files would change in main

    @property
    def plan(self) -> Plan:
        findings = [
            finding
            for decision in self.decisions
            for finding in decision.findings
            if finding.finding not in _ONLY_IN_DRIFT and decision.change.action != "adopt"
        ]
        return self._document(findings, [item for item in self.diagnostics if item.severity == "warning"])

    @property
    def drift(self) -> Plan:
        """Raises when something could not be read: "in sync" must mean that everything was seen."""
        if error := next((decision.unreadable for decision in self.decisions if decision.unreadable), None):
            raise AzevalError(f"Drift could not be determined. {error.message}", error.suggestion, code=error.code)
        return self._document([finding for decision in self.decisions for finding in decision.findings], [])

    def _document(self, findings: list[Finding], warnings: list[Diagnostic]) -> Plan:
        return Plan(
            project=self.inputs.observed.project,
            owner=self.inputs.desired.owner,
            preview=self.inputs.desired.workspace.preview,
            from_main=[decision.change for decision in self.on_main],
            options=self.inputs.options,
            changes=[decision.change for decision in self.decisions],
            drift=findings,
            notices=[*(notice for decision in self.decisions for notice in decision.notices), *self.notices],
            warnings=warnings,
        )


def plan(desired: Desired, observed: Observed, options: PlanOptions) -> Planned:
    check_targets(
        options.targets, [item.address for item in desired.objects] + [part.address for part in observed.deletable]
    )
    inputs = PlanInput(desired, observed, options, Diagnostics(desired.workspace.root))
    decided: dict[str, Decision] = {}
    for declared in select(desired, options.targets):
        if declared.is_left_out:
            decided[declared.address] = Decision(change_of(declared, "none", "not_in_preview"), declared)
        else:
            decided[declared.address] = desired.kind(declared.kind).plan(declared, decided, inputs)
    notices = [notice for kind in desired.kinds for notice in kind.review(decided, inputs)]
    diagnostics = list(dict.fromkeys([*desired.warnings, *inputs.diagnostics.found]))
    if not options.prune:
        notices += () if options.targets else prune.undeclared_notices(desired, observed)
        return Planned(inputs, list(decided.values()), notices, diagnostics)
    reasons = prune.reasons_to_keep(desired, observed)
    decisions = [*decided.values(), *prune.deletions(desired, reasons, options)]
    kept = {(part.address, part.id) for part, reason in reasons.items() if reason}
    return Planned(inputs, decisions, [*notices, *prune.kept_notices(reasons)], diagnostics, kept)


def conflict_error(document: Plan) -> AzevalError | None:
    """Why a plan must not be applied."""
    if not document.conflicts:
        return None
    addresses = listed(finding.address for finding in document.conflicts)
    fix = f"Take it into the files with `{command('pull')}`, or publish over it with --overwrite-drift."
    if document.preview:
        fix = "Publish over it with --overwrite-drift."
    if not any(finding.resolve for finding in document.conflicts):
        fix = "Its owner's apply comes first. Then plan again."
    message = f"The project holds content for {addresses} that these files did not publish. Nothing was written."
    return AzevalError(message, fix, code="conflict")
