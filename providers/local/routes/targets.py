"""/agents and /deployments, which the project only names: azeval.yaml says where they are served."""

from flask import Blueprint, Response, request

from azeval.providers.local.errors import not_found
from azeval.providers.local.evaluators import ordinal
from azeval.providers.local.routes import paging
from azeval.providers.local.routes.wire import json_response, project
from azeval.providers.local.store import Json, encode

routes = Blueprint("targets", __name__)


@routes.get("/agents")
def list_agents() -> Response:
    return _page({name: _agent(name) for name in sorted(project().options.agents or ())})


@routes.get("/agents/<name>")
def get_agent(name: str) -> Response:
    return json_response(_agent(name))


@routes.get("/agents/<name>/versions")
def list_agent_versions(name: str) -> Response:
    versions = [_agent_version(name, version) for version in project().options.settings.agent_versions(name)]
    return _page({version["id"]: version for version in versions})


@routes.get("/agents/<name>/versions/<version>")
def get_agent_version(name: str, version: str) -> Response:
    return json_response(_agent_version(name, version))


@routes.get("/deployments")
def list_deployments() -> Response:
    entries = [(name, encode(_deployment(name))) for name in set(project().options.deployments or ())]
    return paging.link_page(entries, project().options.page_size)


@routes.get("/deployments/<name>")
def get_deployment(name: str) -> Response:
    return json_response(_deployment(name))


def _page(documents: dict[str, Json]) -> Response:
    keys, after = list(documents), request.args.get("after")
    if paging.choice("order", "asc", "desc") == "desc":
        keys.reverse()
    remaining = keys[keys.index(after) + 1 :] if after in keys else keys
    return paging.cursor_page([(key, encode(documents[key])) for key in remaining], paging.limit())


def _agent(name: str) -> Json:
    latest = _agent_version(name, project().options.settings.agent_versions(name)[-1])
    return {"object": "agent", "id": name, "name": name, "state": "enabled", "versions": {"latest": latest}}


def _agent_version(name: str, version: str) -> Json:
    if not project().has_agent(name):
        raise not_found(f"Agent '{name}'")
    # Where any name exists, so does any version number.
    settings = project().options.settings
    if not (ordinal(version) if project().options.agents is None else version in settings.agent_versions(name)):
        raise not_found(f"Version '{version}' of agent '{name}'")
    definition: Json = {"kind": settings.agent_kind(name)}
    if definition["kind"] == "prompt":  # The project cannot see into the agent, so these are empty.
        definition |= {"model": "", "instructions": ""}
    return {
        "object": "agent.version",
        "id": f"{name}:{version}",
        "name": name,
        "version": version,
        "status": "active",
        "metadata": {},
        "description": "",
        "created_at": 0,
        "definition": definition,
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
