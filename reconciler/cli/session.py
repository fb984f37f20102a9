"""What one command works with. Each part is found or opened when it is first needed."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, chdir
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import click

from providers.endpoint import Endpoint
from reconciler.api.files import load_files
from reconciler.cli.base import Options
from reconciler.cli.output import Output
from reconciler.config.workspace import Workspace, find_workspace
from reconciler.core.diagnostics import Diagnostics
from reconciler.core.suggestions import scoped
from reconciler.engine.desired import Desired
from reconciler.views.terminal import Styled, render
from schemas.errors import AzevalError
from schemas.settings import Settings

if TYPE_CHECKING:
    from providers.foundry.project import Project
    from providers.foundry.transport import RequestLog
    from reconciler.engine.kind import ApplyContext
    from reconciler.engine.planner import Planner
    from reconciler.rows.remote import RemoteRows


class Session:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.output = Output(options.output)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self.options.cwd:
            if not Path(self.options.cwd).is_dir():
                raise AzevalError(f"There is no folder `{self.options.cwd}`.", "Check -C.", code="usage")
            self._cleanup.enter_context(chdir(self.options.cwd))
        options = self.options
        flags = {"-C": options.cwd, "--path": options.path, "-e": options.environment}
        self._cleanup.enter_context(scoped(flags | {"--project-endpoint": options.project_endpoint}))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @cached_property
    def workspace(self) -> Workspace:
        return find_workspace(self.options.path, self.options.environment)

    @cached_property
    def desired(self) -> Desired:
        return load_files(self.workspace)

    @cached_property
    def settings(self) -> Settings:
        """For commands that work without a config."""
        if "desired" in vars(self):
            return self.desired.settings
        diagnostics = Diagnostics(self.workspace.root)
        settings, _ = self.workspace.read_settings(diagnostics)
        diagnostics.conclude()
        return settings

    @property
    def owners(self) -> set[str]:
        """As `Desired.owners`, for commands that work without a config."""
        return {self.workspace.owner(self.settings), *self.settings.previous_owners}

    @cached_property
    def endpoint(self) -> Endpoint:
        return self.workspace.endpoint(self.options.project_endpoint)

    @cached_property
    def project(self) -> "Project":
        """Says which project is meant, and why, before the first request."""
        from providers.connect import Wiring, connect

        endpoint, wiring = self.endpoint, self.options.wiring or Wiring()
        self.output.say([Styled("Project: ", "bold"), endpoint.label, Styled(f" (from {endpoint.origin})", "dim")])
        project = connect(endpoint, self.workspace.variables, self.settings.local, wiring, self._request_log())
        self._cleanup.callback(project.transport.close)
        return project

    @cached_property
    def remote_rows(self) -> "RemoteRows":
        from reconciler.rows.remote import RemoteRows

        rows = RemoteRows(self.project)
        self._cleanup.callback(rows.close)
        return rows

    @cached_property
    def planner(self) -> "Planner":
        from reconciler.engine.planner import Planner

        desired = self.desired  # faulty files send nothing
        return Planner(self.project, self.remote_rows, desired)

    @cached_property
    def apply_context(self) -> "ApplyContext":
        from reconciler.core.git import current_commit
        from reconciler.engine.kind import ApplyContext

        owner = self.workspace.owner(self.settings)
        return ApplyContext(self.project, self.remote_rows, owner, current_commit(self.workspace.root))

    @property
    def interactive(self) -> bool:
        return not (self.options.no_prompt or self.output.is_json) and sys.stdin.isatty() and sys.stderr.isatty()

    def confirm(self, question: str, flag: str) -> bool:
        """Asks on a terminal. Anywhere else it is an error that names the flag that answers."""
        if not self.interactive:
            message = "This needs confirmation, and there is no terminal to ask on. Nothing was changed."
            raise AzevalError(message, f"Pass {flag}.", code="confirmation_needed")
        return click.confirm(render(question), err=True)

    def choose(self, question: str, choices: Sequence[str]) -> str:
        """Only when `interactive`."""
        self.output.say(question, *(f"  {number}. {choice}" for number, choice in enumerate(choices, 1)))
        number: int = click.prompt("Number", type=click.IntRange(1, len(choices)), default=1, err=True)
        return choices[number - 1]

    def _request_log(self) -> "RequestLog | None":
        if not self.options.debug:
            return None
        import structlog

        processors = [
            structlog.processors.TimeStamper("iso"),
            structlog.processors.KeyValueRenderer(key_order=["timestamp", "event"]),
        ]
        log: RequestLog = structlog.wrap_logger(structlog.PrintLogger(sys.stderr), processors).debug  # type: ignore[arg-type]
        return log
