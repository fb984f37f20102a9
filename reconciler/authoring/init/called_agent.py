"""`init --target URL` or `MODULE:FUNCTION`: an entry under `agents`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.names import asset_name
from azeval.reconciler.config.agents import is_url
from azeval.schemas.agents import AgentKind, conversation_key
from azeval.schemas.errors import AzevalError

_FUNCTION = re.compile(r"(?:\.[/\\])?([\w./\\]+?)(?:\.py)?:([^\W\d][\w.]*)")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class AgentToCall:
    name: str
    key: AgentKind
    address: str

    @classmethod
    def named_by(cls, target: str | None, config: ConfigFile) -> "AgentToCall | None":
        """None for the name of a deployed agent."""
        key: AgentKind
        if target and is_url(target):
            host = urlsplit(target).hostname or ""
            key, address, stem = "url", target, "laptop" if host in _THIS_MACHINE else host.partition(".")[0]
        elif target and ("://" in target or re.match(r"[\w.-]+:\d+/", target)):
            raise AzevalError(
                "--target is not an HTTP address.", "Write it as http://localhost:8000/chat.", code="usage"
            )
        elif target and (function := _FUNCTION.fullmatch(target)):
            module = re.sub(r"[/\\]", ".", function[1])
            key, address, stem = "python", f"{module}:{function[2]}", module.rpartition(".")[2]
        else:
            return None
        agents = config.settings.agents
        same = (name for name, agent in agents.items() if getattr(agent, key) == address)
        names = (asset_name(stem, f"-{number}" if number > 1 else "") for number in count(1))
        return cls(next(same, None) or next(name for name in names if name not in agents), key, address)

    def declare(self, config: ConfigFile, eval_name: str) -> Iterator[str]:
        """Edits azeval.yaml in memory, and yields notes."""
        if self.name not in config.settings.agents:
            entry: dict[str, Any] = {self.key: self.address}
            if self.key == "url" and not conversation_key(self.address):
                yield _greet(self.address, entry)
            config.set_setting(("agents", self.name), entry)
        config.set_setting(("evals", eval_name, "agent"), self.name)
        yield f"azeval.yaml has the agent `{self.name}`."


def _greet(url: str, entry: dict[str, Any]) -> str:
    from azeval.providers.agents.discover import USUAL_BODY, Undiscovered, discover

    try:
        entry |= discover(url)
    except Undiscovered as reason:
        entry["body"] = USUAL_BODY
        return f"The agent's `body` in azeval.yaml is a guess, and it may need an `answer` path. {reason}"
    return "The agent was sent a greeting, to find out its `body` and where its answer is."
