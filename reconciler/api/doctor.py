"""Checks a workspace and its project."""

from collections.abc import Iterator
from contextlib import suppress

from azeval.reconciler.api.files import load_settings
from azeval.reconciler.api.session import Session
from azeval.reconciler.doctor.checks import attempt, check_project
from azeval.reconciler.doctor.deployment import check_deployment
from azeval.schemas.doctor import Check
from azeval.schemas.errors import AzevalError, ConfigError
from azeval.schemas.settings import Settings


def run_checks(session: Session) -> Iterator[Check]:
    """Checks the files, the endpoint and the project, and writes nothing."""

    def check_files() -> str:
        config = session.workspace.shown(session.workspace.config_path)
        return f"{config} is valid; its owner is `{session.desired.owner}`."

    def check_endpoint() -> str | Check:
        """An error in the files is reported once, above, and hides as little as it can."""
        try:
            workspace = session.workspace
        except ConfigError:
            return Check(name="endpoint", status="skipped", detail="The files that name it have errors.")
        try:
            session.settings = load_settings(workspace)
        except ConfigError:
            session.settings = Settings()
        return f"{session.project.endpoint.label}, from {session.endpoint.origin}."

    files = attempt("files", check_files)
    endpoint = attempt("endpoint", check_endpoint)
    yield from (files, endpoint)
    with suppress(AzevalError):  # the files' check has reported it
        yield from check_deployment(session.workspace)
    if endpoint.status == "ok":
        yield from check_project(session.project, session.desired if files.status == "ok" else None)


def can_probe(checks: list[Check]) -> bool:
    return any(check.name == "evals" and check.status == "ok" for check in checks)
