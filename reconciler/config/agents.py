"""The `agents` of azeval.yaml: checked when the files are read, and given their variables when one is called."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from azeval.reconciler.config.context import ReadContext
from azeval.reconciler.config.validation import check
from azeval.reconciler.config.variables import expand, has_variable
from azeval.reconciler.config.workspace import SETTINGS_NAME, Workspace
from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.documents import load_document
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.text import read_text
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.schemas.agents import AgentSettings, conversation_key, placeholders
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import Settings

_FUNCTION = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")
_VARIABLE_NAME = re.compile(r"\$\{(\w+)")
_SECRET_NAME = re.compile(r"(?i)(key|token|secret|password|connection_?string)$")
_SHORTEST_SECRET = 6  # masking a port or a `true` would only garble messages
_LONGEST_ADDRESS = 120  # it is recorded with each run, where room is short


@dataclass(frozen=True)
class ChosenAgent:
    """An agent that is about to answer. Only its `pins` may be shown or stored."""

    name: str
    address: str
    version: str  # a digest of its settings, its instructions and, for a function, its module
    settings: AgentSettings = field(repr=False)
    instructions: str | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    function: Callable[..., Any] | None = None  # given through the Python API, and so not imported

    @property
    def pins(self) -> dict[str, str]:
        return {"agent": self.name, "agent_address": self.address, "agent_version": self.version}


def check_agents(context: ReadContext) -> None:
    settings, data = context.settings, context.settings_at
    for name, agent in settings.agents.items():
        _check(agent, data["agents"][name], context)
    declared = data.get("agents") or {}  # with those that were too invalid to keep
    for name, section in settings.evals.items():
        if section.agent and section.agent not in declared:
            location = data["evals"][name].at("agent")
            context.diagnostics.error(location, *_no_such_agent(section.agent, settings.agents))


def choose_agent(workspace: Workspace, settings: Settings, wanted: str | Callable[..., Any]) -> ChosenAgent:
    """By its name under `agents`, or as a function. Raises `ConfigError` if a variable that it needs is unset."""
    if callable(wanted):
        named = wanted if hasattr(wanted, "__qualname__") else type(wanted)
        reference = f"{named.__module__}:{named.__qualname__}"[-_LONGEST_ADDRESS:]
        version = _version(reference, _source_of(named))
        own = AgentSettings(python=reference)
        return ChosenAgent(named.__name__, reference, version, own, secrets=_secrets(workspace), function=wanted)
    if wanted not in settings.agents:
        raise AzevalError(*_no_such_agent(wanted, settings.agents), code="unknown_agent")
    context = ReadContext(workspace, Diagnostics(workspace.root))
    written, instructions = settings.agents[wanted], None
    data = load_document(workspace.settings_path, context.diagnostics)["agents"][wanted]
    expand(data, workspace.variables, context.diagnostics)
    if agent := check(AgentSettings, data, context.diagnostics).value:
        instructions = _check(agent, data, context)
    context.diagnostics.conclude()
    assert agent
    used = [workspace.variables.get(name, "") for name in _VARIABLE_NAME.findall(written.model_dump_json())]
    secrets = _secrets(workspace, *used, *_credentials(agent))
    what_it_is = written.model_dump(exclude_defaults=True, exclude={"timeout_seconds", "headers", "url"})
    address, code = _address(agent, written), _module_text(agent.python, workspace.root) if agent.python else None
    return ChosenAgent(wanted, address, _version(address, what_it_is, instructions, code), agent, instructions, secrets)


def _credentials(agent: AgentSettings) -> list[str]:
    """What it may sign in with: the last word of each header, and the password and query values of its URL."""
    url = urlsplit(agent.url or "")
    in_query = [pair.partition("=")[2] for pair in url.query.split("&") if not pair.startswith("api-version=")]
    in_headers = [word for value in agent.headers.values() for word in value.split()[-1:]]
    return [*in_headers, *in_query, *map(unquote, [url.password or "", *in_query])]


def _secrets(workspace: Workspace, *known: str) -> tuple[str, ...]:
    """What to mask in errors, which are stored with the run. An agent may quote a key that it read by itself."""
    likely = [value for name, value in workspace.variables.items() if _SECRET_NAME.search(name)]
    return tuple(value.strip() for value in (*known, *likely) if len(value.strip()) >= _SHORTEST_SECRET)


def _version(*parts: Any) -> str:
    return digest(parts)[:8]


def _source_of(function: Any) -> str | None:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):  # typed at a prompt, or built in
        return None


def _module_text(reference: str, root: Path) -> str | None:
    stem = root.joinpath(*reference.partition(":")[0].split("."))
    path = next(filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")), None)
    return path.read_text("utf-8", "replace") if path else None


def _address(agent: AgentSettings, written: AgentSettings) -> str:
    """Says which agent it is. A URL's password and query may be secret, and so may a path from a variable."""
    parts = [agent.python or agent.model]
    if agent.url and written.url:
        url = urlsplit(agent.url)
        path = url.path if url.path in written.url else "/..."
        parts.insert(0, f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}")
    return " ".join(filter(None, [*parts, agent.instructions]))[:_LONGEST_ADDRESS]


def _check(agent: AgentSettings, data: Map, context: ReadContext) -> str | None:
    """Returns its instructions. A value that still holds a variable is checked when the agent is called."""
    error = context.diagnostics.error
    if agent.python and not has_variable(agent.python) and not _FUNCTION.fullmatch(agent.python):
        error(data.at("python"), f"`{agent.python}` does not name a function.", "Write it as app.agent:answer.")
    if agent.url and not has_variable(agent.url):
        if not is_url(agent.url):
            error(data.at("url"), "`url` is not an HTTP address.", "Write it as http://localhost:8000/chat.")
        elif not agent.body and not conversation_key(agent.url):
            error(data.at("url"), "The agent needs a `body` to send.", 'Add one, such as {message: "{{query}}"}.')
    if agent.url and agent.instructions and agent.asks_in_body and "messages" not in placeholders(agent.body):
        fix = 'Use "{{messages}}" in the body, or remove `instructions`.'
        error(data.at("instructions"), "The instructions go first in the messages, and `body` sends none.", fix)
    if agent.instructions and (path := context.file(agent.instructions, data.at("instructions"))):
        try:
            return read_text(path, limits.MIB, "Shorten it.").strip()
        except FileError as failure:
            context.diagnostics.add(failure)
    return None


def is_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and "{" not in url.netloc
    except ValueError:
        return False


def _no_such_agent(name: str, agents: Mapping[str, AgentSettings]) -> tuple[str, str]:
    known = f"Use {listed(agents, 'or')}, or add it." if agents else "Add it there, with a `url`, `python` or `model`."
    return f"`agents` in {SETTINGS_NAME} has no `{name}`.", did_you_mean(name, agents, known)
