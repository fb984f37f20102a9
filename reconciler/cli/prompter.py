"""How the commands that write files talk to the user: questions, progress and usage errors."""

import click
from click.core import ParameterSource

from azeval.reconciler.cli.session import Session
from azeval.reconciler.views.terminal import Styled, render


class TerminalPrompter:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.interactive, self.choose, self.status = session.interactive, session.choose, session.output.status

    def ask(self, question: str, default: str | None = None) -> str:
        return str(click.prompt(render(question), default=default, show_default=bool(default), err=True)).strip()

    def confirm(self, question: str) -> bool:
        return self._session.confirm(question, "--no-prompt")

    def say(self, text: str, *, warning: bool = False) -> None:
        self._session.output.say(Styled(text, "warn") if warning else text)


def refuse_flags(reason: str, *flags: str) -> None:
    """A usage error if one of these flags was given."""
    context = click.get_current_context()
    for param in context.command.params:
        if param.opts[0] in flags and context.get_parameter_source(str(param.name)) != ParameterSource.DEFAULT:
            raise click.UsageError(f"{param.opts[0]} {reason}.", context)
