"""Questions that `init` and `generate` share."""

from collections.abc import Sequence

import click

from reconciler.authoring.detection import Agent, agent_called
from reconciler.cli.session import Session
from reconciler.core.wording import listed
from reconciler.views.terminal import render
from schemas.errors import AzevalError


def ask(question: str, default: str | None = None) -> str:
    """Only when the session is `interactive`."""
    answer: str = click.prompt(render(question), default=default, show_default=bool(default), err=True)
    return answer.strip()


def pick(session: Session, what: str, choices: Sequence[str], flag: str) -> str:
    """The only choice, else the user's. Without a terminal it is an error that names the flag."""
    if len(choices) == 1:
        return choices[0]
    if not session.interactive:
        message = f"The {what} could be {listed(choices, 'or')}." if choices else f"No {what} was found in the files."
        raise AzevalError(message, f"Pass {flag}.", code="answer_needed")
    return session.choose(f"Which {what}?", choices) if choices else ask(f"Name of the {what}")


def pick_agent(session: Session, given: str | None, candidates: Sequence[Agent]) -> Agent:
    if not given and not candidates:
        lack = "azure.yaml has no `azure.ai.agent` service" if session.workspace.manifest else "There is no azure.yaml"
        message = f"{lack}, so there is no agent to evaluate."
        raise AzevalError(message, "Name a deployed agent with --target NAME.", code="no_agent")
    names = list(dict.fromkeys(agent.name for agent in candidates))
    return agent_called(session.workspace, given or pick(session, "agent", names, "--target NAME"))


def refuse_flags(given: dict[str, object], reason: str) -> None:
    """`given` maps a flag to its value, which is None or empty when it was left out."""
    if used := [flag for flag, value in given.items() if value is not None and value != ()]:
        raise click.UsageError(f"{used[0]} {reason}.", click.get_current_context())
