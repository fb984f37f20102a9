"""Evaluation rules and schedules, as the service returns them. A timer rule is a view of a schedule, under one id."""

from typing import Any

from pydantic import ConfigDict, Field

from azeval.schemas.remote import Object, Remote

_IN_PROGRESS = ("creating", "updating", "deleting")


class Rule(Remote):
    model_config = ConfigDict(defer_build=True)

    id: str
    display_name: str | None = Field(None, alias="displayName")
    description: str | None = None
    enabled: bool | None = None
    action: Object = Field(default_factory=dict)
    filter: Object = Field(default_factory=dict)
    schedule: Object = Field(default_factory=dict)
    provisioning_status: str | None = Field(None, alias="provisioningStatus")
    error: Any = None

    @property
    def eval_id(self) -> str | None:
        return str(self.action["evalId"]) if self.action.get("evalId") else None

    @property
    def source(self) -> dict[str, Any]:
        """The `data_source` of the runs that it starts on a timer."""
        source = self.action.get("source")
        return source if isinstance(source, dict) else {}

    @property
    def status(self) -> str:
        """In lower case. A continuous rule is not provisioned, and takes effect at once."""
        return (self.provisioning_status or "Succeeded").lower()

    @property
    def is_settled(self) -> bool:
        return self.status not in _IN_PROGRESS

    @property
    def error_text(self) -> str | None:
        """Why the service disabled it, or could not provision it. With no error, `error` may be an object of nulls."""
        parts = (self.error.get("code"), self.error.get("message")) if isinstance(self.error, dict) else (self.error,)
        return ": ".join(str(part) for part in parts if part) or None


class Schedule(Remote):
    model_config = ConfigDict(defer_build=True)

    id: str
    display_name: str | None = Field(None, alias="displayName")
    enabled: bool | None = None
    trigger: Object = Field(default_factory=dict)
    task: Object = Field(default_factory=dict)

    def as_rule(self) -> Rule:
        """For one that the service does not list as a rule, such as a red team's. Its action has no type."""
        run = self.task["evalRun"] if isinstance(self.task.get("evalRun"), dict) else {}
        action = {"evalId": self.task.get("evalId") or run.get("eval_id"), "source": run.get("data_source")}
        return Rule(
            id=self.id, displayName=self.display_name, enabled=self.enabled, action=action, schedule=self.trigger
        )
