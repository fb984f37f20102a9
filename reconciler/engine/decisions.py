"""What planning takes and gives. All of it is plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, ClassVar, Self, TypeVar

from azeval.reconciler.core.declared import Declared
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.engine.desired import Desired
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import Action, Change, Finding, FindingName, Notice, PlanOptions, Reason

NEVER_APPLIED = "The files have edits that were never applied."


class Observation:
    """What the project held of one kind."""

    kind: ClassVar[str]


O = TypeVar("O", bound=Observation)  # noqa: E741


@dataclass(frozen=True)
class Stamped:
    """An object that the project's lists show with a stamp."""

    name: str
    stamp: Stamp
    written_at: datetime | None = None
    refers_to: Sequence[str] = ()  # addresses


@dataclass(frozen=True)
class Deletable:
    """One version or revision of an object that is no longer declared, and of which some part is ours."""

    kind: str
    name: str
    id: str
    label: str  # how a notice calls it
    kept: str | None = None  # why it must stay, whatever else goes
    reason: Reason = "undeclared"
    loses: str | None = None  # what goes with it
    stamp: Stamp = field(default=Stamp(), compare=False)  # of the object's last apply

    @property
    def address(self) -> str:
        return f"{self.kind}.{self.name}"


@dataclass(frozen=True)
class Use:
    """Something in the project that needs an object to stay."""

    kind: str
    name: str | None  # None where `id` alone says which
    id: str | None  # None for every version
    reason: str
    holder: tuple[str, str] | None = None  # the kind and id of what needs it; the use ends when that is deleted

    def needs(self, part: Deletable) -> bool:
        return self.kind == part.kind and self.name in (None, part.name) and self.id in (None, part.id)


@dataclass(frozen=True)
class Observed:
    """What a project held when it was read. Planning needs nothing else from it."""

    project: str
    by_kind: Mapping[str, Observation]
    # These are read only for a prune.
    deletable: Sequence[Deletable] = ()
    uses: Sequence[Use] = ()
    stamped: Sequence[Stamped] = ()  # of every kind

    def of(self, observation: type[O]) -> O:
        found = self.by_kind[observation.kind]
        assert isinstance(found, observation)
        return found


@dataclass(frozen=True)
class PlanInput:
    """All that a rule may look at, and where it reports what does not fit the project."""

    desired: Desired
    observed: Observed
    options: PlanOptions
    diagnostics: Diagnostics


@dataclass(frozen=True)
class Decision:
    """A planned change, together with what apply and drift need to act on it."""

    change: Change
    declared: Declared | None = None  # None for what is no longer declared
    remote: object = None  # what is updated, or published after
    findings: Sequence[Finding] = ()
    notices: Sequence[Notice] = ()
    unreadable: AzevalError | None = None  # why something could not be seen: a plan goes on, and drift cannot
    stops_billing: bool = False  # it needs nothing else, and not even a conflict holds it up

    def amended(self, **fields: Any) -> Self:
        return replace(self, change=self.change.model_copy(update=fields))

    def unexplained(self, what: str, error: Exception) -> Self:
        """For a detail that could not be read, and that no decision depends on."""
        note = " ".join(filter(None, (f"{what}: {error}", getattr(error, "suggestion", None))))
        findings = [item.model_copy(update={"detail": f"{item.detail} {note}"}) for item in self.findings]
        return replace(self.amended(notes=[*self.change.notes, note]), findings=findings)


def change_of(declared: Declared, action: Action, reason: Reason, **details: Any) -> Change:
    return Change(
        address=declared.address,
        kind=declared.kind,
        name=declared.name,
        remote_name=declared.remote_name
        if declared.remote_name != declared.name and not declared.is_left_out
        else None,
        action=action,
        reason=reason,
        local_digest=declared.local_digest,
        **details,
    )


def finding_of(declared: Declared, name: FindingName, detail: str, **details: Any) -> Finding:
    """One that an apply resolves."""
    return Finding(address=declared.address, finding=name, detail=detail, resolve=[command("apply")], **details)
