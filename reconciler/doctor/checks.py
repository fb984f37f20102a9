"""Read-only checks, each with its fix."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.network import why_unreachable
from azeval.providers.foundry.project import Project
from azeval.reconciler.core.wording import count, did_you_mean, listed
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.presence import needed_by
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.monitors.listing import read_rules
from azeval.reconciler.kinds.monitors.rules import rules_unavailable
from azeval.schemas.doctor import Check
from azeval.schemas.errors import AzevalError, ConfigError
from azeval.schemas.local import LocalSettings


def attempt(name: str, check: Callable[[], str | Check]) -> Check:
    try:
        found = check()
    except ConfigError as error:
        errors = [item for item in error.diagnostics if item.severity == "error"]
        detail = f"{count(len(errors), 'error')}, the first at {errors[0].location}: {errors[0].message}"
        return Check(name=name, status="failed", detail=detail, fix="`azeval validate` shows them all.")
    except AzevalError as error:
        return Check(
            name=name,
            status="skipped" if error.code == "no_config" else "failed",
            detail=error.message,
            fix=error.suggestion,
        )
    return found if isinstance(found, Check) else Check(name=name, status="ok", detail=found)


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
    if desired is None:
        return
    if any(monitor.enabled for monitor in desired.of(DesiredMonitor).values()):
        yield attempt("rules", lambda: _rules(project))
    needed = {key for declared in desired.of(DesiredEval).values() for key, _ in needed_by(declared, desired)}
    for kind, name in sorted(needed):
        yield attempt(
            f"{kind} {name}", partial(_agent if kind == "agent" else _deployment, project, name, desired.settings.local)
        )


def _sign_in(project: Project) -> str:
    if (sign_in := project.transport.sign_in) is None:
        return "The local project needs none."
    with suppress(ServiceError):  # a login that the project refuses gives way to the next; the lists report errors
        project.transport.call("GET", "/deployments")
    sign_in.token()
    return f"Got a token for Foundry from {sign_in.identity.name if sign_in.identity else 'Entra'}."


def _storage(project: Project) -> str | Check:
    dataset = next((item for item in project.datasets.latest() if item.type == "uri_file"), None)
    if dataset is None:
        return Check(name="storage", status="skipped", detail="There is no dataset to read yet.")
    project.datasets.blob_headers(dataset)
    return f"Can read the rows of `{dataset.name}`."


def _rules(project: Project) -> str:
    rules = read_rules(project)
    if error := rules_unavailable(rules, needed=True):
        raise error
    return f"Can list them ({len(rules.by_id):,})."


def _agent(project: Project, name: str, local: LocalSettings) -> str | Check:
    if not project.agent(name):
        raise _missing(name, [item.name for item in project.agents()], "Deploy it with `azd deploy`.")
    if project.endpoint.kind == "foundry":
        return "It is deployed."
    return _local_server(f"agent {name}", local.agent_address(name), "local.agent")


def _deployment(project: Project, name: str, local: LocalSettings) -> str | Check:
    if not (deployment := project.deployment(name)):
        others = [item.name for item in project.deployments()]
        raise _missing(name, others, "Add it to azure.yaml, and run `azd provision`.")
    if project.endpoint.kind == "foundry":
        return f"Its model is {deployment.model_name}, version {deployment.model_version}."
    return _local_server(f"deployment {name}", local.model.endpoint if local.model else None, "local.model")


def _missing(name: str, others: list[str], fix: str) -> AzevalError:
    known = did_you_mean(name, others, f"The project has {listed(others) or 'none'}.")
    return AzevalError("It is not in the project.", f"{fix} {known}", code="not_found")


def _local_server(check: str, address: str | None, setting: str) -> str | Check:
    """The local project has an agent and a deployment of every name, so only the server behind it tells anything."""
    if not address:
        fix = f"To run the evals that need it, set `{setting}` in azeval.yaml."
        return Check(name=check, status="skipped", detail="The local project has no address for it.", fix=fix)
    shown = address.partition("?")[0]
    if reason := why_unreachable(address):
        fix = f"Start it, or correct `{setting}` in azeval.yaml."
        raise AzevalError(f"Nothing responds at {shown}: {reason}", fix, code="unreachable")
    return f"A server responds at {shown}."
