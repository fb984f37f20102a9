"""What a project's own files say about its agents and models. Nothing here calls a service."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from azeval.reconciler.authoring.config_file import ConfigFile, expanded
from azeval.reconciler.config.azd import AGENT_HOST
from azeval.reconciler.config.includes import is_file, path_from
from azeval.reconciler.config.variables import has_variable
from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.text import read_text
from azeval.schemas.config import JUDGE_PARAMETERS

PROJECT_HOST = "azure.ai.project"
_MODEL_HOST = "azure.ai.model"
_CANNOT_CHAT = re.compile(r"embedding|whisper|dall-e|image|tts|transcribe|realtime|sora")


@dataclass(frozen=True)
class DetectedAgent:
    name: str  # as deployed
    key: str | None = None  # of its service, when azure.yaml has one
    service: Mapping[str, Any] = field(default_factory=dict, compare=False)


def services(workspace: Workspace, host: str) -> dict[str, Map]:
    return workspace.manifest.services(host, workspace.variables) if workspace.manifest else {}


def agents(workspace: Workspace) -> list[DetectedAgent]:
    """An agent whose name holds a variable goes by its key, which means the right name in every environment."""
    found = []
    for key, service in services(workspace, AGENT_HOST).items():
        name = service.get("name")
        found.append(
            DetectedAgent(str(name) if name and isinstance(name, str) and not has_variable(name) else key, key, service)
        )
    return found


def agent_called(workspace: Workspace, name: str) -> DetectedAgent:
    matches = (agent for agent in agents(workspace) if name in (agent.key, deployed_name(agent, workspace)))
    return next(matches, DetectedAgent(name))


def deployed_name(agent: DetectedAgent, workspace: Workspace) -> str:
    return expanded(agent.service.get("name"), workspace) or agent.name


def agent_of(entry: Map, config: ConfigFile) -> DetectedAgent | None:
    """The agent that an eval calls, or whose traces it reads."""
    target, source = _map(entry.get("target")), _map(entry.get("source"))
    called = target.get("name") if target.get("type", "agent") == "agent" else None
    name = config.text(source.get("agentName") or source.get("agent_name") or called)
    return agent_called(config.workspace, name) if name else None


def has_tracing(workspace: Workspace) -> bool:
    return "APPLICATIONINSIGHTS_CONNECTION_STRING" in workspace.environment


def chat_deployments(config: ConfigFile, agent: DetectedAgent | None) -> list[str]:
    """The deployments that could judge, from the first place that names any. One that the config uses wins a tie."""
    workspace = config.workspace
    models = [{"name": key, **service} for key, service in services(workspace, _MODEL_HOST).items()]
    projects = services(workspace, PROJECT_HOST).values()
    declared = [_map(item) for service in projects for item in _list(service.get("deployments"))]
    in_use = _judges_in(config)
    locations = [
        [expanded(item.get("name"), workspace) for item in models if _can_chat(item)],
        [expanded(item.get("name"), workspace) for item in declared if _can_chat(item)],
        [workspace.variables.get("AZURE_AI_MODEL_DEPLOYMENT_NAME", "")],
        in_use,
        [model_of(agent, workspace) if agent else ""],
    ]
    found = next((names for location in locations if (names := list(dict.fromkeys(filter(None, location))))), [])
    return in_use if len(found) > 1 and len(in_use) == 1 else found


def model_of(agent: DetectedAgent, workspace: Workspace) -> str:
    model = expanded(agent.service.get("model") or _baseline(agent, workspace)[1].get("model"), workspace)
    return "" if has_variable(model) else model


def instructions_of(agent: DetectedAgent, workspace: Workspace) -> tuple[str, str] | None:
    """The text, and where it came from."""
    folder, metadata = _baseline(agent, workspace)
    path = path_from(folder, str(metadata.get("instruction_file") or "instructions.md")).resolve()
    if is_file(path) and (text := read_text(path, limits.DOCUMENT_BYTES).strip()):
        return text, workspace.shown(path)
    written = agent.service.get("instructions")
    return (written.strip(), "azure.yaml") if isinstance(written, str) and written.strip() else None


def folder_of(agent: DetectedAgent, workspace: Workspace) -> Path:
    return path_from(workspace.root, expanded(agent.service.get("project"), workspace) or ".")


def _baseline(agent: DetectedAgent, workspace: Workspace) -> tuple[Path, dict[str, Any]]:
    """The folder in which azd's optimizer keeps a hosted agent's instructions, and its metadata."""
    folder = folder_of(agent, workspace) / ".agent_configs" / "baseline"
    path = folder / "metadata.yaml"
    return folder, _map(load_document(path, Diagnostics(workspace.root)) if is_file(path) else None)


def _judges_in(config: ConfigFile) -> list[str]:
    criteria = [_map(item) for entry in config.entries("evals") for item in _list(entry.get("evaluators"))]
    given = [_map(item.get("initializationParameters") or item.get("initialization_parameters")) for item in criteria]
    return list(dict.fromkeys(str(item[key]) for item in given for key in JUDGE_PARAMETERS if item.get(key)))


def _can_chat(deployment: dict[str, Any]) -> bool:
    return not _CANNOT_CHAT.search(str(_map(deployment.get("model")).get("name") or deployment.get("name")).lower())


def _map(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
