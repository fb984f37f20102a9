"""The document that plan, apply and drift print, and that `plan --out` saves."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from azeval.schemas.errors import Diagnostic

FORMAT_VERSION = 1

Action = Literal["create", "new_version", "update", "adopt", "delete", "none"]
# `Change.reason` stays open, so that a reader takes the reasons of a later release.
Reason = Literal[
    "up_to_date",
    "external",
    "shared",
    "not_in_preview",
    "other_owner",
    "disabled",
    "unreadable",
    "not_found",
    "unstamped",
    "unconfirmed",
    "content_changed",
    "criteria_changed",
    "dependency_changed",
    "metadata_changed",
    "owner_changed",
    "renamed",
    "reverted",
    "edited",
    "rule_failed",
    "column_vanished",
    "dangling_pin",
    "pin_overwritten",
    "stamp_mismatch",
    "upgrade",
    "conflict",
    "overwrite_drift",
    "undeclared",
    "duplicate",
    "destroy",
]
FindingName = Literal[
    "foreign_version",
    "content_changed",
    "metadata_changed",
    "missing",
    "unapplied",
    "dangling_pin",
    "missing_deployment",
    "missing_agent",
    "rule_failed",
]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class FieldChange(Part):
    path: str
    change: Literal["added", "removed", "changed"]
    before: Any = None
    after: Any = None


class RowChange(Part):
    change: Literal["added", "removed", "changed"]
    row: str = Field(description="The row's id, or its position where rows have none.")
    preview: str | None = None
    diff: list[FieldChange] = []


class RowDiff(Part):
    added: int = 0
    removed: int = 0
    changed: int = 0
    unchanged: int = 0
    id_column: str | None = None
    shown: list[RowChange] = []


class State(Part):
    """One version of a dataset or evaluator, or one revision of an eval."""

    version: str | None = None
    id: str | None = None
    revision: int | None = None
    fingerprint: str | None = None


class PlannedCriterion(Part):
    name: str
    evaluator: str
    version: str | None
    parameters: dict[str, Any]
    mapping: dict[str, Any]


class Outcome(Part):
    status: Literal["applied", "unchanged", "failed", "skipped"]
    code: str | None = None
    error: str | None = None
    suggestion: str | None = None
    warning: str | None = Field(None, description="Declared values that the service stored differently.")


class Change(Part):
    address: str
    kind: str = Field(description="The first part of the address, such as dataset, evaluator or eval.")
    name: str
    remote_name: str | None = Field(None, description="In a preview, the name of its own copy.")
    action: Action
    reason: str
    caused_by: list[str] = []
    diff: list[FieldChange] = []
    notes: list[str] = []
    before: State | None = None
    after: State | None = Field(None, description="Predicted by plan; what the service settled on after apply.")
    row_count: int | None = None
    rows: RowDiff | None = None
    criteria: list[PlannedCriterion] = []
    pinned_runs: int | None = Field(None, description="Runs that stay with the revision being replaced.")
    deletes: list[str] = Field([], description="The versions, or eval ids, that a `delete` removes.")
    local_digest: str | None = Field(None, description="What the files declared when this was planned.")
    remote_digest: str | None = Field(None, description="What the project held when this was planned.")
    outcome: Outcome | None = None


class Finding(Part):
    address: str
    finding: FindingName
    detail: str
    conflict: bool = Field(False, description="Whether it stops plan and apply.")
    diff: list[FieldChange] = []
    rows: RowDiff | None = None
    who: str | None = None
    when: str | None = None
    resolve: list[str] = Field([], description="Commands, any one of which resolves it.")


UNPROVED = "unproved"  # the notice for what should go, and stays since it may be another repository's


class Notice(Part):
    address: str
    notice: str
    detail: str


class PlanOptions(Part):
    targets: list[str] = []
    upgrade: bool = False
    prune: bool = False
    overwrite_drift: bool = False
    destroy: bool = False
    delete_runs: bool = False


class Plan(Part):
    """What would change in a project, and where it has drifted from the files."""

    format_version: Literal[1] = 1
    project: str
    config: str | None = Field(None, description="The config file, from the project's root folder.")
    owner: str
    repository: str | None = Field(None, description="The git repository, as stamps name it.")
    preview: str | None = None
    options: PlanOptions = PlanOptions()
    changes: list[Change]
    from_main: list[Change] = Field([], description="In a preview: what applying these files to main would change.")
    drift: list[Finding] = []
    notices: list[Notice] = []
    warnings: list[Diagnostic] = []

    @property
    def pending(self) -> list[Change]:
        return [change for change in self.changes if change.action != "none"]

    @property
    def conflicts(self) -> list[Finding]:
        return [finding for finding in self.drift if finding.conflict]


class CreatedEval(Part):
    id: str | None
    name: str


class Created(Plan):
    """What `create` prints."""

    evals: list[CreatedEval]


class CreatedOne(Created, CreatedEval):
    """With one eval, its id and name also stand at the top, as they do for azd."""


class NotCreated(Plan):
    status: Literal["failed"] = "failed"
    artifacts: list[str] = Field(description="The addresses that were applied.")
    recovery_command: str


class Validated(Part):
    """What `validate` prints. It also has the declared names, under each kind's section."""

    model_config = ConfigDict(extra="allow")

    valid: Literal[True] = True
    config: str
    owner: str
    warnings: list[Diagnostic]
