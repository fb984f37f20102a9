"""What to do about one eval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from azeval.reconciler.core.diffs import reversed_diff
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.previews import is_same_object
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.decisions import (
    NEVER_APPLIED,
    Decision,
    PlanInput,
    change_of,
    finding_of,
)
from azeval.reconciler.kinds.evals import diffs as eval_diffs
from azeval.reconciler.kinds.evals.criteria import Draft, draft_criteria
from azeval.reconciler.kinds.evals.desired import DesiredCriterion, DesiredEval
from azeval.reconciler.kinds.evals.matching import StaleReason, can_adopt, stale_reasons
from azeval.reconciler.kinds.evals.notices import (
    absences,
    duplicate_notices,
    history_hints,
    upgrade_notices,
    withdrawn_builtins,
)
from azeval.reconciler.kinds.evals.observed import ObservedEvals
from azeval.reconciler.kinds.evals.revisions import Revision, RevisionHistory
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator
from azeval.reconciler.kinds.evaluators.stored import holds
from azeval.schemas.plan import Action, Finding, FindingName, PlannedCriterion, Reason, State
from azeval.schemas.remote import Eval, age_order, who_and_when

_UNPINNED = "Its criteria follow the latest evaluator versions; the next revision pins them."
_FINDING_FOR_REASON: dict[Reason, FindingName] = {
    "dangling_pin": "dangling_pin",
    "pin_overwritten": "content_changed",
    "stamp_mismatch": "content_changed",
}


@dataclass(frozen=True)
class EvalDecision(Decision):
    history: RevisionHistory | None = None
    criteria: Sequence[PlannedCriterion] = ()  # unlike those in `change`, with no value hidden
    predicted: Mapping[str, str] = field(default_factory=dict)  # by label, the evaluator whose next version it pins
    companions: Sequence[Eval] = ()  # the evals that hold regrades and the runs of called agents


def decide_eval(declared: DesiredEval, decided: Mapping[str, Decision], inputs: PlanInput) -> EvalDecision:
    observed = inputs.observed.of(ObservedEvals)
    if declared.id:
        decision = _bound(declared, inputs)
    else:
        decision = _managed(declared, observed.histories.get(declared.name), decided, inputs)
    findings = [*decision.findings, *absences(declared, inputs)]
    return replace(decision, findings=findings, unreadable=observed.presence.error, companions=observed.regrades)


def _managed(
    declared: DesiredEval, history: RevisionHistory | None, decided: Mapping[str, Decision], inputs: PlanInput
) -> EvalDecision:
    draft = draft_criteria(declared, history.head if history else None, decided, inputs)
    if history is None:
        decision = _adopted(declared, draft, None, inputs) or _created(declared, draft, inputs)
    else:
        unchanged = history.head.stamp.fingerprint == declared.fingerprint
        found = list(stale_reasons(declared, draft, history.head, inputs)) if unchanged else []
        if unchanged and not found:
            decision = _in_place(declared, draft, history, inputs)
        else:
            adopted = None if unchanged else _adopted(declared, draft, history, inputs)
            decision = adopted or _replaced(declared, draft, history, found, inputs)
    inputs.diagnostics.absorb(draft.diagnostics, errors=decision.change.action in ("create", "new_version"))
    duplicates = duplicate_notices(
        declared, decision.remote.id if isinstance(decision.remote, Eval) else None, history, inputs
    )
    versions = {item.name: item.version for item in decision.criteria}
    predicted = {}
    for item in declared.criteria:
        dependency = decided[f"evaluator.{item.evaluator}"].change if item.content else None
        if dependency and dependency.after and dependency.after.version == versions.get(item.label):
            predicted[item.label] = dependency.address
    return replace(decision, notices=[*decision.notices, *duplicates], predicted=predicted)


def _bound(declared: DesiredEval, inputs: PlanInput) -> EvalDecision:
    remote = next((item for item in inputs.observed.of(ObservedEvals).evals if item.id == declared.id), None)
    if remote is None:
        detail = f"The project has no eval with the id `{declared.id}`."
        inputs.diagnostics.error(
            declared.entry.at("id"), detail, "Correct it, or remove `id` to let azeval create the eval."
        )
        finding = Finding(address=declared.address, finding="missing", detail=detail, resolve=[command("list")])
        return EvalDecision(change_of(declared, "none", "not_found"), declared, findings=[finding])
    state = State(id=remote.id)
    return EvalDecision(change_of(declared, "none", "external", before=state, after=state), declared, remote)


def _created(declared: DesiredEval, draft: Draft, inputs: PlanInput) -> EvalDecision:
    has_namesakes = declared.remote_name in inputs.observed.of(ObservedEvals).unstamped_evals
    notes = ["An eval of this name exists, but its criteria differ from the file's."] if has_namesakes else []
    hints = list(history_hints(declared, inputs))
    change = change_of(
        declared,
        "create",
        "not_found",
        after=State(revision=1, fingerprint=declared.fingerprint),
        notes=[*notes, *hints, *draft.notes],
        criteria=eval_diffs.for_display(draft.criteria),
    )
    finding = finding_of(declared, "missing", " ".join(["It is not in the project.", *hints]))
    return EvalDecision(change, declared, criteria=draft.criteria, findings=[finding])


def _adopted(
    declared: DesiredEval, draft: Draft, history: RevisionHistory | None, inputs: PlanInput
) -> EvalDecision | None:
    """An unstamped eval that matches the files. Beside a history it must be a later revision that lost its stamp."""
    observed = inputs.observed.of(ObservedEvals)

    def follows_history(remote: Eval) -> bool:
        is_pinned = not Revision(remote, Stamp()).unpinned
        return history is None or (is_pinned and age_order(remote)[0] >= age_order(history.head.remote)[0])

    def preference(remote: Eval) -> tuple[bool, Any]:
        last_run = observed.last_runs.get(remote.id)
        return (True, (last_run, remote.id)) if last_run else (False, age_order(remote))

    namesakes = filter(follows_history, observed.unstamped_evals.get(declared.remote_name, ()))
    matching = [remote for remote in namesakes if can_adopt(declared, draft, remote, inputs)]
    if not matching:
        return None
    remote = max(matching, key=preference)
    revision = Revision(
        remote, Stamp(pins=",".join(_drafted_version(draft, item.name) for item in remote.testing_criteria))
    )
    stored = eval_diffs.stored_criteria(revision)
    change = change_of(
        declared,
        "adopt",
        "unstamped",
        before=State(id=remote.id),
        after=State(id=remote.id, revision=history.head.number + 1 if history else 1, fingerprint=declared.fingerprint),
        notes=[_UNPINNED] if revision.unpinned else [],
        criteria=eval_diffs.for_display(stored),
        remote_digest=_remote_digest(remote),
    )
    finding = finding_of(declared, "metadata_changed", f"{remote.id} matches the files, but has no stamp from azeval.")
    return EvalDecision(change, declared, remote, [finding], history=history, criteria=stored)


def _drafted_version(draft: Draft, label: str) -> str:
    return next(item.version or "" for item in draft.criteria if item.name == label)


def _in_place(declared: DesiredEval, draft: Draft, history: RevisionHistory, inputs: PlanInput) -> EvalDecision:
    head, diff = history.head, history.head.stamp.unaccepted(eval_diffs.in_place_diff(history.head, declared))
    findings = list(withdrawn_builtins(declared, head, inputs))
    action: Action = "update"
    reason: Reason
    if any(inputs.desired.owners.must_hand_over(member.stamp) for member in history.members):
        reason = "owner_changed"
        findings.append(finding_of(declared, "unapplied", "It is still stamped for a previous owner."))
    elif not diff and history.name == declared.name:
        action, reason = "none", "up_to_date"
    elif head.stamp.seals(declared.in_place_fields):
        reason, authorship = "metadata_changed", who_and_when(head.remote, modified=True)
        detail = "It was edited in the project."
        findings.append(finding_of(declared, "metadata_changed", detail, diff=reversed_diff(diff), **authorship))
    else:
        reason = "metadata_changed" if history.name == declared.name else "renamed"
        findings.append(finding_of(declared, "unapplied", NEVER_APPLIED, diff=diff))
    state, stored = _state(head), eval_diffs.stored_criteria(head)
    change = change_of(
        declared,
        action,
        reason,
        before=state,
        after=state,
        diff=diff,
        criteria=eval_diffs.for_display(stored),
        remote_digest=_remote_digest(head.remote),
    )
    notices = list(upgrade_notices(declared, draft, head, inputs))
    return EvalDecision(change, declared, head.remote, findings, notices, history=history, criteria=stored)


def _replaced(
    declared: DesiredEval,
    draft: Draft,
    history: RevisionHistory,
    found: Sequence[StaleReason],
    inputs: PlanInput,
) -> EvalDecision:
    head = history.head
    earlier = next((item for item in history.revisions[1:] if _can_return_to(item, declared, draft, inputs)), None)
    criteria = eval_diffs.stored_criteria(earlier) if earlier else draft.criteria
    diff = eval_diffs.content_diff(head, declared, criteria)
    edited = [f"evaluator.{item.evaluator}" for item in declared.criteria if _pins_other_content(head, item, inputs)]
    causes = list(dict.fromkeys([*edited, *(stale.cause for stale in found if stale.cause)]))
    notes = list(dict.fromkeys(stale.detail for stale in found))
    reason: Reason = "dependency_changed" if causes else "criteria_changed"
    if found:
        reason = found[0].reason
    if earlier:
        reason = "reverted"
        notes.append(f"Goes back to revision {earlier.number}, and continues that eval's run history.")
    elif not (diff or found or causes):
        notes.append("Its criteria read the same, but the files declare them or their evaluators another way.")
    notes += () if earlier else draft.notes
    diff += head.stamp.unaccepted(eval_diffs.in_place_diff(head, declared))
    change = change_of(
        declared,
        "update" if earlier else "new_version",
        reason,
        caused_by=causes,
        before=_state(head),
        after=State(
            id=earlier.remote.id if earlier else None, revision=head.number + 1, fingerprint=declared.fingerprint
        ),
        diff=diff,
        notes=notes,
        criteria=eval_diffs.for_display(criteria),
        remote_digest=_remote_digest(head.remote),
    )
    findings = [
        finding_of(declared, _FINDING_FOR_REASON.get(stale.reason, "unapplied"), stale.detail) for stale in found
    ]
    findings = findings or [finding_of(declared, "unapplied", NEVER_APPLIED, diff=diff)]
    return EvalDecision(
        change, declared, earlier.remote if earlier else None, findings, history=history, criteria=criteria
    )


def _pins_other_content(head: Revision, item: DesiredCriterion, inputs: PlanInput) -> bool:
    """Whether the evaluator itself changed. A higher version may well hold the same content again."""
    stored = next((found for found in head.criteria if found.name == item.label), None)
    if not item.content or stored is None or not is_same_object(stored.evaluator_name or "", item.evaluator):
        return False
    pinned = inputs.observed.of(ObservedEvals).evaluator(stored.evaluator_name or "", head.pins[item.label])
    return not holds(pinned, inputs.desired.of(DesiredEvaluator)[item.evaluator])


def _can_return_to(earlier: Revision, declared: DesiredEval, draft: Draft, inputs: PlanInput) -> bool:
    if (
        earlier.unpinned
        or earlier.stamp.fingerprint != declared.fingerprint
        or any(stale_reasons(declared, draft, earlier, inputs))
    ):
        return False
    carried = zip(declared.criteria, draft.criteria, strict=True)
    return all(item.content or earlier.pins[item.label] == drafted.version for item, drafted in carried)


def _state(revision: Revision) -> State:
    return State(id=revision.remote.id, revision=revision.number, fingerprint=revision.stamp.fingerprint)


def _remote_digest(remote: Eval) -> str:
    return digest([remote.id, remote.name, remote.metadata])
