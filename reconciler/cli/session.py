"""The session of one command line: the API's session, with output and questions."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

import click

from azeval.providers.events import logging_to_stderr
from azeval.reconciler.api.session import Session
from azeval.reconciler.cli.global_options import Options
from azeval.reconciler.cli.output import Output
from azeval.reconciler.core.reporter import Reporter
from azeval.reconciler.views.terminal import Styled, render
from azeval.schemas.errors import AzevalError

if TYPE_CHECKING:
    from azeval.providers.foundry.project import Project


class CliSession(Session):
    options: Options

    def __init__(self, options: Options, main_only: str | None = None) -> None:
        """`main_only` is the command's name, if it has no meaning for a preview."""
        super().__init__(options, options.wiring)
        self._main_only = main_only
        self.output = Output(options)
        self.reporter = _Console(self)

    def __enter__(self) -> Self:
        if (style := os.environ.get("AZEVAL_LOG", "").lower()) not in ("", "json"):
            raise AzevalError(f"AZEVAL_LOG is `{style}`.", "Set it to `json`, or unset it.", code="usage")
        if style or self.options.debug:
            self._cleanup.enter_context(logging_to_stderr("json" if style else "text"))
        if self.options.cwd:
            if not Path(self.options.cwd).is_dir():
                raise AzevalError(f"There is no folder `{self.options.cwd}`.", "Check -C.", code="usage")
            self._cleanup.enter_context(chdir(self.options.cwd))
        return self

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
        """Asks for one by its number. Call it only when `interactive`."""
        self.output.say(question, *(f"  {number}. {choice}" for number, choice in enumerate(choices, 1)))
        number: int = click.prompt("Number", type=click.IntRange(1, len(choices)), default=1, err=True)
        return choices[number - 1]

    def _connect(self) -> "Project":
        """Says which project is meant, and why, before the first request."""
        if self.preview and self._main_only:
            message = (
                f"AZEVAL_PREVIEW selects the preview `{self.preview}`, and `{self._main_only}` works only on main."
            )
            fix = "Change a preview by editing the files and applying them. If you mean main, unset the variable."
            raise AzevalError(message, fix, code="not_in_preview")
        endpoint = self.endpoint
        self.output.say([Styled("Project: ", "bold"), endpoint.label, Styled(f" (from {endpoint.origin})", "dim")])
        return super()._connect()


class _Console(Reporter):
    """Shows a workflow's progress on the terminal, and asks its questions there."""

    def __init__(self, session: CliSession) -> None:
        self._session = session

    def say(self, text: str) -> None:
        self._session.output.say(text)

    def warn(self, text: str) -> None:
        self._session.output.warn(text)

    @contextmanager
    def progress(self, title: str) -> Iterator[Callable[[str, bool], None]]:
        with self._session.output.status(title) as show:
            yield lambda text, for_log: self.say(text) if for_log and not sys.stderr.isatty() else show(text)

    def choose(self, question: str, choices: Sequence[str]) -> str | None:
        return self._session.choose(question, choices) if self._session.interactive else None


class TerminalPrompter:
    """How the commands that write files ask their questions and show their progress."""

    def __init__(self, session: CliSession) -> None:
        self._session = session
        self.interactive, self.choose, self.status = session.interactive, session.choose, session.output.status

    def ask(self, question: str, default: str | None = None) -> str:
        return str(click.prompt(render(question), default=default, show_default=bool(default), err=True)).strip()

    def confirm(self, question: str) -> bool:
        return self._session.confirm(question, "--no-prompt")

    def say(self, text: str, *, warning: bool = False) -> None:
        self._session.output.say(Styled(text, "warn") if warning else text)
