"""Checks a workspace and its project."""

from collections.abc import Iterator

from azeval.reconciler.api.session import Session
from azeval.reconciler.doctor.checks import attempt, check_project
from azeval.schemas.doctor import Check


def run_checks(session: Session) -> Iterator[Check]:
    """Only reads."""

    def check_files() -> str:
        config = session.workspace.shown(session.workspace.config_path)
        return f"{config} is valid; its owner is `{session.desired.owner}`."

    files = attempt("files", check_files)
    endpoint = attempt("endpoint", lambda: f"{session.project.endpoint.label}, from {session.endpoint.origin}.")
    yield from (files, endpoint)
    if endpoint.status == "ok":
        yield from check_project(session.project, session.desired if files.status == "ok" else None)


def can_probe(checks: list[Check]) -> bool:
    return any(check.name == "evals" and check.status == "ok" for check in checks)
