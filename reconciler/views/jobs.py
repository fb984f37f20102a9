"""Generation jobs, and what came of them."""

from collections.abc import Iterator, Sequence

from azeval.reconciler.api.catalog.versions import VersionInfo
from azeval.reconciler.authoring.config_file import relative
from azeval.reconciler.authoring.generate.generator import FinishedJob
from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core.paging import Paging
from azeval.reconciler.core.suggestions import Command
from azeval.reconciler.core.wording import count
from azeval.reconciler.views.catalog import Listed, fact_lines, listing, moment_text, runs_text, version_text
from azeval.reconciler.views.terminal import Line, Part, Style, Styled
from azeval.schemas.authoring import DeletedJob, GenerateResult, JobOutcome, JobResult
from azeval.schemas.jobs import Job, JobKind, JobState

_STYLES: dict[JobState, Style] = {"running": "info", "succeeded": "good", "failed": "bad", "cancelled": "warn"}


def job_list(kind: JobKind, jobs: Sequence[Job], paging: Paging) -> Listed:
    return listing(
        paging.page(jobs, lambda job: job.id),
        Job.as_json,
        ["ID", "STATUS", "NAME", "VERSION", "CREATED"],
        lambda job: [job.id, _status(job), job.name, job.output[1] if job.output else "", moment_text(job.created_at)],
        f"There are no {kind} jobs.",
    )


def generate_result(outcomes: Sequence[FinishedJob], workspace: Workspace) -> tuple[GenerateResult, list[Line]]:
    lines = [line for outcome in outcomes for line in _outcome_lines(outcome, workspace)]
    lines += [line for outcome in outcomes for line in _snippet_lines(outcome)]
    return GenerateResult.model_validate({item.kind: _outcome_document(item, workspace) for item in outcomes}), lines


def job_result(outcome: FinishedJob, workspace: Workspace) -> tuple[JobResult, list[Line]]:
    job = outcome.job
    assert job
    result, lines = generate_result([outcome], workspace)
    collected = dict(result) if job.state == "succeeded" else {}
    facts: dict[str, Part] = {
        "Job": job.id,
        "Status": _status(job),
        "Created": moment_text(job.created_at),
        "Error": job.failure,
    }
    document = JobResult.model_validate({**job.as_json(), "job": job.as_json(), **collected})
    return document, [*fact_lines(facts), "", *lines]


def deletion_warning(output: VersionInfo) -> str:
    return f"The service may delete {version_text(output)} with its job. It is pinned by {runs_text(output.runs)}"


def deleted_line(result: DeletedJob, output: VersionInfo | None) -> str:
    also = f", and with it {version_text(output)}" if output and result.output_deleted else ""
    return f"Deleted {result.id}{also}."


def _status(job: Job) -> Styled:
    return Styled(job.status or "unknown", _STYLES[job.state])


def _outcome_document(outcome: FinishedJob, workspace: Workspace) -> JobOutcome:
    document = JobOutcome(name=outcome.name, status=outcome.status, job_id=outcome.job.id if outcome.job else None)
    if collected := outcome.collected:
        document.source = relative(collected.path, workspace.config_path.parent)
        document.path = workspace.shown(collected.path)
        document.version, document.notes = collected.version, collected.notes
    elif outcome.status != "failed":
        document.recovery_command = outcome.recovery
    if error := outcome.error:
        retry = f"Generate it again with --{outcome.kind}, which is a new billed job."
        guidance = retry if outcome.status == "failed" else "Run the recovery command; it starts no new job."
        document.error, document.code, document.retry_guidance = error.message, error.code, error.suggestion or guidance
    return document


def _outcome_lines(outcome: FinishedJob, workspace: Workspace) -> Iterator[Line]:
    subject = f"{outcome.kind} `{outcome.name}`"
    if collected := outcome.collected:
        size = count(collected.size, "row" if outcome.kind == "dataset" else "dimension")
        where = f", version {collected.version}, {size}: {workspace.shown(collected.path)}"
        yield [Styled(f"Generated the {subject}", "good"), where]
        for note in collected.notes:
            yield [Styled("Note: ", "warn"), note]
    elif outcome.status == "failed":
        yield Styled(f"The {subject} was not generated.", "bad")
    else:
        state = "is still being generated" if outcome.status == "submitted" else "was generated, but not collected"
        yield f"The {subject} {state}. To collect it:"
        yield ["  ", Command(outcome.recovery)]


def _snippet_lines(outcome: FinishedJob) -> Iterator[Line]:
    if outcome.collected is None or (snippet := outcome.collected.snippet) is None:
        return
    where = f"`{snippet.eval}` ({snippet.location})" if snippet.eval else "an eval"
    yield ""
    if outcome.kind == "dataset":
        verb = "simulate" if outcome.collected.scenarios else "run on"
        yield f"To {verb} `{outcome.name}`, put this line in {where}:"
    else:
        yield f"To grade with `{outcome.name}`, add this under `evaluators` in {where}:"
    yield from (f"    {line}" for line in snippet.lines)
