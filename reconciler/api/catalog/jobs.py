"""Generation jobs: `cancel` and `delete`."""

from azeval.reconciler.api.catalog.versions import DatasetCatalog, VersionInfo
from azeval.reconciler.api.session import Session
from azeval.reconciler.core.suggestions import command
from azeval.schemas.authoring import DeletedJob
from azeval.schemas.errors import AzevalError
from azeval.schemas.jobs import Job, JobKind


def find_job(session: Session, kind: JobKind, job_id: str) -> Job:
    if found := session.project.jobs.get(kind, job_id):
        return found
    other = "--evaluator" if kind == "dataset" else "--dataset"
    fix = f"`{command('job', 'list', f'--{kind}')}` shows them. If it is the other kind, pass {other}."
    raise AzevalError(f"There is no {kind} job `{job_id}`.", fix, code="not_found")


def cancel(session: Session, kind: JobKind, job_id: str) -> Job:
    if (job := find_job(session, kind, job_id)).state == "running":
        session.project.jobs.cancel(kind, job_id)
        job = session.project.jobs.get(kind, job_id) or job
    if job.state in ("succeeded", "failed"):
        message = f"The job {job_id} has already {job.state}, so it cannot be cancelled."
        raise AzevalError(message, code="job_finished")
    return job


def plan_deletion(session: Session, kind: JobKind, job_id: str) -> VersionInfo | None:
    """The dataset version that the service may delete with the job."""
    output = find_job(session, kind, job_id).output
    if kind == "dataset" and output and session.project.datasets.get(*output):
        return DatasetCatalog(session).plan_deletion(*output)
    return None


def delete(session: Session, kind: JobKind, job_id: str, output: VersionInfo | None) -> DeletedJob:
    if output:
        DatasetCatalog(session).refuse_if_monitored(output.remote)
    session.project.jobs.delete(kind, job_id)
    gone = output is not None and session.project.datasets.get(output.remote.name, output.remote.version) is None
    return DeletedJob(id=job_id, kind=kind, output_deleted=gone)
