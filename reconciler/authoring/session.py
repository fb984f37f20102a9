"""What authoring needs from the layers above it: the session, and a user to ask."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from azeval.providers.endpoint import Endpoint
from azeval.reconciler.authoring.detection import DetectedAgent, agent_called
from azeval.reconciler.config.workspace import Workspace
from azeval.reconciler.core.owners import Owners
from azeval.reconciler.core.wording import listed
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import Settings

if TYPE_CHECKING:
    from azeval.providers.foundry.project import Project
    from azeval.reconciler.engine.kind import ApplyContext


class Surroundings(Protocol):
    """The files and the project. It connects on first use, so errors in the files come before any request."""

    @property
    def workspace(self) -> Workspace: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def owners(self) -> Owners: ...
    @property
    def endpoint(self) -> Endpoint: ...
    @property
    def project(self) -> "Project": ...
    @property
    def apply_context(self) -> "ApplyContext": ...


class Prompter(Protocol):
    """Questions may be asked only when it is `interactive`."""

    @property
    def interactive(self) -> bool: ...
    def ask(self, question: str, default: str | None = None) -> str: ...
    def choose(self, question: str, choices: Sequence[str]) -> str: ...
    def confirm(self, question: str) -> bool: ...
    def say(self, text: str, *, warning: bool = False) -> None: ...
    def status(self, text: str) -> AbstractContextManager[Callable[[str], None]]: ...


def pick(prompter: Prompter, what: str, choices: Sequence[str], flag: str) -> str:
    """The only choice, else the user's. Without a terminal it is an error that names the flag."""
    if len(choices) == 1:
        return choices[0]
    if not prompter.interactive:
        message = f"The {what} could be {listed(choices, 'or')}." if choices else f"No {what} was found in the files."
        raise AzevalError(message, f"Pass {flag}.", code="answer_needed")
    return prompter.choose(f"Which {what}?", choices) if choices else prompter.ask(f"Name of the {what}")


def pick_agent(
    prompter: Prompter, workspace: Workspace, given: str | None, candidates: Sequence[DetectedAgent]
) -> DetectedAgent:
    if not given and not candidates:
        reason = "azure.yaml has no `azure.ai.agent` service" if workspace.manifest else "There is no azure.yaml"
        message = f"{reason}, so there is no agent to evaluate."
        raise AzevalError(
            message, "Name one with --target. `init` also takes a URL or MODULE:FUNCTION.", code="no_agent"
        )
    names = list(dict.fromkeys(agent.name for agent in candidates))
    return agent_called(workspace, given or pick(prompter, "agent", names, "--target NAME"))
