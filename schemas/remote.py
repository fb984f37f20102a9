"""Objects as the service returns them. It adds fields and sends nulls freely, so these models are lenient."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Protocol, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, OnErrorOmit, model_validator

from azeval.schemas.secrets import hidden

_EPOCH = datetime.fromtimestamp(0, UTC)
_NUMBERED = re.compile(r"[0-9]{1,50}(\.[0-9]{1,50})*")


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[Annotated[datetime, AfterValidator(_in_utc)] | None, BeforeValidator(lambda value: value or None)]
Labels = Annotated[dict[str, OnErrorOmit[str]], BeforeValidator(lambda value: value or {})]
Object = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]
Objects = Annotated[list[OnErrorOmit[dict[str, Any]]], BeforeValidator(lambda value: value or [])]


class Remote(BaseModel):
    model_config = ConfigDict(
        extra="allow", frozen=True, coerce_numbers_to_str=True, populate_by_name=True, defer_build=True
    )

    @model_validator(mode="after")
    def _hide_secrets(self) -> Self:
        for fields in (vars(self), self.model_extra or {}):
            fields.update(hidden(fields))
        return self

    def as_json(self) -> dict[str, Any]:
        """For showing: a secret is only its placeholder here. To send an object back, use `model_dump`."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


class DatasetVersion(Remote):
    name: str
    version: str
    id: str | None = None
    type: str = "uri_file"
    data_uri: str = Field("", alias="dataUri")
    description: str | None = None
    tags: Labels = {}

    @property
    def labels(self) -> dict[str, str]:
        """Where its stamp is kept."""
        return self.tags


class EvaluatorVersion(Remote):
    name: str
    version: str
    id: str | None = None
    display_name: str | None = None
    description: str | None = None
    categories: list[str] | None = None
    supported_evaluation_levels: list[str] | None = None
    metadata: Labels = {}
    definition: Object = {}
    created_by: Any = None
    created_at: Moment = None
    modified_by: Any = None
    modified_at: Moment = None

    @property
    def labels(self) -> dict[str, str]:
        """Where its stamp is kept."""
        return self.metadata


class Criterion(Remote):
    type: str | None = None
    name: str = ""
    evaluator_name: str | None = None
    evaluator_version: str | None = None
    initialization_parameters: Object = {}
    data_mapping: Object = {}

    @property
    def pin(self) -> str | None:
        """None when the criterion is not pinned, and so uses the evaluator's latest version."""
        return None if self.evaluator_version in (None, "", "latest") else self.evaluator_version


class Eval(Remote):
    id: str
    name: Annotated[str, BeforeValidator(lambda value: value or "")] = ""
    metadata: Labels = {}
    data_source_config: Object = {}
    testing_criteria: Annotated[list[Criterion], BeforeValidator(lambda value: value or [])] = []
    created_by: Any = None
    created_at: Moment = None
    modified_by: Any = None
    modified_at: Moment = None


class Run(Remote):
    id: str
    eval_id: str | None = None
    name: str | None = None
    status: str | None = None
    metadata: Labels = {}
    data_source: Object = {}
    created_at: Moment = None
    evaluation_level: str | None = None
    result_counts: Object = {}
    per_testing_criteria_results: Objects = []
    per_model_usage: Objects = []
    report_url: str | None = None
    error: Any = None

    @property
    def state(self) -> str:
        """The status in one format."""
        status = (self.status or "unknown").lower()
        return {"cancelled": "canceled", "error": "failed"}.get(status, status)

    @property
    def state_text(self) -> str:
        return self.state.replace("_", " ")

    @property
    def finished(self) -> bool:
        return self.state in ("completed", "failed", "canceled")


class Agent(Remote):
    name: str
    versions: Object = {}

    @property
    def latest_version(self) -> str | None:
        version = (self.versions.get("latest") or {}).get("version")
        return None if version is None else str(version)


class AgentVersion(Remote):
    version: str | None = None


class Deployment(Remote):
    name: str
    model_name: str | None = Field(None, alias="modelName")
    model_version: str | None = Field(None, alias="modelVersion")


def age_order(item: Eval | Run) -> tuple[datetime, str]:
    """Oldest first, with ties broken alike by every reader."""
    return item.created_at or _EPOCH, item.id


def who_and_when(remote: EvaluatorVersion | Eval, *, modified: bool) -> dict[str, Any]:
    """The service names a version's creator, but often not whoever edited it."""
    who, when = (remote.modified_by, remote.modified_at) if modified else (remote.created_by, remote.created_at)
    if isinstance(who, dict):
        who = next((who[key] for key in ("name", "userName", "upn", "id") if who.get(key)), None)
    return {"who": str(who) if who else None, "when": when.isoformat(timespec="seconds") if when else None}


def version_order(version: str) -> tuple[tuple[int, ...], str]:
    """Numeric order, so that 10 outranks 9. A version that is not a number ranks below all that are."""
    return tuple(map(int, version.split("."))) if _NUMBERED.fullmatch(version) else (), version


class HasVersion(Protocol):
    @property
    def version(self) -> str: ...


V = TypeVar("V", bound=HasVersion)


def newest(versions: Iterable[V]) -> V | None:
    return max(versions, key=lambda item: version_order(item.version), default=None)


def next_number(latest: HasVersion | None) -> int:
    numbers = version_order(latest.version)[0] if latest else ()
    return numbers[0] + 1 if numbers else 1
