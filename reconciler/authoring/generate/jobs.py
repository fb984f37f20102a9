"""Submits generation jobs and waits for them. Each is billed, so an earlier one is resumed where possible."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.project import Project
from azeval.reconciler.authoring.downloads import RemoteVersion, owner_of
from azeval.reconciler.authoring.generate.collect import placeholder_in
from azeval.reconciler.authoring.generate.requests import JobRequest
from azeval.reconciler.core.fingerprints import fingerprint
from azeval.schemas.jobs import Job, JobKind
from azeval.schemas.remote import newest

WAIT_SECONDS = 2 * 3600
_LONGEST_PAUSE = 5
_HOUR = 3600


@dataclass(frozen=True)
class JobHistory:
    """What the project already holds under a request's name."""

    request: JobRequest
    jobs: Sequence[Job]
    newest: RemoteVersion | None

    @property
    def publisher(self) -> Job | None:
        """The job that published the newest version."""
        output = self.newest and (self.request.name, self.newest.version)
        return next((job for job in self.jobs if output and job.output == output), None)

    @property
    def finished(self) -> Job | None:
        """The publisher, if it was this same request and its result is usable."""
        job = self.publisher
        return job if job and _agrees(job.request, self.request.body) and not placeholder_in(self.newest) else None

    @property
    def resumable(self) -> Job | None:
        """The same job, still running or never collected."""
        for job in self.jobs:
            if job.state == "running" and _agrees(job.request, self.request.body):
                return job
        return self.finished if self.newest and not owner_of(self.newest) else None


def read_history(project: Project, request: JobRequest) -> JobHistory:
    jobs = []
    for job in project.jobs.all(request.kind):
        if not job.name and job.state == "running":  # a list may leave out the request
            job = project.jobs.get(request.kind, job.id) or job
        if job.name == request.name:
            jobs.append(job)
    client = project.datasets if request.kind == "dataset" else project.evaluators
    versions: Sequence[RemoteVersion] = client.versions(request.name)
    latest = newest(versions)
    return JobHistory(request, jobs, latest and client.get(request.name, latest.version))


def submit(project: Project, history: JobHistory) -> Job:
    """The operation id follows from the request and its history, so a job that is not yet listed is not started again.

    The id also holds the hour, so that a deleted job is not replayed forever.
    """
    request = history.request
    before = [sorted(job.id for job in history.jobs), history.newest and history.newest.version]
    key = fingerprint([request.body, before, int(project.clock.now()) // _HOUR])
    if request.kind == "evaluator":
        project.evaluators.settled_newest(request.name)  # a second version sent too soon would overwrite the first
    return project.jobs.submit(request.kind, request.body, str(uuid.uuid5(uuid.NAMESPACE_OID, key)))


def wait_for(project: Project, jobs: Mapping[JobKind, Job], on_poll: Callable[[JobKind, Job], None]) -> None:
    """Reports every poll until each job has ended or the time is up. It keeps polling through outages."""
    running, clock = dict(jobs), project.clock
    deadline, pause = clock.now() + WAIT_SECONDS, 0.1
    while True:
        for kind, job in list(running.items()):
            try:
                job = running[kind] = project.jobs.get(kind, job.id) or _deleted(job)
            except ServiceError as error:
                if not error.transient:
                    raise
            on_poll(kind, job)
            if job.state != "running":
                del running[kind]
        if not running or clock.now() >= deadline:
            return
        clock.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)


def _deleted(job: Job) -> Job:
    return job.model_copy(update={"status": "failed", "error": "it was deleted."})


def _agrees(echo: Any, sent: Any) -> bool:
    """The service echoes only part of a request, so a field that is missing contradicts nothing."""
    if echo is None:
        return True
    if isinstance(sent, dict):
        compared = sent.keys() - {"start_time"}  # it moves with the clock
        return isinstance(echo, dict) and all(_agrees(echo.get(key), sent[key]) for key in compared)
    if isinstance(sent, list):
        same_length = isinstance(echo, list) and len(echo) == len(sent)
        return same_length and all(any(_agrees(item, each) for item in echo) for each in sent)
    return str(echo) == str(sent)
