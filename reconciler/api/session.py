"""The files and the project that one operation works with. Each part is found or opened when it is first needed."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from azeval.providers.endpoint import Endpoint
from azeval.reconciler.api.files import load_files, load_settings
from azeval.reconciler.config.workspace import Workspace, find_workspace
from azeval.reconciler.core.git import Repository
from azeval.reconciler.core.lists import Lists
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.previews import LONGEST_NAME
from azeval.reconciler.core.reporter import Reporter
from azeval.reconciler.core.scope import Scope
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.engine.kind import ApplyContext, Graph
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import Settings

if TYPE_CHECKING:
    from azeval.providers.connect import Wiring
    from azeval.providers.foundry.project import Project
    from azeval.reconciler.engine.planner import Planner
    from azeval.reconciler.rows.remote import RemoteRows
    from azeval.reconciler.runs.history.evals import History


class Session:
    """A context manager. It never prints, asks or changes the current folder."""

    def __init__(self, options: Scope, wiring: "Wiring | None" = None) -> None:
        for name in ("path", "environment", "project_endpoint", "preview"):
            if (value := getattr(options, name)) is not None and not value.strip():
                raise AzevalError(f"`{name}` is empty.", "Is its variable unset?", code="usage")
        options.preview = _resolved_preview(options.preview)
        self.options = options
        self._wiring = wiring
        self._cleanup = ExitStack()
        self.lists = Lists()
        self.reporter = Reporter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def preview(self) -> str | None:
        return self.options.preview

    @cached_property
    def workspace(self) -> Workspace:
        """With `owners`, the whole scope: the config, the owner, the repository and the preview."""
        found = find_workspace(self.options.path, self.options.environment, self.preview, self.options.folder)
        return replace(found, repository=Repository(found.root, is_azd_project=found.manifest is not None))

    @cached_property
    def desired(self) -> Graph:
        return load_files(self.workspace)

    @cached_property
    def desired_if_any(self) -> Desired | None:
        """None without a config: runs can be read from anywhere."""
        return self.desired if self.workspace.config_path.is_file() else None

    @cached_property
    def settings(self) -> Settings:
        """For commands that work without a config."""
        if "desired" in vars(self):
            return self.desired.settings
        return load_settings(self.workspace)

    @property
    def owners(self) -> Owners:
        """As `Desired.owners`, for commands that work without a config."""
        return self.workspace.owners(self.settings)

    @cached_property
    def endpoint(self) -> Endpoint:
        return self.workspace.endpoint(self.options.project_endpoint)

    @cached_property
    def project(self) -> "Project":
        project = self._connect()
        self._cleanup.callback(project.transport.close)
        return project

    @cached_property
    def remote_rows(self) -> "RemoteRows":
        from azeval.reconciler.rows.remote import RemoteRows

        rows = RemoteRows(self.project)
        self._cleanup.callback(rows.close)
        return rows

    @cached_property
    def planner(self) -> "Planner":
        from azeval.reconciler.engine.planner import Planner

        desired = self.desired  # first, so that invalid files send no request
        return Planner(self.project, self.remote_rows, desired, lists=self.lists)

    @cached_property
    def history(self) -> "History":
        from azeval.reconciler.runs.history.evals import History

        desired = self.desired_if_any  # first, so that invalid files send no request
        return History(
            self.project, self.remote_rows, self.lists, self.workspace, self.settings, desired, self.reporter
        )

    @cached_property
    def apply_context(self) -> ApplyContext:
        return ApplyContext(self.project, self.remote_rows, self.owners)

    def _connect(self) -> "Project":
        from azeval.providers.connect import Wiring, connect

        wiring = self._wiring or Wiring()
        return connect(
            self.endpoint,
            self.workspace.environment,
            self.settings.local,
            wiring,
            settings_folder=self.workspace.settings_path.parent,
            notify=self.reporter.say,
        )


def _resolved_preview(given: str | None) -> str | None:
    if (name := given or os.environ.get("AZEVAL_PREVIEW")) is None:
        return None
    if not (name := " ".join(name.split())):  # an unset variable must not turn a preview's destroy into main's
        raise AzevalError("AZEVAL_PREVIEW is set but empty.", "Unset it, if you mean main.", code="usage")
    if len(name) > LONGEST_NAME:
        raise AzevalError(f"A preview's name has at most {LONGEST_NAME} characters.", "Shorten it.", code="usage")
    return name
