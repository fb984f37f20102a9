"""Reads the user's files."""

from reconciler.config.context import ReadContext
from reconciler.config.workspace import Workspace
from reconciler.core.diagnostics import Diagnostics
from reconciler.engine.desired import Desired
from reconciler.engine.kind import Declarations
from reconciler.engine.load import settings_sections
from reconciler.kinds import registry
from schemas.settings import Settings


def load_files(workspace: Workspace) -> Desired:
    """Raises `ConfigError` with every error in the config and in the gates. It touches no network."""
    return registry.load_desired(workspace, _check_gates)


def load_settings(workspace: Workspace) -> Settings:
    """azeval.yaml alone, for commands that work without a config."""
    diagnostics = Diagnostics(workspace.root)
    settings, _ = workspace.read_settings(diagnostics, settings_sections(registry.KINDS))
    diagnostics.conclude()
    return settings


def _check_gates(context: ReadContext, declarations: Declarations) -> None:
    if context.settings.evals:
        from reconciler.runs.settings_checks import check_settings

        check_settings(context.settings, context.settings_at, declarations["eval"], context.diagnostics)
