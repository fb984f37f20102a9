"""What in azure.yaml deploys a config: azeval's hook, azd's eval service, or both."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from azeval.reconciler.config.azd import EVAL_HOST, EXTENSION_ID, MICROSOFT_EXTENSION_ID
from azeval.reconciler.config.includes import path_from
from azeval.reconciler.config.workspace import CONFIG_NAME, Workspace
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Map
from azeval.schemas.errors import Diagnostic

_GLOBAL_OPTIONS = r"(?:\s+-\S+(?:\s+(?:'[^']*'|[^\s'-]\S*))??)*"
_APPLIES = re.compile(rf"(?m)^[^#\n]*?\bazeval(?:\.exe)?{_GLOBAL_OPTIONS}\s+(?:apply|create)(?![\w-])[^\n;&|]*")
_PATH = re.compile(r"""--(?:path|from-file)[ =](?:'([^']*)'|"([^"]*)"|(\S+))""")


def warn_of_two_deployers(workspace: Workspace, diagnostics: Diagnostics) -> None:
    """Only Microsoft's extension would make duplicates, and a project that requires ours cannot have it."""
    if not workspace.service or not workspace.manifest or EXTENSION_ID in workspace.manifest.required_extensions:
        return
    if hooks := applying_hooks(workspace):
        message = (
            f"This hook and the `{EVAL_HOST}` service at {diagnostics.cite(workspace.service.location)} both deploy "
            "the evals, so with Microsoft's extension `azd up` makes duplicates."
        )
        diagnostics.warning(hooks[0].at("run"), message, "Remove the service, or the hook.")


def required_extension_warnings(workspace: Workspace) -> list[Diagnostic]:
    """For a user of our extension: what in azure.yaml would make azd install Microsoft's."""
    manifest, diagnostics = workspace.manifest, Diagnostics(workspace.root)
    if manifest is None or workspace.service is None:
        return []
    if MICROSOFT_EXTENSION_ID in manifest.required_extensions:
        message = "This requires Microsoft's extension, so azd asks for it before every deployment."
        fix = f"Replace `{MICROSOFT_EXTENSION_ID}` with `{EXTENSION_ID}: latest`."
        diagnostics.warning(manifest.document.at("requiredVersions"), message, fix)
    elif EXTENSION_ID not in manifest.required_extensions:
        message = "A teammate's azd would install Microsoft's extension for this service, and publish the evals again."
        fix = f"Add this to {manifest.path.name}: requiredVersions: {{extensions: {{{EXTENSION_ID}: latest}}}}"
        diagnostics.warning(workspace.service.location, message, fix)
    return diagnostics.found


def applying_hooks(workspace: Workspace) -> list[Map]:
    """The hooks, of the project or of a service, that have azeval apply this config."""
    manifest, found = workspace.manifest, []
    for holder in (manifest.document, *manifest.all_services.values()) if manifest else ():
        hooks, folder = holder.get("hooks"), path_from(workspace.root, str(holder.get("project") or "."))
        for script in _scripts(list(hooks.values()) if isinstance(hooks, Map) else None):
            if any(_is_for(line[0], folder, workspace) for line in _APPLIES.finditer(str(script["run"]))):
                found.append(script)
    return found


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
