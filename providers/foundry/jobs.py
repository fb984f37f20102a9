"""Jobs that generate a dataset or a rubric."""

from collections.abc import Mapping
from typing import Any

from azeval.providers.foundry.paging import by_cursor
from azeval.providers.foundry.transport import Transport, parse, route
from azeval.schemas.jobs import Job, JobKind

_RESOURCES = {"dataset": "data_generation_jobs", "evaluator": "evaluator_generation_jobs"}


class Jobs:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def submit(self, kind: JobKind, body: Mapping[str, Any], operation_id: str) -> Job:
        """Safe to resend: for a repeated `operation_id`, the service returns the job that it first made."""
        headers = {"Operation-Id": operation_id}
        return parse(Job, self._transport.call("POST", route(_RESOURCES[kind]), body, headers=headers, repeatable=True))

    def all(self, kind: JobKind) -> list[Job]:
        """Newest first."""
        jobs = [parse(Job, item) for item in by_cursor(self._transport, route(_RESOURCES[kind]))]
        return sorted(jobs, key=lambda job: -job.created_at.timestamp() if job.created_at else 0)

    def get(self, kind: JobKind, job_id: str) -> Job | None:
        return self._transport.find(Job, route(_RESOURCES[kind], job_id))

    def cancel(self, kind: JobKind, job_id: str) -> None:
        """The empty object is needed: without a JSON content type the response is 415."""
        self._transport.call("POST", route(_RESOURCES[kind], job_id) + ":cancel", {}, repeatable=True)

    def delete(self, kind: JobKind, job_id: str) -> None:
        """A dataset job may take the version that it published with it."""
        self._transport.delete(route(_RESOURCES[kind], job_id))
