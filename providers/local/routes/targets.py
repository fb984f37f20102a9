"""/agents and /deployments, which the project only names: azeval.yaml says where they answer."""

from flask import Blueprint, Response, request

from providers.local.errors import not_found
from providers.local.evaluators import ordinal
from providers.local.routes import paging
from providers.local.routes.wire import project, reply
from providers.local.store import Json, encode

routes = Blueprint("targets", __name__)

AGENT_VERSION = "1"


@routes.get("/agents")
def list_agents() -> Response:
    descending, after = paging.choice("order", "asc", "desc") == "desc", request.args.get("after")
    names = sorted(set(project().options.agents or ()), reverse=descending)
    remaining = names[names.index(after) + 1 :] if after in names else names
    return paging.cursor_page([(name, encode(_agent(name))) for name in remaining], paging.limit())


@routes.get("/agents/<name>")
def get_agent(name: str) -> Response:
    return reply(_agent(name))


@routes.get("/agents/<name>/versions")
def list_agent_versions(name: str) -> Response:
    version = _agent_version(name, AGENT_VERSION)
    return paging.cursor_page([(version["id"], encode(version))], paging.limit())


@routes.get("/agents/<name>/versions/<version>")
def get_agent_version(name: str, version: str) -> Response:
    return reply(_agent_version(name, version))


@routes.get("/deployments")
def list_deployments() -> Response:
    entries = [(name, encode(_deployment(name))) for name in set(project().options.deployments or ())]
    return paging.link_page(entries, project().options.page_size)


@routes.get("/deployments/<name>")
def get_deployment(name: str) -> Response:
    return reply(_deployment(name))


def _agent(name: str) -> Json:
    latest = _agent_version(name, AGENT_VERSION)
    return {"object": "agent", "id": name, "name": name, "state": "enabled", "versions": {"latest": latest}}


def _agent_version(name: str, version: str) -> Json:
    if not project().has_agent(name):
        raise not_found(f"Agent '{name}'")
    # Where any name exists, so does any version number.
    if not (ordinal(version) if project().options.agents is None else version == AGENT_VERSION):
        raise not_found(f"Version '{version}' of agent '{name}'")
    return {
        "object": "agent.version",
        "id": f"{name}:{version}",
        "name": name,
        "version": version,
        "status": "active",
        "metadata": {},
        "definition": {"kind": "hosted"},
    }


def _deployment(name: str) -> Json:
    if not project().has_deployment(name):
        raise not_found(f"Deployment '{name}'")
    model = project().options.settings.model
    return {
        "name": name,
        "type": "ModelDeployment",
        "modelName": (model and model.name) or name,
        "modelVersion": "local",
        "modelPublisher": "local",
        "capabilities": {"chat_completion": "true"},
        "sku": {"name": "local", "capacity": 1},
    }
