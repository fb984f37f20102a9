"""Reads the user's files."""

from reconciler.config.workspace import Workspace
from reconciler.engine.desired import Desired
from reconciler.kinds.registry import load_desired
from reconciler.runs.settings_checks import check_settings


def load_files(workspace: Workspace) -> Desired:
    """Raises `ConfigError` with every error in the config and in the gates. It touches no network."""
    return load_desired(workspace, check_settings)
