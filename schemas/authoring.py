"""The `-o json` documents of the commands that write files or manage single objects."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer
from pydantic.alias_generators import to_camel

from azeval.schemas.errors import Diagnostic
from azeval.schemas.jobs import JobKind

Wire = Literal["hook", "service", "none"]
EvalSource = Literal["traces", "dataset"]
InitStatus = Literal["added", "replaced", "unchanged"]
JobStatus = Literal["submitted", "succeeded", "failed", "catalog_failed"]
PublishStatus = Literal["published", "updated", "unchanged"]  # `updated` changes only the catalog fields


class Document(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Sparse(Document):
    """Fields that are None are left out."""

    @model_serializer(mode="wrap")
    def _without_nulls(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        declared = type(self).model_fields
        return {key: value for key, value in handler(self).items() if value is not None or key not in declared}


class RemoteObject(Document):
    """Every field that the service returned, and those that a subclass adds."""

    model_config = ConfigDict(extra="allow")


class InstalledExtension(Document):
    version: str
    warnings: list[Diagnostic]


class InitResult(Document):
    """azd's keys, and so its camelCase."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    eval: str
    eval_config: str
    service: str | None
    datasets_dir: str
    evaluators_dir: str
    root_config: str | None
    target: str | None
    source: EvalSource
    judge_model: str | None
    evaluators: list[str]
    dataset: str | None
    status: InitStatus
    wire: Wire
    wire_added: bool = Field(exclude=True)
    written: list[str]
    to_generate: dict[JobKind, str]
    next: list[str]
    notes: list[str]
    diagnostics: list[Diagnostic]


class JobOutcome(Sparse):
    name: str
    status: JobStatus
    job_id: str | None = None
    source: str | None = None
    path: str | None = None
    version: str | None = None
    notes: list[str] | None = None
    recovery_command: str | None = None
    error: str | None = None
    code: str | None = None
    retry_guidance: str | None = None


class GenerateResult(Sparse):
    dataset: JobOutcome | None = None
    evaluator: JobOutcome | None = None


class JobResult(GenerateResult, RemoteObject):
    job: dict[str, Any]


class FileDiff(Document):
    path: str
    diff: str


class MigrateResult(Document):
    config: str
    dialect: str
    converted: list[str]
    changed: bool
    written: bool
    files: list[FileDiff]
    notes: list[str]


class Pulled(Document):
    address: str
    version: str
    file: str
    notes: list[str]


class PullResult(Document):
    pulled: list[Pulled]


class Imported(Document):
    address: str
    status: Literal["imported", "named", "skipped", "already_declared"]  # a `named` object is read and never written
    source: str = ""  # the version, or the id
    file: str | None = None
    notes: list[str] = []


class ImportResult(Document):
    config: str
    imported: list[Imported]


class CatalogPage(Document):
    items: list[Any]
    count: int
    total_count: int | None
    continuation_token: str | None


class EvalItem(RemoteObject):
    owner: str | None
    revision: int | None
    current: bool | None  # None for an eval that azeval does not manage


class VersionItem(RemoteObject):
    owner: str | None
    matches_local: bool | None  # None when there is no local file
    runs: list[str]


class PublishResult(RemoteObject):
    status: PublishStatus
    warnings: list[str]


class DownloadResult(Sparse):
    name: str
    version: str
    path: str
    rows: int | None = None


class DatasetDownload(DownloadResult):
    """With the fields that scripts read from azd. The rows always go into one file."""

    dataset: str
    files: int = 1
    single_file: bool = Field(True, serialization_alias="singleFile")


class Deleted(Document):
    status: Literal["deleted"] = "deleted"


class DeletedEvals(Deleted):
    id: str
    ids: list[str]
    runs_deleted: int


class DeletedVersion(Deleted):
    name: str
    version: str
    runs_stranded: list[str]


class DeletedJob(Deleted):
    id: str
    kind: JobKind
    output_deleted: bool


SkipReason = Literal["not_failed", "no_question", "no_answer", "already_there"]


class AddedRow(Document):
    id: str
    question: str
    reason: str | None  # why a judge failed it
    row: dict[str, Any]


class AddResult(Document):
    dataset: str
    file: str
    written: bool
    added: list[AddedRow]
    skipped: dict[SkipReason, int]
    to_fill: list[str]  # under the file's own headers
    notes: list[str]
