"""Read-only checks, each with its fix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from providers.foundry.project import Project
from reconciler.core.wording import count, did_you_mean, listed
from reconciler.engine.desired import Desired
from reconciler.kinds.evals.desired import DesiredEval
from reconciler.kinds.evals.presence import named_by
from schemas.errors import AzevalError, ConfigError


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "failed", "skipped"]
    detail: str
    fix: str | None = None


def attempt(name: str, check: Callable[[], str | Check]) -> Check:
    try:
        found = check()
    except ConfigError as error:
        errors = [item for item in error.diagnostics if item.severity == "error"]
        detail = f"{count(len(errors), 'error')}, the first at {errors[0].location}: {errors[0].message}"
        return Check(name, "failed", detail, "`azeval validate` shows them all.")
    except AzevalError as error:
        return Check(name, "skipped" if error.code == "no_config" else "failed", error.message, error.suggestion)
    return found if isinstance(found, Check) else Check(name, "ok", found)


def check_project(project: Project, desired: Desired | None) -> Iterator[Check]:
    """Stops where every later check would only repeat a failure."""
    yield (signed_in := attempt("sign-in", lambda: _sign_in(project)))
    if signed_in.status == "failed":
        return
    reads = {
        "datasets": lambda: f"Can list them ({len(project.datasets.latest()):,}).",
        "evaluators": lambda: f"Can list them ({len(project.evaluators.latest()):,} custom).",
        "evals": lambda: f"Can list them ({len(project.evals.all()):,}).",
    }
    lists = [attempt(name, read) for name, read in reads.items()]
    yield from lists
    if all(check.status == "failed" for check in lists):
        return
    yield attempt("storage", lambda: _storage(project))
    needed = (
        {key for declared in desired.of(DesiredEval).values() for key, _ in named_by(declared)} if desired else set()
    )
    for kind, name in sorted(needed):
        yield attempt(f"{kind} {name}", partial(_present, project, kind, name))


def _sign_in(project: Project) -> str:
    if project.transport.sign_in is None:
        return "The local project needs none."
    project.transport.sign_in.token()
    return "Got a token for Foundry."


def _storage(project: Project) -> str | Check:
    dataset = next((item for item in project.datasets.latest() if item.type == "uri_file"), None)
    if dataset is None:
        return Check("storage", "skipped", "There is no dataset to read yet.")
    project.datasets.blob_headers(dataset)
    return f"Can read the rows of `{dataset.name}`."


def _present(project: Project, kind: str, name: str) -> str:
    if kind == "agent":
        if project.agent(name):
            return "It is deployed."
        others, fix = [item.name for item in project.agents()], "Deploy it with `azd deploy`."
    else:
        if deployment := project.deployment(name):
            return f"It serves {deployment.model_name}, version {deployment.model_version}."
        others, fix = [item.name for item in project.deployments()], "Add it to azure.yaml, and run `azd provision`."
    known = did_you_mean(name, others, f"The project has {listed(others) or 'none'}.")
    raise AzevalError("It is not in the project.", f"{fix} {known}", code="not_found")
