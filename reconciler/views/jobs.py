"""Generation jobs, and what came of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reconciler.authoring.collecting import Collected
from reconciler.authoring.config_file import relative
from reconciler.config.workspace import Workspace
from reconciler.core.wording import count
from reconciler.views.terminal import Line, Style, Styled
from schemas.errors import AzevalError
from schemas.jobs import Job, JobKind

_STYLES: dict[str, Style] = {"running": "info", "succeeded": "good", "failed": "bad", "cancelled": "warn"}


@dataclass
class Outcome:
    kind: JobKind
    name: str
    job: Job | None = None  # None when the service refused it
    collected: Collected | None = None
    error: AzevalError | None = None
    recovery: str = ""  # the command that collects it

    @property
    def status(self) -> str:
        if self.collected:
            return "succeeded"
        if self.job is None or self.job.state in ("failed", "cancelled"):
            return "failed"
        return "catalog_failed" if self.error and self.job.state == "succeeded" else "submitted"


def job_status(job: Job) -> Styled:
    return Styled(job.status or "unknown", _STYLES[job.state])


def outcome_json(outcome: Outcome, workspace: Workspace) -> dict[str, Any]:
    document: dict[str, Any] = {"name": outcome.name, "status": outcome.status}
    document |= {"job_id": outcome.job.id} if outcome.job else {}
    if collected := outcome.collected:
        source = relative(collected.path, workspace.config_path.parent)
        path = workspace.shown(collected.path)
        document |= {"source": source, "path": path, "version": collected.version, "notes": collected.notes}
    elif outcome.status != "failed":
        document["recovery_command"] = outcome.recovery
    if error := outcome.error:
        retry = f"Generate it again with --{outcome.kind}, which is a new billed job."
        guidance = retry if outcome.status == "failed" else "Run the recovery command; it starts no new job."
        document |= {"error": error.message, "code": error.code, "retry_guidance": error.suggestion or guidance}
    return document


def outcome_lines(outcome: Outcome, workspace: Workspace) -> Iterator[Line]:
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
        yield f"  {outcome.recovery}"
