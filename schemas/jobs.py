"""A generation job, as the service returns it."""

from typing import Any, Literal

from pydantic import Field

from azeval.schemas.remote import Moment, Object, Remote

JobKind = Literal["dataset", "evaluator"]
JobState = Literal["running", "succeeded", "failed", "cancelled"]

_RENAMED = {"options": "generation_configuration", "output_options": "output_configuration"}  # in October 2026
_FINAL: dict[str, JobState] = {
    "succeeded": "succeeded",
    "completed": "succeeded",
    "failed": "failed",
    "error": "failed",
    "skipped": "failed",
    "cancelled": "cancelled",
    "canceled": "cancelled",
}


class Job(Remote):
    id: str
    status: str | None = None
    created_at: Moment = None
    inputs: Object = Field({})  # where the request stood before October 2026
    result: Object = Field({})
    error: Any = None

    @property
    def state(self) -> JobState:
        return _FINAL.get((self.status or "").lower(), "running")

    @property
    def request(self) -> dict[str, Any]:
        """As much of the request as the service echoes, under the current key names."""
        echo = {**self.inputs, **(self.model_extra or {})}
        return {_RENAMED.get(key, key): value for key, value in echo.items() if value is not None}

    @property
    def rows_requested(self) -> int:
        """0 when the service does not say."""
        samples = (self.request.get("generation_configuration") or {}).get("max_samples")
        return samples if isinstance(samples, int) else 0

    @property
    def output(self) -> tuple[str, str] | None:
        """The name and version that it published."""
        outputs = [item for item in self.result.get("outputs") or () if item.get("type", "dataset") == "dataset"]
        made = outputs[0] if outputs else self.result
        return (str(made["name"]), str(made["version"])) if made.get("name") and made.get("version") else None

    @property
    def name(self) -> str:
        """Of the dataset or evaluator."""
        request = self.request
        wanted = request.get("output_configuration") or {}
        asked = request.get("evaluator_name") or wanted.get("name") or request.get("name") or ""
        return self.output[0] if self.output else str(asked)

    @property
    def failure(self) -> str:
        message = self.error.get("message") or self.error.get("code") if isinstance(self.error, dict) else self.error
        return str(message or "")
