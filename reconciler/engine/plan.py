"""Planning proper: a pure function of what the files declare and what the project held."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import listed
from azeval.reconciler.engine import prune
from azeval.reconciler.engine.decisions import Decision, Observed, PlanInput, change_of
from azeval.reconciler.engine.desired import check_targets, select
from azeval.reconciler.engine.kind import Graph
from azeval.schemas.errors import AzevalError, Diagnostic
from azeval.schemas.plan import UNPROVED, Finding, Notice, Plan, PlanOptions

# A plan shows these as changes or as warnings.
_ONLY_IN_DRIFT = ("missing", "unapplied", "missing_agent", "missing_deployment")


@dataclass(frozen=True)
class Planned:
    """The one set of decisions behind both a plan and a drift report, so that they cannot disagree."""

    graph: Graph
    inputs: PlanInput
    decisions: Sequence[Decision]  # each after those that it depends on, and then the deletions
    notices: Sequence[Notice]  # about objects that have no decision
    diagnostics: Sequence[Diagnostic]  # an error means that the files do not fit the project
    kept: Collection[prune.PartKey] = ()
    on_main: Sequence[Decision] = ()  # in a preview, what the same files would change in main
    switch_offs: Sequence[Decision] = ()  # all that stop billing, even where a deletion stands for one in `decisions`

    @property
    def only_switch_offs(self) -> "Planned":
        return replace(self, decisions=self.switch_offs, notices=(), diagnostics=())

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
        if unread := next((item for item in self.notices if item.notice == "unreadable"), None):
            raise AzevalError(f"Drift could not be determined. {unread.detail}", code="unreadable")
        return self._document([finding for decision in self.decisions for finding in decision.findings], [])

    def _document(self, findings: list[Finding], warnings: list[Diagnostic]) -> Plan:
        desired = self.inputs.desired
        return Plan(
            project=self.inputs.observed.project,
            config=desired.workspace.shown(desired.workspace.config_path),
            owner=desired.owner,
            repository=desired.owners.repository_name or None,
            preview=desired.workspace.preview,
            from_main=[decision.change for decision in self.on_main],
            options=self.inputs.options,
            changes=[decision.change for decision in self.decisions],
            drift=findings,
            notices=[*(notice for decision in self.decisions for notice in decision.notices), *self.notices],
            warnings=warnings,
        )


def plan(desired: Graph, observed: Observed, options: PlanOptions) -> Planned:
    known = [item.address for item in desired.objects] + [part.address for part in observed.deletable]
    billed = [f"{kind.name}.{item.name}" for kind in desired.kinds if kind.bills for item in kind.stamped(observed)]
    check_targets(options.targets, known + billed)
    inputs = PlanInput(desired, observed, options, Diagnostics(desired.workspace.root))
    decided: dict[str, Decision] = {}
    for declared in select(desired, options.targets):
        if declared.is_left_out:
            decided[declared.address] = Decision(change_of(declared, "none", "not_in_preview"), declared)
        else:
            decided[declared.address] = desired.kind(declared.kind).plan(declared, decided, inputs)
    notices = [notice for kind in desired.kinds for notice in kind.review(decided, inputs)]
    notices += () if options.targets else prune.other_repositories(desired, observed)
    undeclared = [decision for kind in desired.kinds for decision in kind.switch_offs(inputs)]
    switch_offs = [decision for decision in (*decided.values(), *undeclared) if decision.stops_billing]
    diagnostics = list(dict.fromkeys([*desired.warnings, *inputs.diagnostics.found]))
    reasons = prune.reasons_to_keep(desired, observed) if options.prune else {}
    deletions = list(prune.deletions(desired, reasons, options))
    deleted = {decision.change.address for decision in deletions}
    decisions = [*decided.values(), *(item for item in undeclared if item.change.address not in deleted), *deletions]
    if not (options.prune or options.targets):
        notices += prune.undeclared_notices(desired, observed, {decision.change.address for decision in undeclared})
    kept = {(part.address, part.id) for part, reason in reasons.items() if reason}
    notices += prune.kept_notices(reasons, desired.owners, options)
    return Planned(desired, inputs, decisions, notices, diagnostics, kept, switch_offs=switch_offs)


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
    done = [change.address for change in document.changes if change.outcome and change.outcome.status == "applied"]
    written = f"Nothing was written, except to switch off {listed(done)}." if done else "Nothing was written."
    message = f"The project holds content for {addresses} that these files did not publish. {written}"
    return AzevalError(message, fix, code="conflict")


def unproved_error(document: Plan) -> AzevalError | None:
    """Why an apply that did all it planned has still not done what it was asked."""
    if not (notices := [notice for notice in document.notices if notice.notice == UNPROVED]):
        return None
    addresses = listed(dict.fromkeys(notice.address for notice in notices))
    message = f"Nothing shows that this repository applied {addresses}, so azeval could not finish."
    return AzevalError(message, notices[0].detail, code="other_repository")
