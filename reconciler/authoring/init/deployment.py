"""Wires a config into azure.yaml, so that `azd up` and `azd deploy` apply it."""

import re
import shlex
from dataclasses import dataclass
from typing import Any

from azeval.reconciler.authoring.config_file import ConfigFile, relative
from azeval.reconciler.authoring.detection import PROJECT_HOST, DetectedAgent, services
from azeval.reconciler.authoring.names import asset_name
from azeval.reconciler.authoring.yaml_edit.file import YamlFile
from azeval.reconciler.config.azd import EVAL_HOST, EXTENSION_ID, MICROSOFT_EXTENSION_ID, REQUIRED_EXTENSIONS, Manifest
from azeval.reconciler.config.deploy_hooks import applying_hooks, is_found_without_path
from azeval.reconciler.config.includes import REF
from azeval.reconciler.config.workspace import Workspace
from azeval.schemas.authoring import Wire
from azeval.schemas.errors import AzevalError

_HOOK = ("hooks", "postdeploy")
_NOT_INSTALLED = "azeval deploys the evals, and is not on the PATH. Run pipx install with its git URL or a clone of it."
_HOW_TO_GET_THE_EXTENSION = (
    "# To get the azeval extension, install azeval with its azd extra and run: azeval azd install"
)


@dataclass(frozen=True)
class Wired:
    how: Wire
    added: bool = False
    service: str | None = None  # the key of the eval service, if there is one


def wire(config: ConfigFile, asked: Wire | None, agent: DetectedAgent | None, *, as_extension: bool) -> Wired:
    """Edits azure.yaml in memory. Unless one is asked for, a project that deploys its evals gets no second deployer."""
    workspace, manifest = config.workspace, config.workspace.manifest
    key = str(workspace.service.location.keys[-1]) if workspace.service else None
    if manifest is None and asked in ("hook", "service"):
        raise AzevalError("There is no azure.yaml to wire.", "Run this in an azd project.", code="no_azd_project")
    if manifest is None or asked == "none":
        return Wired("none", service=key)

    file, has_hook = config.files[manifest.path], bool(applying_hooks(workspace))
    usual: Wire = "service" if (key or as_extension) and not has_hook else "hook"
    if (asked or usual) == "hook":
        if not has_hook:
            _add_hook(file, workspace)
        return Wired("hook", not has_hook, key)
    wired = Wired("service", key is None, key or _add_service(file, manifest, workspace, agent))
    if as_extension:
        _require_extension(file, manifest)
    return wired


def _add_hook(file: YamlFile, workspace: Workspace) -> None:
    if isinstance(file.get(_HOOK), dict) and file.get(_HOOK):
        file.enlist(_HOOK)
    if file.get(_HOOK):
        file.append(_HOOK, _hook(workspace))
    else:
        file.set(_HOOK, _hook(workspace))


def _hook(workspace: Workspace) -> dict[str, dict[str, Any]]:
    """It names the environment: without that, `azd up -e prod` would apply to the default environment's project."""
    posix = 'azeval apply --auto-approve -e "$AZURE_ENV_NAME"'
    windows = 'azeval apply --auto-approve -e "$env:AZURE_ENV_NAME"'
    if not is_found_without_path(workspace):
        path = workspace.shown(workspace.config_path)
        escaped = re.sub("['\u2018\u2019\u201a\u201b]", r"\g<0>\g<0>", path)  # PowerShell takes all of these as quotes
        posix += f" --path {shlex.quote(path)}"
        windows += f" --path '{escaped}'"
    posix_check = f"command -v azeval >/dev/null ||\n  {{ echo '{_NOT_INSTALLED}'; exit 1; }}"
    windows_check = f"if (-not (Get-Command azeval -ErrorAction Ignore))\n  {{ echo '{_NOT_INSTALLED}'; exit 1 }}"
    # azd hides the output of a hook that is not interactive.
    return {
        "posix": {"shell": "sh", "interactive": True, "run": f"{posix_check}\n{posix}\n"},
        "windows": {"shell": "pwsh", "interactive": True, "run": f"{windows_check}\n{windows}\n"},
    }


def _add_service(file: YamlFile, manifest: Manifest, workspace: Workspace, agent: DetectedAgent | None) -> str:
    """Returns its key. It goes beside the agent's service, which may be in a layer."""
    taken = manifest.all_services
    stem = asset_name(agent.key or agent.name, "-evals") if agent else "evals"
    key = next(key for key in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 2))) if key not in taken)
    uses = [*services(workspace, PROJECT_HOST), *([agent.key] if agent and agent.key else [])]
    service = {"host": EVAL_HOST, "uses": uses, REF: relative(workspace.config_path, workspace.root)}
    neighbour = taken[uses[-1]] if uses else next(iter(taken.values()), None)
    holder = neighbour.location.keys[:-1] if neighbour else ("services",)
    file.set((*holder, key), {name: value for name, value in service.items() if value})
    return key


def _require_extension(file: YamlFile, manifest: Manifest) -> None:
    """Names our extension as required, or a teammate gets Microsoft's, which would publish the same evals again."""
    if EXTENSION_ID not in manifest.required_extensions:
        file.set((*REQUIRED_EXTENSIONS, EXTENSION_ID), "latest")
        file.add_comments([_HOW_TO_GET_THE_EXTENSION])
    if MICROSOFT_EXTENSION_ID in manifest.required_extensions:
        file.remove((*REQUIRED_EXTENSIONS, MICROSOFT_EXTENSION_ID))
