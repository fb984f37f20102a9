"""What in azure.yaml deploys a config: azeval's hook, azd's eval service, or both."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from azeval.reconciler.config.azd import EVAL_HOST
from azeval.reconciler.config.includes import path_from
from azeval.reconciler.config.workspace import CONFIG_NAME, Workspace
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Location, Map

_GLOBAL_OPTIONS = r"(?:\s+-\S+(?:\s+(?:'[^']*'|[^\s'-]\S*))??)*"
_APPLIES = re.compile(rf"(?m)^[^#\n]*?\bazeval(?:\.exe)?{_GLOBAL_OPTIONS}\s+(?:apply|create)(?![\w-])[^\n;&|]*")
_PATH = re.compile(r"""--(?:path|from-file)[ =](?:'([^']*)'|"([^"]*)"|(\S+))""")


def warn_of_two_deployers(workspace: Workspace, diagnostics: Diagnostics) -> None:
    if workspace.service is not None and (hook := applying_hook(workspace)):
        message = (
            f"This hook and the `{EVAL_HOST}` service at {diagnostics.cite(workspace.service.location)} both deploy "
            "the evals, so `azd up` makes duplicates."
        )
        diagnostics.warning(hook, message, "Remove the service, or the hook.")


def applying_hook(workspace: Workspace) -> Location | None:
    """The first hook, of the project or of a service, that has azeval apply this config."""
    document = workspace.manifest.document if workspace.manifest else {}
    services = document.get("services")
    for holder in (document, *(services.values() if isinstance(services, Map) else ())):
        hooks = holder.get("hooks") if isinstance(holder, dict) else None
        folder = path_from(workspace.root, str(holder.get("project") or ".")) if hooks else workspace.root
        for script in _scripts(list(hooks.values()) if isinstance(hooks, Map) else None):
            if any(_is_for(line[0], folder, workspace) for line in _APPLIES.finditer(str(script["run"]))):
                return script.at("run")
    return None


def is_found_without_path(workspace: Workspace) -> bool:
    """Whether a command with no --path would take this config."""
    services = workspace.manifest.services(EVAL_HOST, workspace.variables) if workspace.manifest else {}
    if services:
        return len(services) == 1 and workspace.service is not None
    return workspace.config_path == (workspace.root / "evals" / CONFIG_NAME).resolve()


def _scripts(hooks: Any) -> Iterator[Map]:
    if isinstance(hooks, list):
        for hook in hooks:
            yield from _scripts(hook)
    elif isinstance(hooks, Map):
        yield from [hooks] if "run" in hooks else ()
        yield from _scripts([hooks.get("posix"), hooks.get("windows")])


def _is_for(command_line: str, folder: Path, workspace: Workspace) -> bool:
    if not (given := _PATH.search(command_line)):
        return is_found_without_path(workspace)
    path = path_from(folder, given[1] or given[2] or given[3] or "").resolve()
    return path in (workspace.config_path, workspace.config_path.parent)
