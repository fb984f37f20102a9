"""Reads the user's files."""

from azeval.reconciler.config.agents import check_agents
from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.engine.kind import Declarations, Graph
from azeval.reconciler.engine.load import settings_sections
from azeval.reconciler.kinds import registry
from azeval.schemas.settings import Settings


def load_files(workspace: Workspace) -> Graph:
    """Raises `ConfigError` with every error in the config and the settings. It touches no network."""
    return registry.load_desired(workspace, _check_settings)


def load_settings(workspace: Workspace) -> Settings:
    """azeval.yaml alone, for commands that work without a config."""
    diagnostics = Diagnostics(workspace.root)
    settings, _ = workspace.read_settings(diagnostics, settings_sections(registry.KINDS))
    diagnostics.conclude()
    return settings


def _check_settings(context: ReadContext, declarations: Declarations) -> None:
    check_agents(context)
    if context.settings.evals:
        from azeval.reconciler.runs.gates.settings import check_settings

        check_settings(context.settings, context.settings_at, declarations["eval"], context.diagnostics)
