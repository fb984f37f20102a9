"""Reads the user's files."""

from azeval.reconciler.config.agents import check_agents
from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.validation import check
from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Map
from azeval.reconciler.engine.kind import Declarations, Graph
from azeval.reconciler.engine.load import settings_sections
from azeval.reconciler.kinds import registry
from azeval.schemas.monitors import MonitorEntry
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


def load_running_monitors(workspace: Workspace) -> set[str] | None:
    """The names and ids of the monitors that azeval.yaml may want on. None where it does not clearly say."""
    diagnostics = Diagnostics(workspace.root)
    _, document = workspace.read_settings(diagnostics, settings_sections(registry.KINDS))
    diagnostics.conclude()
    if not isinstance(section := document.get("monitors"), Map):
        return None
    running: set[str] = set()
    for name, data in section.items():
        entry = check(MonitorEntry, data, diagnostics).value if isinstance(data, Map) else None
        if entry is None or entry.enabled:
            running.update(filter(None, (name, entry.id if entry else None)))
    diagnostics.conclude()
    return running


def _check_settings(context: ReadContext, declarations: Declarations) -> None:
    check_agents(context)
    if context.settings.evals:
        from azeval.reconciler.runs.gates.settings import check_settings

        check_settings(context.settings, context.settings_at, declarations["eval"], context.diagnostics)
