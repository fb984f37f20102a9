"""Wires a config into azure.yaml, so that `azd up` and `azd deploy` apply it."""

import re
import shlex
from dataclasses import dataclass

from azeval.reconciler.authoring.config_file import ConfigFile, relative
from azeval.reconciler.authoring.detection import PROJECT_HOST, DetectedAgent, services
from azeval.reconciler.authoring.names import asset_name
from azeval.reconciler.config.azd import EVAL_HOST
from azeval.reconciler.config.deploy_hooks import applying_hook, is_found_without_path
from azeval.reconciler.config.includes import REF
from azeval.reconciler.config.workspace import Workspace
from azeval.schemas.authoring import Wire
from azeval.schemas.errors import AzevalError

_HOOK = ("hooks", "postdeploy")


@dataclass(frozen=True)
class Wired:
    how: Wire
    added: bool = False
    service: str | None = None  # the key of the eval service, if there is one


def wire(config: ConfigFile, asked: Wire | None, agent: DetectedAgent | None) -> Wired:
    """Unless one is asked for, a project that already deploys its evals gets no second deployer."""
    workspace = config.workspace
    key = str(workspace.service.location.keys[-1]) if workspace.service else None
    if workspace.manifest is None and asked in ("hook", "service"):
        raise AzevalError("There is no azure.yaml to wire.", "Run this in an azd project.", code="no_azd_project")
    if workspace.manifest is None or asked == "none":
        return Wired("none", service=key)
    hooked = applying_hook(workspace) is not None
    how = asked or ("service" if key and not hooked else "hook")
    if how == "service" and not key:
        return Wired(how, True, _add_service(config, agent))
    if how == "hook" and not hooked:
        _add_hook(config)
    return Wired(how, how == "hook" and not hooked, key)


def _add_hook(config: ConfigFile) -> None:
    assert config.workspace.manifest
    manifest = config.files[config.workspace.manifest.path]
    if isinstance(manifest.get(_HOOK), dict) and manifest.get(_HOOK):
        manifest.enlist(_HOOK)
    if manifest.get(_HOOK):
        manifest.append(_HOOK, _hook(config.workspace))
    else:
        manifest.set(_HOOK, _hook(config.workspace))


def _hook(workspace: Workspace) -> dict[str, dict[str, str]]:
    """It names the environment: without that, `azd up -e prod` would apply to the default environment's project."""
    posix = 'azeval apply --auto-approve -e "$AZURE_ENV_NAME"'
    windows = 'azeval apply --auto-approve -e "$env:AZURE_ENV_NAME"'
    if not is_found_without_path(workspace):
        path = workspace.shown(workspace.config_path)
        escaped = re.sub("['\u2018\u2019\u201a\u201b]", r"\g<0>\g<0>", path)  # PowerShell takes all of these as quotes
        posix += f" --path {shlex.quote(path)}"
        windows += f" --path '{escaped}'"
    return {"posix": {"shell": "sh", "run": posix}, "windows": {"shell": "pwsh", "run": windows}}


def _add_service(config: ConfigFile, agent: DetectedAgent | None) -> str:
    workspace = config.workspace
    assert workspace.manifest
    manifest = config.files[workspace.manifest.path]
    taken = manifest.get(("services",)) or {}
    stem = asset_name(agent.key or agent.name, "-evals") if agent else "evals"
    key = next(key for key in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 2))) if key not in taken)
    uses = [*services(workspace, PROJECT_HOST), *([agent.key] if agent and agent.key else [])]
    service = {"host": EVAL_HOST, "uses": uses, REF: relative(workspace.config_path, workspace.root)}
    manifest.set(("services", key), {name: value for name, value in service.items() if value})
    return key
