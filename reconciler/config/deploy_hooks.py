"""What in azure.yaml deploys a config: azeval's hook, azd's eval service, or both."""

from azeval.reconciler.config.azd import EVAL_HOST, EXTENSION_ID, MICROSOFT_EXTENSION_ID, HookedApply
from azeval.reconciler.config.workspace import CONFIG_NAME, Workspace, nearest_config
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Map
from azeval.schemas.errors import Diagnostic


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
    applies = workspace.manifest.hooked_applies() if workspace.manifest else ()
    return [each.script for each in applies if _is_for(each, workspace)]


def is_found_without_path(workspace: Workspace) -> bool:
    """Whether a command with no --path would take this config."""
    services = workspace.manifest.services(EVAL_HOST, workspace.variables) if workspace.manifest else {}
    if services:
        return len(services) == 1 and workspace.service is not None
    return workspace.config_path == (workspace.root / "evals" / CONFIG_NAME).resolve()


def _is_for(hooked: HookedApply, workspace: Workspace) -> bool:
    if path := hooked.path or nearest_config(hooked.folder, workspace.root, ()):
        return path in (workspace.config_path, workspace.config_path.parent)
    return is_found_without_path(workspace)
