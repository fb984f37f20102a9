"""A planned change, together with what apply and drift need to act on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reconciler.core.declared import Declared
from reconciler.core.diagnostics import Diagnostics
from reconciler.core.fingerprints import digest
from reconciler.core.suggestions import command
from reconciler.engine.desired import Desired
from reconciler.engine.observed import Observed
from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.kinds.evals.desired import DesiredEval
from reconciler.kinds.evals.revisions import RevisionHistory
from reconciler.kinds.evaluators.config import DesiredEvaluator
from schemas.plan import Action, Change, Finding, FindingName, Notice, PlannedCriterion, PlanOptions
from schemas.remote import DatasetVersion, Eval, EvaluatorVersion

NEVER_APPLIED = "The files have edits that were never applied."


@dataclass(frozen=True)
class PlanInput:
    """All that a rule may look at."""

    desired: Desired
    observed: Observed
    options: PlanOptions
    diagnostics: Diagnostics


@dataclass(frozen=True)
class Decision:
    change: Change
    declared: Declared | None = None  # None for a deletion
    remote: DatasetVersion | EvaluatorVersion | Eval | None = None  # what is updated, or published after
    history: RevisionHistory | None = None
    criteria: Sequence[PlannedCriterion] = ()  # unlike those in `change`, with no value hidden
    findings: Sequence[Finding] = ()
    notices: Sequence[Notice] = ()


def change_of(declared: Declared, action: Action, reason: str, **details: Any) -> Change:
    return Change(
        address=declared.address,
        kind=declared.kind,
        name=declared.name,
        action=action,
        reason=reason,
        local_digest=local_digest(declared),
        **details,
    )


def in_place_fields(declared: Declared) -> Mapping[str, Any]:
    """What is updated without a new version."""
    if isinstance(declared, DesiredDataset):
        return declared.tags
    if isinstance(declared, DesiredEvaluator):
        return declared.catalog
    assert isinstance(declared, DesiredEval)
    return {
        "name": declared.name,
        "description": declared.description,
        "dataset": declared.dataset,
        "target": declared.subject,
    }


def local_digest(declared: Declared) -> str:
    assert isinstance(declared, DesiredDataset | DesiredEvaluator | DesiredEval)
    pin = declared.id if isinstance(declared, DesiredEval) else declared.version
    return digest([declared.fingerprint, pin, in_place_fields(declared)])


def who_and_when(remote: EvaluatorVersion | Eval, *, modified: bool) -> dict[str, Any]:
    """The service names a version's creator, but often not whoever edited it."""
    who, when = (remote.modified_by, remote.modified_at) if modified else (remote.created_by, remote.created_at)
    if isinstance(who, dict):
        who = next((who[key] for key in ("name", "userName", "upn", "id") if who.get(key)), None)
    return {"who": str(who) if who else None, "when": when.isoformat(timespec="seconds") if when else None}


def finding_of(declared: Declared, name: FindingName, detail: str, **details: Any) -> Finding:
    """One that an apply resolves."""
    return Finding(address=declared.address, finding=name, detail=detail, resolve=[command("apply")], **details)
