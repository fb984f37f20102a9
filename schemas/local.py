"""The `local:` section of azeval.yaml: where the local project finds a model, agents and conversations."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def _check_address(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("an http:// or https:// address, such as http://localhost:11434/v1")
    if "@" in parts.netloc:
        raise ValueError("It must not hold a user name or password")
    return address


def _check_agent_key(key: str) -> str:
    if ":" in key and not re.fullmatch(r"[^:]+:[1-9][0-9]{0,8}", key):
        raise ValueError("Write NAME, or NAME:VERSION with a whole number, such as support:2")
    return key


Address = Annotated[str, AfterValidator(_check_address)]
AgentKind = Literal["prompt", "hosted", "external"]


class LocalModel(BaseModel):
    """An OpenAI-compatible server that judges, generates, and answers for model targets."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    endpoint: Address = Field(
        description="The address before /chat/completions, such as http://localhost:11434/v1 "
        "or https://ACCOUNT.openai.azure.com/openai/v1."
    )
    name: str | None = Field(
        default=None,
        min_length=1,
        description="The model to ask for in place of every deployment name. Without it, names are sent as written.",
    )
    api_key_env: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z_][A-Za-z0-9_]*$",
        description="The name of the environment variable that holds the API key, not the key itself.",
    )
    max_tokens: int | None = Field(
        default=None,
        gt=0,
        description="The most that a judge or a generation request may write. "
        "Default: 4,096, or 32,768 for OpenAI's reasoning models.",
    )
    response_format: Literal["json_schema", "json_object"] = Field(
        default="json_schema", description="How JSON is asked for. Use json_object if the server refuses json_schema."
    )


class LocalSettings(BaseModel):
    """What the local project grades with. Foundry projects ignore it."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    model: LocalModel | None = Field(default=None, description="The model for judges, model targets and generation.")
    agent: Address | None = Field(
        default=None,
        description="Where any agent not under `agents` serves the Responses protocol, "
        "such as http://localhost:8088/responses.",
    )
    agents: dict[Annotated[str, AfterValidator(_check_agent_key)], Address] = Field(
        default_factory=dict, description="Responses addresses by agent: NAME, or NAME:VERSION for one version."
    )
    agent_kinds: dict[str, AgentKind] = Field(
        default_factory=dict, description="The agents to treat as Foundry treats hosted or external ones, by name."
    )
    conversations: str | None = Field(
        default=None,
        min_length=1,
        description="A JSONL file, relative to this one, whose conversations are the traces and stored responses.",
    )
    code_timeout_seconds: float = Field(
        default=50,
        gt=0,
        le=50,
        description="How long code or a regular expression may take on one row. Foundry allows 50 seconds.",
    )

    def agent_versions(self, name: str) -> list[str]:
        """Version 1 and those with an address of their own, the latest last."""
        numbers = {int(key.partition(":")[2]) for key in self.agents if key.startswith(f"{name}:")}
        return [str(number) for number in sorted({1, *numbers})]

    def agent_address(self, name: str, version: str | None = None) -> str | None:
        """With no version, the latest one's."""
        version = version or self.agent_versions(name)[-1]
        return self.agents.get(f"{name}:{version}") or self.agents.get(name) or self.agent

    def agent_kind(self, name: str) -> AgentKind:
        return self.agent_kinds.get(name, "prompt")
