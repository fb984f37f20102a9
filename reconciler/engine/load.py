"""Reads a workspace into the desired graph, reporting every error in one pass."""

from collections.abc import Callable, Sequence
from typing import Any

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.deploy_hooks import warn_of_two_deployers
from azeval.reconciler.config.sections import declared_by_neighbours, read_config
from azeval.reconciler.config.workspace import CONFIG_SECTIONS, Workspace
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.engine.kind import Declarations, Graph, Kind
from azeval.schemas.errors import AzevalError

Check = Callable[[ReadContext, Declarations], None]


def settings_sections(kinds: Sequence[Kind[Any]]) -> list[str]:
    """azure.eval.yaml is azd's format, so any kind that it has no key for is declared in azeval.yaml."""
    return [kind.section for kind in kinds if kind.section not in CONFIG_SECTIONS]


def load(
    workspace: Workspace, kinds: Sequence[Kind[Any]], check: Check | None = None, *, lenient: bool = False
) -> Graph:
    """Raises `ConfigError` with every error, those of `check` too. It touches no network.

    `lenient` returns whatever could be read instead, which is never fit to plan with.
    """
    if not workspace.config_path.is_file():
        fix = "Run `azeval init` to write one, or point to yours with --path."
        raise AzevalError(f"There is no {workspace.shown(workspace.config_path)}.", fix, code="no_config")
    diagnostics = Diagnostics(workspace.root)
    config = read_config(workspace, diagnostics)
    elsewhere = declared_by_neighbours(workspace, config)
    settings, settings_at = workspace.read_settings(diagnostics, settings_sections(kinds), elsewhere)
    context = ReadContext(workspace, diagnostics, settings, settings_at, config)
    is_blank = all(value is None for value in config.values())
    declarations: Declarations = {}
    cut_short = []
    for kind in kinds:
        document = config if kind.section in CONFIG_SECTIONS else settings_at
        declarations[kind.name] = dict(kind.read(document, declarations, context))
        if is_blank or not document or (kind.section in document and document[kind.section] is None):
            cut_short.append(kind.name)
    if config:
        context.check_dataset_settings()
    if config and check:
        check(context, declarations)
    warn_of_two_deployers(workspace, diagnostics)
    objects = [declared for found in declarations.values() for declared in found.values() if declared]
    warnings = () if lenient else tuple(diagnostics.conclude())
    return Graph(workspace, settings, objects, warnings, cut_short, kinds=kinds)
