"""The `local:` section of azeval.yaml: where the local project finds a model and agents."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def _check_address(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// address, such as http://localhost:11434/v1")
    if "@" in parts.netloc:
        raise ValueError("must not hold a user name or password")
    return address


Address = Annotated[str, AfterValidator(_check_address)]


class LocalModel(BaseModel):
    """An OpenAI-compatible server that judges, generates, and answers for model targets."""

    model_config = ConfigDict(extra="forbid", frozen=True)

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


class LocalSettings(BaseModel):
    """What the local project grades with. Foundry projects ignore it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: LocalModel | None = Field(default=None, description="The model for judges, model targets and generation.")
    agent: Address | None = Field(
        default=None,
        description="Where any agent not under `agents` answers the Responses protocol, "
        "such as http://localhost:8088/responses.",
    )
    agents: dict[str, Address] = Field(default_factory=dict, description="Responses addresses by agent name.")
    code_timeout_seconds: float = Field(
        default=10, gt=0, le=3600, description="How long a code evaluator or a regular expression may take on one row."
    )
